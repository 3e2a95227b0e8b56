"""The one door to the place where datasets lie. Set-up uses it through `Files`, and workers by the paths in records.

A path is all that a call needs, and failures are OSErrors, but for the network's, which are StorageErrors.
`Backend` says what each function means.
"""

from collections.abc import Iterable
from itertools import groupby
from os import fspath
from typing import BinaryIO

from visionfeed.errors import StrPath
from visionfeed.storage.ahead import serving
from visionfeed.storage.archive import SUFFIXES
from visionfeed.storage.backend import Backend as Backend
from visionfeed.storage.backend import Status as Status
from visionfeed.storage.gathering import HEADS, WHOLE, Gathering
from visionfeed.storage.mounts import Mounts as Mounts
from visionfeed.storage.mounts import backend_of as backend_of
from visionfeed.storage.mounts import look_again as look_again
from visionfeed.storage.mounts import mount as mount
from visionfeed.storage.mounts import reach as reach
from visionfeed.storage.paths import absolute as absolute
from visionfeed.storage.paths import is_url as is_url


def read(path: StrPath) -> bytes:
    """A whole image or mask, which a worker may have read ahead."""
    path = fspath(path)
    ahead = serving.get()
    return ahead.read(path) if ahead else _reader_of(path).read(path)


def read_within(path: StrPath, limit: int) -> bytes:
    """A whole label file of at most `limit` bytes. Those of a remote dataset are fetched together, and kept."""
    path = fspath(path)
    return _reader_of(path).read_within(path, limit)


def read_part(path: StrPath, start: int, count: int) -> bytes:
    path = fspath(path)
    return _reader_of(path).read_part(path, start, count)


def stream(path: StrPath) -> BinaryIO:
    path = fspath(path)
    return _reader_of(path).stream(path)


def gather(paths: Iterable[StrPath], only_headers: bool = False) -> None:
    """Set-up is going to read these files. Those of a remote dataset are fetched now, many at once."""
    for backend, its_paths in groupby((fspath(path) for path in paths), backend_of):
        if backend.fetched:
            Gathering(backend, backend.fetched).gather(its_paths, HEADS[0] if only_headers else WHOLE)


def status(path: StrPath) -> Status:
    path = fspath(path)
    return backend_of(path).status(path)


def size(path: StrPath) -> int:
    path = fspath(path)
    return backend_of(path).size(path)


def is_file(path: StrPath) -> bool:
    path = fspath(path)
    return backend_of(path).is_file(path)


def is_folder(path: StrPath) -> bool:
    path = fspath(path)
    return backend_of(path).is_folder(path)


def is_archive(path: StrPath) -> bool:
    """A zip or tar file, which all other functions take for a folder."""
    path = fspath(path)
    return is_archive_name(path) and getattr(backend_of(path), "path", None) == path


def is_archive_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def real_path(path: StrPath) -> str:
    path = fspath(path)
    return backend_of(path).real_path(path)


def scan(path: StrPath) -> tuple[list[str], list[str]]:
    path = fspath(path)
    return backend_of(path).scan(path)


def _reader_of(path: str) -> Backend | Gathering:
    backend = backend_of(path)
    fetched = backend.fetched
    return Gathering(backend, fetched) if fetched else backend
