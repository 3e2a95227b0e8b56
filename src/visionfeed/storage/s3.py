"""S3. It is listed through s3fs, and read by plain signed requests, since s3fs takes longer than decoding does."""

import hashlib
import hmac
import http.client
import math
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

from fsspec.asyn import sync

from visionfeed.errors import DatasetError
from visionfeed.storage.client import Client, Entry, Span

T = TypeVar("T")

TIMEOUT = 20.0  # seconds that a server may be silent

_LEASE = 300  # seconds; botocore renews temporary keys at least 10 minutes before they expire
_REST = 60  # seconds of reading through s3fs, once that has got what a plain request did not
_NO_BODY = hashlib.sha256().hexdigest()
_SCOPE = re.compile(r"AWS4-HMAC-SHA256 Credential=[^/]*/\d+/([^/]*)/s3/")

_connections = threading.local()
_sent: ContextVar[list[Any]] = ContextVar("sent")  # botocore's requests for one call; fsspec's loop inherits it


class S3Client(Client):
    """Whatever a plain request does not get, s3fs is asked for. So its options all hold, and its errors are shown."""

    _route: "Route | None" = None
    _rests_until = 0.0

    def entries(self, path: str, name: str, deep: bool) -> Iterator[Entry]:
        """Page by page, so that a failure repeats one page and no more than one is in memory."""
        bucket, _, key = name.partition("/")
        query = {"Prefix": key and f"{key}/"} | ({} if deep else {"Delimiter": "/"})
        while True:
            page = self._tried(path, partial(self._page, bucket, **query))
            for folder in page.get("CommonPrefixes", ()):
                yield Entry(f"{bucket}/{folder['Prefix']}", None)
            for item in page.get("Contents", ()):
                kind = "directory" if item["Key"].endswith("/") else "file"
                yield self._entry(item | {"name": f"{bucket}/{item['Key']}", "size": item["Size"], "type": kind})
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _open(self) -> Any:
        """It tries each request once, so that our limit on trying holds."""
        config = {"retries": {"total_max_attempts": 1}} | dict(self.options.get("config_kwargs") or {})
        self.options["config_kwargs"] = config
        system = super()._open()
        system.retries, system.read_timeout = 1, TIMEOUT
        return system

    def _get(self, name: str, span: Span) -> bytes:
        route, key = self._route, name.partition("/")[2]
        is_current = route is not None and time.time() < route.expires
        if route and is_current and (data := route.get(key, span)) is not None:
            return data
        data = self._routing(key, partial(super()._get, name, span))
        if is_current:
            self._route, self._rests_until = None, time.time() + _REST
        return data

    def _info(self, name: str) -> Entry:
        """A listing comes first, since a policy may allow nothing but a folder's contents."""
        bucket, _, key = name.partition("/")
        try:
            page = self._page(bucket, Prefix=key and f"{key}/", MaxKeys=1)
        except PermissionError:
            with suppress(PermissionError):  # a public file may be in a bucket that cannot be listed
                return self._head(name)
            raise
        return Entry(name, None) if page.get("Contents") or not key else self._head(name)

    def _head(self, name: str) -> Entry:
        bucket, _, key = name.partition("/")
        request = partial(self.system.call_s3, "head_object", Bucket=bucket, Key=key, **self.system.req_kw)
        found = self._routing(key, request)
        return self._entry(found | {"name": name, "size": found["ContentLength"], "type": "file"})

    def _page(self, bucket: str, **query: Any) -> Any:
        query |= self.system.req_kw  # for `requester_pays`, which older versions of s3fs leave to the caller
        try:
            return self._routing("", partial(self.system.call_s3, "list_objects_v2", Bucket=bucket, **query))
        except FileNotFoundError:
            if self._has_answered:
                raise ConnectionError("the bucket is gone") from None  # as it is to a server that is starting
            cause = f"is in the bucket {bucket!r}, which does not exist"
            raise DatasetError(self.root, cause, "Check its name, and the endpoint", "layout") from None

    def _routing(self, key: str, request: Callable[[], T]) -> T:
        """Make a request through s3fs, for a key or for the bucket. If we have no route, it shows the way."""
        now = time.time()
        if now < self._rests_until or (self._route and now < self._route.expires):
            return request()
        client = self.system.connect()
        client.meta.events.register("before-send.s3", _note_request, unique_id=__name__)
        sent: list[Any] = []
        token = _sent.set(sent)
        try:
            result = request()
        finally:
            _sent.reset(token)
        self._route = Route.like(sent[-1], key, client, self.system) if sent else None
        self._rests_until = 0 if self._route else now + _REST
        return result


