"""Finding identical files, while reading as little of them as it takes."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

from visionfeed import storage
from visionfeed.imaging.arrays import Array
from visionfeed.storage import memory
from visionfeed.storage.disk import DISK
from visionfeed.storage.mounts import backend_of
from visionfeed.storage.threads import THREADS, Pace, Threads

T = TypeVar("T")

_SAMPLE_BYTES = 1024
_FIRST_CALLS = 100  # which are timed
_STRETCH = 100 * THREADS  # calls, after which they are timed again
_HARMLESS_WAIT = 1e-4  # seconds; a local disk whose entries are in memory causes none


def signatures(paths: Sequence[str]) -> dict[str, int]:
    """A number for each file, which only its copies among these files share.

    It comes from the first thing that tells the file from the others: its size, a sample of its bytes, or all of them.
    """
    known = memory.signatures(paths)
    paths = [path for path in dict.fromkeys(paths) if path not in known]
    sizes = _for_each(_size, paths)
    found = np.fromiter(map(_size_digest, paths, sizes), np.uint64, len(paths))
    alike = np.flatnonzero(_are_repeated(np.array(sizes)) & np.array(sizes, bool))
    size_of = {paths[position]: sizes[position] for position in alike.tolist()}
    found[alike] = _for_each(lambda path: _sample_digest(path, size_of[path]), list(size_of))
    alike = alike[_are_repeated(found[alike])]
    found[alike] = _for_each(_whole_digest, [paths[position] for position in alike.tolist()])
    known.update(zip(paths, found.tolist(), strict=True))
    return known


def possible_signatures(paths: Sequence[str]) -> list[tuple[int, int, int]]:
    """For each file, all that it can have had, among whichever other files."""
    known = memory.signatures(paths)

    def of(path: str) -> tuple[int, int, int]:
        if path in known:
            return known[path], known[path], known[path]
        size = _size(path)
        return _size_digest(path, size), _sample_digest(path, size), _whole_digest(path)

    return _for_each(of, paths)


def sampled_signatures(paths: Iterable[str]) -> list[int]:
    """Those that fit a file under any name. Only of the files on disk, where a sample is cheap."""
    on_disk = [path for path in paths if backend_of(path) is DISK]
    return _for_each(lambda path: _sample_digest(path, _size(path)), on_disk)


def _whole_digest(path: str) -> int:
    with suppress(OSError):
        return xxh3_64_intdigest(storage.read(path))
    return _unreadable(path)


def _size(path: str) -> int:
    try:
        return storage.size(path)
    except (OSError, ValueError):
        return 0


def _size_digest(path: str, size: int) -> int:
    """With the name, since a file of another dataset may well have this size."""
    if not size:
        return _unreadable(path)
    if path.startswith(memory.ROOT):  # its name is only its position
        return _sample_digest(path, size)
    return xxh3_64_intdigest(path.rpartition(os.sep)[2].encode("utf-8", "backslashreplace"), size)


def _sample_digest(path: str, size: int) -> int:
    """From the middle: headers are often the same, and so are the margins of uncompressed pictures."""
    try:
        return xxh3_64_intdigest(storage.read_part(path, max(size - _SAMPLE_BYTES, 0) // 2, _SAMPLE_BYTES), size)
    except OSError:
        return _unreadable(path)


def _unreadable(path: str) -> int:
    """Such a file is like no other. Decoding reports it."""
    return xxh3_64_intdigest(os.fsencode(path))


def _are_repeated(values: Array) -> Array:
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[kinds] > 1)


def _for_each(job: Callable[[str], T], paths: Sequence[str]) -> list[T]:
    """In stretches, so that a passing delay does not decide how a million files are read."""
    threads = Threads()
    stretches = _pieces(paths, _STRETCH)
    return [result for stretch in stretches for result in _for_stretch(job, stretch, threads)]


def _for_stretch(job: Callable[[str], T], paths: Sequence[str], threads: Threads) -> list[T]:
    pace = Pace(_HARMLESS_WAIT)
    results = [pace.timed(job, path) for path in takewhile(lambda _: not pace.is_slow, paths[:_FIRST_CALLS])]
    rest = paths[len(results) :]
    if not (pace.is_slow and all(backend_of(path).is_thread_safe for path in rest)):
        return results + list(map(job, rest))
    for piece in threads.map(lambda piece: list(map(job, piece)), _pieces(rest, len(rest) // THREADS + 1)):
        results += piece
    return results


def _pieces(paths: Sequence[str], size: int) -> list[Sequence[str]]:
    return [paths[first : first + size] for first in range(0, len(paths), size)]
