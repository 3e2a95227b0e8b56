"""Which backend a path belongs to, and how backends reach other processes."""

import errno
import os
from collections.abc import Iterable
from typing import Any, Self
from weakref import WeakValueDictionary

from visionfeed.errors import StrPath
from visionfeed.storage.archive import ENDING, Archive
from visionfeed.storage.backend import Backend, Status, failure
from visionfeed.storage.disk import DISK
from visionfeed.storage.paths import absolute, is_url
from visionfeed.storage.remote import Remote

_mounted: WeakValueDictionary[str, Backend] = WeakValueDictionary()
_archives: dict[str, Archive] = {}
_compared: set[str] = set()  # the archives that have been compared with their files since `look_again`
_reached: list[Remote] = []  # until a DataModule has its own


def mount(root: str, backend: Backend) -> None:
    """Give a backend all paths from `root` down, such as `/s3:/bucket`, for as long as anything else refers to it."""
    _mounted[root] = backend


def reach(given: StrPath) -> None:
    """Make a URL readable without a DataModule, with the keys of the environment."""
    root = str(absolute(given))
    if is_url(root) and not _root_of(root):
        remote = Remote(os.fspath(given))
        _reached.append(remote)
        mount(root, remote)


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
    return _mounted[root] if root else _Nowhere()


class Mounts:
    """The backends of some paths. It keeps them alive, and mounts them in any process that unpickles it."""

    def __init__(self, paths: Iterable[str]) -> None:
        folders = {os.fspath(path).rpartition(os.sep)[0] for path in paths}
        self.backends = {root: _mounted[root] for folder in folders for root in _roots_of(folder)}
        around = {folder[: ending.end()] for folder in folders for ending in ENDING.finditer(folder)}
        self.archives = {path: _archives[path] for path in around & _archives.keys()}

    @classmethod
    def of_remotes(cls, remotes: Iterable[Remote]) -> Self:
        """Each serves its root. The first in a bucket, or on a server, also serves whatever else lies there."""
        mounts = cls(())
        for remote in remotes:
            mounts.backends[remote.root] = remote
            mounts.backends.setdefault("/".join(remote.root.split("/")[:3]), remote)
        return mounts

    def use(self) -> None:
        """Another DataModule may have the same URL or one below it, with another endpoint or an older listing."""
        for root, backend in self.backends.items():
            if _mounted.get(root) is not backend:
                self._displace_others()

    def _displace_others(self) -> None:
        _reached.clear()
        listed = tuple(f"{backend.root}/" for backend in self.backends.values() if isinstance(backend, Remote))
        for root in _mounted.copy().keys() - self.backends.keys():
            if root.startswith(listed):
                _mounted.pop(root, None)
        _mounted.update(self.backends)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy within one process goes on with the backends that are in use there."""
        self.backends = {root: _in_use(root, backend) for root, backend in state["backends"].items()}
        self.archives = {path: _archives.setdefault(path, archive) for path, archive in state["archives"].items()}


def _in_use(root: str, backend: Backend) -> Backend:
    mounted = _mounted.setdefault(root, backend)
    return backend if isinstance(backend, Remote) else mounted


def _roots_of(path: str) -> Iterable[str]:
    """The innermost first."""
    while path:
        if path in _mounted:
            yield path
        path = path.rpartition(os.sep)[0]


def _root_of(path: str) -> str | None:
    return next(iter(_roots_of(path)), None)


class _Nowhere(Backend):
    """Only the URLs that a user gives are asked, and never one that a dataset's own files name."""

    def read(self, path: str) -> bytes:
        raise failure(errno.ENOENT, path)

    def status(self, path: str) -> Status:
        raise failure(errno.ENOENT, path)

    def is_file(self, path: str) -> bool:
        return False

    def is_folder(self, path: str) -> bool:
        return False

    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        raise failure(errno.ENOENT, folder)
