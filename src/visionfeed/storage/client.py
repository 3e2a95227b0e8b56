"""Requests to an fsspec file system. Whatever may be the network's fault is tried again."""

import errno
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit
from weakref import WeakSet

from fsspec.asyn import AsyncFileSystem, reset_lock
from fsspec.core import url_to_fs
from xxhash import xxh3_64_intdigest

from visionfeed.errors import DatasetError, Problem, StorageError, as_typed
from visionfeed.storage.backend import failure
from visionfeed.storage.paths import absolute
from visionfeed.storage.threads import Threads

T = TypeVar("T")
Span = tuple[int, int] | None  # the first byte and the one past the last; None for a whole file

PATIENCE = 120.0  # seconds from a request's first failure to its last try, which outlast a server's restart
FIRST_PATIENCE = 10.0  # with a server that has never answered, whose address may be wrong

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 3.0
_EXTRAS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs", "abfss": "adlfs"}
_CONTENT_KEYS = "ETag", "etag", "md5Hash", "generation", "sha", "blob_id"
_TIME_KEYS = "mtime", "modify", "modified", "updated", "last_modified", "Last-Modified", "LastModified", "created"
_LACK_OF_KEYS = "Credential", "Authentication", "ProfileNotFound", "Token"  # in the names of clients' errors

_clients: "WeakSet[Client]" = WeakSet()
_inherited: list["Client"] = []


def _start_fork() -> None:
    _inherited.extend(_clients)  # freeing one here would close its parent's connections
    reset_lock()  # before 2025.5, fsspec leaves a fork with its parent's event loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_fork)


class Refused(StorageError):
    """The server has answered, and does not let us in."""


class Entry(NamedTuple):
    name: str  # as the file system has it
    size: int | None  # None for a folder
    version: int = 0  # changes with the contents


