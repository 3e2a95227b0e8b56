"""Which backend a path belongs to, and how backends reach other processes."""

import os
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from visionfeed.errors import DatasetError
from visionfeed.storage.archive import ENDING, Archive
from visionfeed.storage.backend import Backend
from visionfeed.storage.disk import DISK
from visionfeed.storage.paths import is_url

_mounted: WeakValueDictionary[str, Backend] = WeakValueDictionary()
_archives: dict[str, Archive] = {}
_compared: set[str] = set()


def mount(root: str, backend: Backend) -> None:
    """Give a backend all paths from `root` down, such as `/s3:/bucket`, for as long as anything else refers to it."""
    _mounted[root] = backend


def backend_of(path: str) -> Backend:
    backend = _outermost(path)
    if ENDING.search(path):
        for ending in ENDING.finditer(path):
            backend = _archive(backend, path[: ending.end()]) or backend
    return backend


def look_again() -> None:
    """Each archive is next compared with its file, and listed again if that has changed."""
    _compared.clear()


def _archive(outer: Backend, path: str) -> Archive | None:
    """None for a folder with an archive's name."""
    known = _archives.get(path)
    if known and path in _compared:
        known.outer = outer
        return known
    if not outer.is_file(path):
        _archives.pop(path, None)
        return None
    if not known or known.state != outer.status(path):
        known = _archives[path] = Archive(outer, path)
    known.outer = outer
    _compared.add(path)
    return known


def _outermost(path: str) -> Backend:
    if ":" not in path or not is_url(path):
        return DISK
    root = _root_of(path)
    return _mounted[root] if root else _for_unmounted_url(path)


class Mounts:
    """The backends of some paths. It keeps them alive, and mounts them in any process that unpickles it."""

    def __init__(self, paths: Iterable[str]) -> None:
        folders = {os.fspath(path).rpartition(os.sep)[0] for path in paths} if _mounted or _archives else ()
        self.backends = {root: _mounted[root] for folder in folders for root in _roots_of(folder)}
        around = {folder[: ending.end()] for folder in folders for ending in ENDING.finditer(folder)}
        self.archives = {path: _archives[path] for path in around & _archives.keys()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy within one process goes on with the backends that are in use there."""
        self.backends = {root: _mounted.setdefault(root, backend) for root, backend in state["backends"].items()}
        self.archives = {path: _archives.setdefault(path, archive) for path, archive in state["archives"].items()}


def _roots_of(path: str) -> Iterable[str]:
    """The innermost first."""
    while path:
        if path in _mounted:
            yield path
        path = path.rpartition(os.sep)[0]


def _root_of(path: str) -> str | None:
    return next(iter(_roots_of(path)), None)


def _for_unmounted_url(path: str) -> Backend:
    cause = "is an address, and datasets are read only from the file system"
    raise DatasetError(path, cause, "Copy or mount the data, and give its folder", "layout")
