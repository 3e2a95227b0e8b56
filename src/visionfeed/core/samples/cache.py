"""Decoded pixels in one memory-mapped file per dataset.

Format 2: a table with a row for each sample, then the samples' entries. An entry is one line of JSON that describes
the sample's arrays, followed by those arrays. It is empty if the sample could not be decoded.
"""

import json
import mmap
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from visionfeed.errors import DatasetWarning
from visionfeed.imaging.arrays import Array, Size, round_up

VERSION = 2

_ROW = np.dtype([("start", "<u8"), ("end", "<u8"), ("checksum", "<u8")])
_ALIGNMENT = 16  # bytes; enough for any type of number


class Pixels(NamedTuple):
    """A sample before anything random: its decoded files, by field."""

    arrays: dict[str, Array]
    original_size: Size


class Cache:
    """Serves the pixels of a filled file. Each process checks a sample the first time that it uses it."""

    def __init__(self, path: Path, count: int) -> None:
        self.path = path
        self.count = count
        self._checked = bytearray(count)
        self._file: mmap.mmap | None = None
        with suppress(OSError, ValueError), path.open("rb") as file:  # `get` reports a file that is gone or cut short
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._table = np.frombuffer(mapped, _ROW, count)
            self._file = mapped

    def __reduce__(self) -> tuple[type["Cache"], tuple[Path, int]]:
        """A spawned worker maps the file for itself."""
        return Cache, (self.path, self.count)

    def get(self, index: int) -> Pixels | None:
        """None if the sample could not be decoded when the cache was filled, or has been damaged since."""
        if self._file is None or not self._is_intact(self._file, index):
            self._report_damage()
            return None
        start, end, _ = self._table[index].tolist()
        return _unpack(self._file, start) if end > start else None

    def _is_intact(self, file: mmap.mmap, index: int) -> bool:
        if not self._checked[index]:
            start, end, checksum = self._table[index].tolist()
            self._checked[index] = end <= len(file) and checksum == _checksum(index, memoryview(file)[start:end])
        return bool(self._checked[index])

    def _report_damage(self) -> None:
        with suppress(OSError):
            damage_mark(self.path).touch()
        remedy = "Those samples are read from their own files, and the next run fills the cache again"
        warnings.warn(DatasetWarning(self.path, "is damaged", remedy, "cache"), stacklevel=1)


def damage_mark(path: Path) -> Path:
    """The file whose presence makes the next run fill this cache again."""
    return path.with_suffix(".damaged")


def write(path: Path, entries: Iterable[bytes], count: int) -> None:
    table = np.zeros(count, _ROW)
    with path.open("wb") as file:
        file.seek(round_up(table.nbytes, _ALIGNMENT))
        for index, entry in enumerate(entries):
            start = file.tell()
            file.write(entry)
            table[index] = start, file.tell(), _checksum(index, entry)
        file.seek(0)
        file.write(table.tobytes())


def pack(pixels: Pixels) -> bytes:
    """A sample's entry. Each array keeps its order in memory, which its recipe has chosen for speed."""
    layouts = {}
    blocks = []
    for key, array in pixels.arrays.items():
        outermost_first = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
        stored = array.transpose(outermost_first)
        axes = np.argsort(outermost_first).tolist()
        layouts[key] = stored.dtype.str, stored.shape, axes
        blocks.append(stored.tobytes())
    line = json.dumps([pixels.original_size, layouts]).encode() + b"\n"
    return b"".join(block.ljust(round_up(len(block), _ALIGNMENT)) for block in [line, *blocks])


def _unpack(file: mmap.mmap, start: int) -> Pixels:
    line_end = file.find(b"\n", start) + 1
    (height, width), layouts = json.loads(file[start:line_end].decode())
    offset = line_end
    arrays = {}
    for key, (dtype, shape, axes) in layouts.items():
        offset = round_up(offset, _ALIGNMENT)
        stored: Array = np.ndarray(shape, dtype, file, offset)
        arrays[key] = stored.transpose(axes)
        offset += stored.nbytes
    return Pixels(arrays, (height, width))


def _checksum(index: int, entry: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(entry, seed=index)
