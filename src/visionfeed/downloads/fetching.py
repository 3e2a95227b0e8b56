"""Fetching and verifying one file, over a connection that may break."""

import hashlib
import shutil
import ssl
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from lightning.pytorch.utilities import rank_zero_info
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from visionfeed import progress
from visionfeed.errors import DatasetError

_ATTEMPTS = 6  # with pauses of 0.5, 1, 2, 4 and 8 seconds
_PATIENCE = 60  # seconds of silence from a server
_PASSING_STATUSES = 408, 429, 500, 502, 503, 504
_PASSING_ERRORS = TimeoutError, ConnectionError, IncompleteRead, ssl.SSLError
_LASTING_ERRORS = ConnectionRefusedError, ssl.SSLCertVerificationError
_OTHER_WAYS = "Try again, give a mirror, or put the file into the root yourself"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fetch(url: str, path: Path, md5: str) -> None:
    """Go on from the bytes that `path` has. After an error it keeps them, unless they are known to be wrong."""
    rank_zero_info(f"Fetching {url}")
    try:
        _fetch_the_rest(url, path)
    except (OSError, HTTPException, ValueError) as error:
        raise DatasetError(url, f"could not be fetched ({_reason(error)})", _OTHER_WAYS, "download") from None
    if (found := checksum(path)) == md5:
        return
    if _is_web_page(path):
        cause = "answered with a web page in place of the file"
    else:
        cause = f"has the MD5 checksum {found}, not {md5}"
    path.unlink()
    raise DatasetError(url, cause, _OTHER_WAYS, "download")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, HTTPError):
        return error.code in _PASSING_STATUSES
    reason = _reason(error)
    return isinstance(reason, _PASSING_ERRORS) and not isinstance(reason, _LASTING_ERRORS)


@retry(
    retry=retry_if_exception(_may_pass), stop=stop_after_attempt(_ATTEMPTS), wait=wait_exponential(0.5), reraise=True
)
def _fetch_the_rest(url: str, path: Path) -> None:
    start = path.stat().st_size if path.exists() else 0
    headers = {"User-Agent": "visionfeed"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        response = urlopen(Request(url, headers=headers), timeout=_PATIENCE)
    except HTTPError as error:
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # there is no rest
            return
        raise
    if response.status != HTTPStatus.PARTIAL_CONTENT:  # a server may send the whole file instead
        start = 0
    length = int(response.headers.get("Content-Length", 0))
    with response, progress.reading(response, length, "Fetching") as body, path.open("ab" if start else "wb") as file:
        shutil.copyfileobj(body, file, 1 << 20)
    if (size := path.stat().st_size) < start + length:
        raise ConnectionError(f"it broke off after {size:,} of {start + length:,} bytes")


def _reason(error: BaseException) -> object:
    return error.reason if type(error) is URLError else error


def _is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(512).lstrip().lower().startswith((b"<!doctype html", b"<html"))