@dataclass(frozen=True, repr=False)
class Route:
    """How to ask for a bucket's objects: at which address, and signed with which keys."""

    is_secure: bool
    host: str
    folder: str
    headers: Mapping[str, str]
    signer: tuple[str, str, str] | None  # the key, its secret and the region
    expires: float
    verify: bool | str | None = None  # as botocore takes it

    @classmethod
    def like(cls, request: Any, key: str, client: Any, system: Any) -> "Route | None":
        """The route of botocore's request for `key`. None if only botocore can take it, as through a proxy."""
        address = urlsplit(request.url)
        has_proxy = address.scheme in getproxies() and not proxy_bypass(address.netloc)
        if has_proxy or client.meta.config.proxies or client.meta.config.client_cert or address.username:
            return None
        sent = {name.lower(): os.fsdecode(text) for name, text in request.headers.items()}
        headers = {"host": address.netloc} | {name: sent[name] for name in sent.keys() & {"x-amz-request-payer"}}
        signer, expires = None, math.inf
        if "authorization" in sent:
            scope = _SCOPE.match(sent["authorization"])
            if not scope or not hasattr(client, "_get_credentials"):
                return None
            source = client._get_credentials()
            keys = sync(system.loop, source.get_frozen_credentials)
            signer = keys.access_key, keys.secret_key, scope[1]
            headers |= {"x-amz-security-token": keys.token} if keys.token else {}
            expires = time.time() + _LEASE if hasattr(source, "refresh_needed") else math.inf
        folder = address.path.removesuffix(quote(key)).rstrip("/") + "/"
        verify = system.client_kwargs.get("verify")
        return cls(address.scheme == "https", address.netloc, folder, headers, signer, expires, verify)

    def get(self, key: str, span: Span) -> bytes | None:
        """None if the server declines. A failure that may pass is raised."""
        target = self.folder + quote(key)
        headers = self._signed(target) | ({"range": f"bytes={span[0]}-{span[1] - 1}"} if span else {})
        connection = self._connection()
        try:
            connection.request("GET", target, headers=headers)
            response = connection.getresponse()
            data = response.read()
        except BaseException as error:
            connection.close()  # the next request opens it again
            if isinstance(error, ssl.SSLCertVerificationError):  # botocore has certificates of its own
                return None
            raise
        if response.status >= 500 or response.status in (408, 429):
            raise ConnectionError(f"{response.status} {response.reason}")
        return data if response.status == (206 if span else 200) else None

    def _signed(self, target: str) -> dict[str, str]:
        """The headers, by AWS Signature Version 4."""
        if not self.signer:
            return dict(self.headers)
        key, secret, region = self.signer
        moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{moment[:8]}/{region}/s3/aws4_request"
        headers = dict(sorted({**self.headers, "x-amz-content-sha256": _NO_BODY, "x-amz-date": moment}.items()))
        names = ";".join(headers)
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        digest = hashlib.sha256(f"GET\n{target}\n\n{lines}\n{names}\n{_NO_BODY}".encode()).hexdigest()
        text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"
        signature = hmac.new(_signing_key(secret, scope), text.encode(), "sha256").hexdigest()
        authorization = f"AWS4-HMAC-SHA256 Credential={key}/{scope}, SignedHeaders={names}, Signature={signature}"
        return headers | {"authorization": authorization}

    def _connection(self) -> http.client.HTTPConnection:
        """Each thread of each process keeps its own open."""
        mine: dict[object, http.client.HTTPConnection] = vars(_connections)  # type: ignore[assignment]
        place = os.getpid(), self.is_secure, self.host, self.verify
        if place not in mine and self.is_secure:
            mine[place] = http.client.HTTPSConnection(self.host, timeout=TIMEOUT, context=_tls(self.verify))
        elif place not in mine:
            mine[place] = http.client.HTTPConnection(self.host, timeout=TIMEOUT)
        return mine[place]


def _note_request(request: Any, **_: object) -> None:
    _sent.get([]).append(request)


@lru_cache(8)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key


@cache
def _tls(verify: bool | str | None) -> ssl.SSLContext:
    """One for all connections, since loading certificates takes tens of milliseconds."""
    context = ssl.create_default_context(cafile=verify if isinstance(verify, str) else os.environ.get("AWS_CA_BUNDLE"))
    if verify is False:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
