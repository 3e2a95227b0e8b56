"""Which backend a path belongs to, and how backends reach other processes."""

import os
from collections.abc import Iterable
from weakref import WeakValueDictionary

from visionfeed.errors import DatasetError
from visionfeed.storage.backend import Backend
from visionfeed.storage.disk import DISK
from visionfeed.storage.paths import is_url

_mounted: WeakValueDictionary[str, Backend] = WeakValueDictionary()


def mount(root: str, backend: Backend) -> None:
    """Give a backend all paths from `root` down, such as `/s3:/bucket`, for as long as anything else refers to it."""
    _mounted[root] = backend


def backend_of(path: str) -> Backend:
    if ":" not in path or not is_url(path):
        return DISK
    root = _root_of(path)
    return _mounted[root] if root else _for_unmounted_url(path)


class Mounts:
    """The backends of some paths. It keeps them alive, and mounts them in any process that unpickles it."""

    def __init__(self, paths: Iterable[str]) -> None:
        folders = {os.fspath(path).rpartition(os.sep)[0] for path in paths} if _mounted else ()
        self.backends = {root: _mounted[root] for folder in folders for root in _roots_of(folder)}

    def __setstate__(self, state: dict[str, dict[str, Backend]]) -> None:
        """A copy within one process goes on with the backends that are in use there."""
        self.backends = {root: _mounted.setdefault(root, backend) for root, backend in state["backends"].items()}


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
