"""What a place where files lie has to answer."""

import errno
import io
import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol

if TYPE_CHECKING:
    from visionfeed.storage.fetched import Fetched


class Status(NamedTuple):
    """The cache takes a file for unchanged while all three stay the same."""

    size: int
    modified: int  # on a disk in nanoseconds, as is the next
    changed: int


class Backend(ABC):
    """Paths are whole and absolute, and failures are OSErrors. It is used from threads, forked and pickled."""

    is_thread_safe = True  # unless its reads run a user's code

    @property
    def fetched(self) -> "Fetched | None":
        """Where set-up keeps what it reads, if each read is a request."""
        return None

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def status(self, path: str) -> Status: ...

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of a folder's files, and of its folders."""

    def read_within(self, path: str, limit: int) -> bytes:
        """Raises EFBIG for a file of over `limit` bytes."""
        if self.size(path) > limit:
            raise failure(errno.EFBIG, path)
        return self.read(path)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        """Fewer bytes only at the file's end. An archive is read through this."""
        return self.read(path)[start : start + count]

    def stream(self, path: str) -> BinaryIO:
        """For reading a header."""
        return io.BytesIO(self.read(path))

    def size(self, path: str) -> int:
        return self.status(path).size

    def real_path(self, path: str) -> str:
        """The same for all links to one place."""
        return path

    def has_listed(self, folder: str) -> bool:
        """Whether it knows all that lies below a folder without asking."""
        return False


class Ranged(Protocol):
    def size(self, path: str) -> int: ...

    def read_part(self, path: str, start: int, count: int) -> bytes: ...


def failure(code: int, path: str) -> OSError:
    """As the operating system would raise it: ENOENT gives a FileNotFoundError."""
    return OSError(code, os.strerror(code), path)


def ranged_stream(backend: Ranged, path: str, buffer_size: int = 1 << 16) -> BinaryIO:
    """A file that fetches only the parts that are read."""
    return io.BufferedReader(_Ranges(backend, path), buffer_size)


class _Ranges(io.RawIOBase):
    def __init__(self, backend: Ranged, path: str) -> None:
        self._backend, self._path = backend, path
        self._size, self._position = backend.size(path), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise failure(errno.EINVAL, self._path)
        self._position = position
        return position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        count = min(count, self._size - self._position)
        data = self._backend.read_part(self._path, self._position, count) if count > 0 else b""
        self._position += len(data)
        return data