class Client:
    """The file system of one URL. Its methods take names as that has them, and raise StorageError or an OSError."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url, self.options = url, dict(options)
        self.root = str(absolute(url))
        self._has_answered = False
        self._unknown_version = random.SystemRandom().getrandbits(63)  # so that no later run trusts what it has kept
        self._systems: dict[object, Any] = {}  # by process, and perhaps by thread
        self._opening = {os.getpid(): threading.Lock()}
        self._is_shared = True
        self.root_name = ""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_systems": {}, "_opening": {}}

    def name_of(self, path: str) -> str:
        if not self.root_name:
            self._tried(self.root, lambda: self.system)  # some clients connect at once
            self._has_answered = False
        folder, name = self.root, self.root_name
        while not f"{path}/".startswith(f"{folder}/"):
            folder, name = folder.rpartition("/")[0], name.rpartition("/")[0]
        return name + path[len(folder) :]

    def get(self, path: str, name: str, span: Span, least: int = 0) -> bytes:
        """`least` is the length that a listing promises, or 0 for a file that is in none."""
        self._has_answered |= least > 0  # to the rank that listed, if not to this one
        doubts_until = time.monotonic() + FIRST_PATIENCE if least else 0
        has_root = False

        def whole() -> bytes:
            nonlocal has_root
            try:
                data = self._get(name, span)
            except Exception as error:  # a server that is starting, or its gateway, may deny all knowledge or refuse
                lasting = self._lasting(error, path)
                if isinstance(lasting, FileNotFoundError) and not has_root:
                    has_root = self._has_root()  # the file is gone only if it is missing after this
                    raise ConnectionError("the whole dataset is gone") from None
                if isinstance(lasting, Refused) and time.monotonic() < doubts_until:
                    raise ConnectionError("refused") from None
                raise
            if len(data) < least and len(data) < _length(span, self._info(name).size or 0):
                raise ConnectionError("the answer was cut short")
            return data

        return self._tried(path, whole)

    def info(self, path: str, name: str) -> Entry:
        return self._tried(path, partial(self._info, name))

    def entries(self, path: str, name: str, deep: bool) -> Iterator[Entry]:
        """What a folder holds, at any depth if `deep`."""
        system = self.system
        is_object_store = system.async_impl and type(system)._find is not AsyncFileSystem._find
        if deep and is_object_store:
            yield from map(self._entry, self._tried(path, partial(system.find, name, detail=True)).values())
            system.invalidate_cache()
            return
        threads, level = Threads(), [name]  # fsspec's own walk would pass over a folder whose listing fails
        while level:
            listings = threads.map(lambda folder: self._tried(path, partial(self._list, folder)), level)
            details = [detail for listing in listings for detail in listing]
            entries = list(self._completed(path, details, threads))
            yield from entries
            level = [entry.name for entry in entries if deep and entry.size is None]

    def shown(self, name: str) -> str:
        """A name as annotations would give it."""
        return name

    @property
    def system(self) -> Any:
        """No client survives a fork, and only the asynchronous ones are safe from threads."""
        owner = os.getpid(), self._is_shared or threading.get_ident()
        if owner not in self._systems:
            with self._opening.setdefault(os.getpid(), threading.Lock()):
                if owner not in self._systems:
                    system = self._open()
                    self._is_shared = system.async_impl
                    owner = os.getpid(), self._is_shared or threading.get_ident()
                    self._systems[owner] = system
                    _clients.add(self)
        return self._systems[owner]

    # Single tries.

    def _open(self) -> Any:
        try:
            system, name = url_to_fs(self.url, **self.options, skip_instance_cache=True)
        except ImportError as error:
            package = _EXTRAS.get(self.url.rpartition("::")[2].partition(":")[0])
            remedy = f"Install it with `pip install {package}`" if package else str(error)
            raise DatasetError(self.root, "needs a client that is not installed", remedy, "layout") from None
        except (TypeError, ValueError) as error:
            remedy = "Check the address and storage_options"
            raise DatasetError(self.root, f"cannot be opened ({self._reason(error)})", remedy, "layout") from None
        self.root_name = name.partition("?")[0].rstrip("/") if self.url.startswith("http") else name.rstrip("/")
        return system

    def _get(self, name: str, span: Span) -> bytes:
        start, end = span or (None, None)
        return bytes(self.system.cat_file(name, start=start, end=end))

    def _info(self, name: str) -> Entry:
        self.system.invalidate_cache(name)
        return self._entry(self.system.info(name))

    def _list(self, folder: str) -> list[dict[str, Any]]:
        details = self.system.ls(folder, detail=True)
        self.system.invalidate_cache(folder)
        return [detail for detail in details if detail["name"].strip("/") != folder.strip("/")]

    def _completed(self, path: str, details: list[dict[str, Any]], threads: Threads) -> Iterable[Entry]:
        return map(self._entry, details)

    def _entry(self, detail: Mapping[str, Any]) -> Entry:
        if detail["type"] == "directory":
            return Entry(detail["name"].rstrip("/"), None)
        marks = [detail[key] for key in _CONTENT_KEYS if detail.get(key)]
        marks = marks or [detail[key] for key in _TIME_KEYS if detail.get(key)]
        version = xxh3_64_intdigest(str(marks).encode()) >> 1 if marks else self._unknown_version
        return Entry(detail["name"], detail["size"] or 0, version)

    # Failures.

    def _has_root(self) -> bool:
        try:
            self._info(self.root_name)
        except Exception:
            return False
        return True

    def _tried(self, path: str, request: Callable[[], T]) -> T:
        deadline, pause = None, _FIRST_PAUSE
        while True:
            try:
                result = request()
                self._has_answered = True
                return result
            except (Problem, MemoryError):
                raise
            except Exception as error:  # each client has errors of its own
                lasting, reason = self._lasting(error, path), self._reason(error)
            if lasting:
                raise lasting  # here, where the client's error, which may hold a secret, is not its context
            patience = PATIENCE if self._has_answered else FIRST_PATIENCE
            deadline = deadline or time.monotonic() + patience
            if time.monotonic() >= deadline:
                cause = f"could not be fetched in {patience:g} seconds of trying ({reason})"
                raise StorageError(path, cause, "Check the network, the server and storage_options", "network")
            time.sleep(min(pause, max(deadline - time.monotonic(), 0)))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _lasting(self, error: Exception, path: str) -> Exception | None:
        """The error to raise, if another try would end alike."""
        status = getattr(error, "status", None) or getattr(error, "status_code", None) or getattr(error, "code", None)
        if isinstance(error, FileNotFoundError | NotADirectoryError) or status == 404:
            self._has_answered = True
            return failure(errno.ENOENT, path)
        if isinstance(error, IsADirectoryError):
            return failure(errno.EISDIR, path)
        lacks_keys = any(word in type(error).__name__ for word in _LACK_OF_KEYS) and not self._has_answered
        if isinstance(error, PermissionError) or status in (401, 403) or lacks_keys:
            remedy = (
                "Check the keys in storage_options or the environment. Public data in S3 needs {'anon': True} there"
            )
            return Refused(path, f"was refused ({self._reason(error)})", remedy, "access")
        if isinstance(error, TypeError | NotImplementedError):
            return StorageError(path, f"cannot be fetched ({self._reason(error)})", "Check storage_options", "access")
        return None

    def _reason(self, error: Exception) -> str:
        reason = as_typed(error).removesuffix(".") or type(error).__name__
        address = urlsplit(self.url.rpartition("::")[2])
        for secret in (address.password, address.query, *_texts_in(self.options)):
            if secret and len(secret) > 3:
                reason = reason.replace(secret, "***").replace(unquote(secret), "***")
        return reason


def _length(span: Span, size: int) -> int:
    return min(span[1], size) - span[0] if span else size


def _texts_in(value: object) -> Iterator[str]:
    """Of options, without the endpoint, which a message should name."""
    if isinstance(value, Mapping):
        yield from _texts_in([item for key, item in value.items() if "endpoint" not in str(key)])
    elif isinstance(value, list | tuple):
        yield from (text for item in value for text in _texts_in(item))
    elif isinstance(value, str):
        yield value
