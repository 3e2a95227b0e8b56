"""Reading label files and images' headers from afar.

Readers ask for one file after another. Once a few of a kind have been asked for, the rest are fetched many at once.
"""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import BinaryIO

from visionfeed.progress import tracked
from visionfeed.storage.backend import Backend, failure, ranged_stream
from visionfeed.storage.fetched import Fetched, Piece
from visionfeed.storage.threads import THREADS, Threads, is_one_of_many

WHOLE = sys.maxsize
HEADS = 1 << 13, 1 << 17  # bytes: of most headers, and of those with a thumbnail
_LARGEST_LABEL = 4 << 20  # bytes; larger files are fetched only when they are asked for
_LARGEST_BLOCK = 16 << 20
_MISSES = 4, 16, 64  # in a folder, in its parent and in the one above, from which all their label files are fetched

_is_setting_up = False  # not a thread's own, since set-up has threads and forks


@contextmanager
def setting_up() -> Iterator[None]:
    """In here, the few images and masks that are read whole are kept as label files are."""
    global _is_setting_up
    before, _is_setting_up = _is_setting_up, True
    try:
        yield
    finally:
        _is_setting_up = before


class Gathering:
    """The reads of a backend, answered from what has been fetched."""

    def __init__(self, backend: Backend, fetched: Fetched) -> None:
        self._backend, self._fetched = backend, fetched

    def size(self, path: str) -> int:
        return self._backend.size(path)

    def read(self, path: str) -> bytes:
        return self._head(path, WHOLE, with_others=False) if _is_setting_up else self._backend.read(path)

    def read_within(self, path: str, limit: int) -> bytes:
        if self.size(path) > limit:
            raise failure(errno.EFBIG, path)
        return self._head(path, WHOLE)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        if count > HEADS[-1]:
            return self._backend.read_part(path, start, count)
        if start == 0:
            return self._head(path, _head_length(count))[:count]
        name, status = f"{path}\0{start}+{count}", self._backend.status(path)
        if (data := self._fetched.get(name, status)) is None:
            data = self._backend.read_part(path, start, count)
            self._fetched.put([Piece(name, status, data)])
        return data

    def stream(self, path: str) -> BinaryIO:
        return ranged_stream(_Blocks(self._backend, self._fetched), path, HEADS[0])

    def gather(self, paths: Iterable[str], length: int = WHOLE) -> None:
        """Fetch the first bytes of many files at once, with a progress bar on a terminal."""
        missing = [path for path in paths if self._backend.is_file(path) and self._kept(path, length) is None]

        def fetch(path: str) -> Piece | None:
            with suppress(OSError):  # reported when it is asked for
                return self._fetch(path, length)
            return None

        description = "Fetching labels and headers"
        pieces = filter(None, tracked(Threads().map(fetch, missing), description, len(missing)))
        while some := list(islice(pieces, THREADS)):
            self._fetched.put(some)

    def _head(self, path: str, length: int, with_others: bool = True) -> bytes:
        """At least so many of a file's first bytes, or all of them."""
        data = self._kept(path, length)
        may_gather = with_others and not (self._fetched.is_inherited or is_one_of_many())
        if data is None and may_gather and (others := self._others(path, length)):
            self.gather(others, length)
            data = self._kept(path, length)
        if data is None:
            piece = self._fetch(path, length)
            self._fetched.put([piece])
            data = piece.data
        return data

    def _kept(self, path: str, length: int) -> bytes | None:
        status = self._backend.status(path)
        data = self._fetched.get(path, status)
        return data if data is not None and len(data) >= min(length, status.size) else None

    def _fetch(self, path: str, length: int) -> Piece:
        status = self._backend.status(path)
        data = self._backend.read(path) if length >= status.size else self._backend.read_part(path, 0, length)
        return Piece(path, status, data)

    def _others(self, path: str, length: int) -> list[str]:
        """The files to fetch along with this one, which is missing."""
        misses = self._fetched.misses
        folder, suffix = os.path.dirname(path), os.path.splitext(path)[1]
        for enough in _MISSES:
            kind = folder, suffix, length
            count = misses[kind] = misses.get(kind, 0) + 1
            if count >= enough and count.bit_count() == 1:  # so that the files are seldom counted
                others = list(self._walk(folder, suffix))
                # Often only a sample of the headers is read. All are fetched once waiting has cost as much as that.
                if length == WHOLE or count * THREADS >= len(others):
                    return [other for other in others if min(self.size(other), length) <= _LARGEST_LABEL]
            folder = os.path.dirname(folder)
            if not self._backend.has_listed(folder):
                break
        return []

    def _walk(self, folder: str, suffix: str) -> Iterator[str]:
        with suppress(OSError):
            files, folders = self._backend.scan(folder)
            yield from (os.path.join(folder, name) for name in sorted(files) if os.path.splitext(name)[1] == suffix)
            for inner in filter(self._backend.has_listed, (os.path.join(folder, name) for name in sorted(folders))):
                yield from self._walk(inner, suffix)


class _Blocks(Gathering):
    """For one stream. Past the header, it fetches ever larger blocks and keeps only the last."""

    _start, _block = 0, b""

    def read_part(self, path: str, start: int, count: int) -> bytes:
        end = start + count
        if start < self._start or end > self._start + len(self._block):
            if end <= HEADS[-1]:
                self._start, self._block = 0, self._head(path, _head_length(end))
            else:
                length = max(count, min(4 * len(self._block), _LARGEST_BLOCK), HEADS[0])
                self._start, self._block = start, self._backend.read_part(path, start, length)
        return self._block[start - self._start : end - self._start]


def _head_length(least: int) -> int:
    return next(length for length in HEADS if length >= least)
