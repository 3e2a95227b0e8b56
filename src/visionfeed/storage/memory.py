"""Pictures that lie in a program's own dataset object. Each has a path below `indexable://`, as if it were a file."""

import errno
import io
import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from visionfeed.errors import StrPath
from visionfeed.storage.backend import Backend, Status, failure
from visionfeed.storage.mounts import backend_of, mount
from visionfeed.storage.paths import absolute

Content = bytes | NDArray[np.generic]  # a file's bytes, or pixels

ROOT = os.fspath(absolute("indexable://"))  # and no real folder


class Memory(Backend):
    """As it is, it has only empty folders."""

    is_thread_safe = False  # it may run a user's code
    fingerprint = ""  # of its pictures and their labels, in their order

    def content(self, path: str) -> Content:
        """An array may be the user's own, and must not be changed."""
        raise failure(errno.ENOENT, path)

    def signature(self, path: str) -> int | None:
        """A number that only a picture's copies share. None if it is as quick to compare as a file."""
        return None

    def read(self, path: str) -> bytes:
        """Pixels come as a .npy file."""
        content = self.content(path)
        if isinstance(content, bytes):
            return content
        file = io.BytesIO()
        np.save(file, content)
        return file.getvalue()

    def status(self, path: str) -> Status:
        """Nothing tells when a picture has changed, except the picture."""
        content = self.content(path)
        return Status(len(content), digest_of(content), 0)

    def size(self, path: str) -> int:
        return len(self.read(path))

    def is_file(self, path: str) -> bool:
        return False

    def is_folder(self, path: str) -> bool:
        return not self.is_file(path)

    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        return [], []


_EMPTY = Memory()
mount(ROOT, _EMPTY)


def is_in_memory(path: StrPath) -> bool:
    return os.fspath(path).startswith(ROOT)


def content(path: StrPath) -> Content:
    """Of a path that is in memory."""
    return _memory_of(path).content(os.fspath(path))


def signatures(paths: Iterable[str]) -> dict[str, int]:
    """Of those pictures that have one."""
    found = ((path, _memory_of(path).signature(path)) for path in paths if path.startswith(ROOT))
    return {path: signature for path, signature in found if signature is not None}


def digest_of(content: Content) -> int:
    if isinstance(content, bytes):
        return xxh3_64_intdigest(content)
    return xxh3_64_intdigest(np.ascontiguousarray(content).data, xxh3_64_intdigest(str(content.shape).encode()))


def _memory_of(path: StrPath) -> Memory:
    backend = backend_of(os.fspath(path))
    assert isinstance(backend, Memory)
    return backend
