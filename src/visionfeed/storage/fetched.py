"""The bytes that set-up has fetched of a remote dataset."""

import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any, NamedTuple, Protocol

from visionfeed.storage.backend import Status


class Piece(NamedTuple):
    """A file, or a part of one. It holds for as long as the file has this status."""

    name: str
    status: Status
    data: bytes


class Shelf(Protocol):
    """Where pieces are kept from one run to the next."""

    def get(self, name: str, status: Status) -> bytes | None: ...

    def put(self, pieces: Sequence[Piece]) -> None: ...


class Fetched:
    """They are on the shelf, if there is one, and in a nameless file, which forks can read but do not add to."""

    def __init__(self, shelf: Shelf | None) -> None:
        self._shelf = shelf
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._places: dict[str, tuple[int, int]] = {}  # by name: the start and the length
        self.misses: dict[object, int] = {}  # by the kind of file

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetched, (self._shelf,)

    @property
    def is_inherited(self) -> bool:
        return self._owner != os.getpid()

    def get(self, name: str, status: Status) -> bytes | None:
        with self._alone():
            if self._file and name in self._places:
                return _read_at(self._file, *self._places[name])
            return self._shelf.get(name, status) if self._shelf else None

    def put(self, pieces: Sequence[Piece]) -> None:
        with self._alone(), suppress(OSError):  # with a full disk, they are fetched again
            if self._shelf:
                self._shelf.put(pieces)
            if not self.is_inherited:
                self._append(pieces)

    def _append(self, pieces: Sequence[Piece]) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as this object
            weakref.finalize(self, self._file.close)
        for name, _, data in pieces:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
            self._places[name] = start, len(data)

    def _alone(self) -> AbstractContextManager[object]:
        """A fork may have inherited the lock while it was held."""
        return nullcontext() if self.is_inherited else self._lock


def _read_at(file: IO[bytes], start: int, count: int) -> bytes:
    if hasattr(os, "pread") and count < 1 << 30:  # forks share the file's position
        return os.pread(file.fileno(), count, start)
    file.seek(start)
    return file.read(count)
