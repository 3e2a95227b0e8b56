"""The one door to the place where datasets lie. Set-up uses it through `Files`, and workers by the paths in records.

A path is all that a call needs, and failures are OSErrors. `Backend` says what each function means.
"""

from os import fspath
from typing import BinaryIO

from visionfeed.errors import StrPath
from visionfeed.storage.archive import SUFFIXES
from visionfeed.storage.backend import Backend as Backend
from visionfeed.storage.backend import Status as Status
from visionfeed.storage.mounts import Mounts as Mounts
from visionfeed.storage.mounts import backend_of as backend_of
from visionfeed.storage.mounts import look_again as look_again
from visionfeed.storage.mounts import mount as mount
from visionfeed.storage.paths import absolute as absolute
from visionfeed.storage.paths import is_url as is_url


def read(path: StrPath) -> bytes:
    path = fspath(path)
    return backend_of(path).read(path)


def read_within(path: StrPath, limit: int) -> bytes:
    path = fspath(path)
    return backend_of(path).read_within(path, limit)


def read_part(path: StrPath, start: int, count: int) -> bytes:
    path = fspath(path)
    return backend_of(path).read_part(path, start, count)


def stream(path: StrPath) -> BinaryIO:
    path = fspath(path)
    return backend_of(path).stream(path)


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
