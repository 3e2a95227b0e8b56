"""Decoded pixels in one memory-mapped file per dataset.

Format 1: a table with one row of 64-bit integers per sample, then the samples' arrays. A row holds a checksum, an
offset, the original height and width, and for each of two arrays its height, width, channels and whether it is planar.
"""

import mmap
import os
import shutil
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import xxhash
from filelock import FileLock

from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, DatasetWarning
from visionfeed.imaging.arrays import Array, Size, is_planar

VERSION = 1
_ROW = 12

Inputs = tuple[tuple[str, ...], object]  # a sample's files, and whatever else of its record decides its pixels


class Pixels(NamedTuple):
    """A sample before anything random: one or two uint8 arrays, after the recipe's fixed first resize if it has one."""

    arrays: tuple[Array, ...]
    original_size: Size


class Cache:
    """Serves the pixels of a filled file. Each process checks a sample the first time that it uses it."""

    def __init__(self, path: Path, count: int) -> None:
        self.path, self.count = path, count
        self._checked = bytearray(count)
        self._map: mmap.mmap | None = None
        with suppress(OSError, ValueError), path.open("rb") as file:  # `get` reports a file that is gone or cut short
            whole = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._table, self._map = np.frombuffer(whole, "<u8", count * _ROW).reshape(-1, _ROW), whole

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.path, self.count)

    def get(self, index: int) -> Pixels | None:
        """None if the sample could not be decoded when the cache was filled, or has been damaged since."""
        try:
            if self._map is None:
                raise ValueError("no table")
            checksum, *row = self._table[index].tolist()
            stored = [_view(self._map, row, 0), _view(self._map, row, 1)][: bool(row[3]) + bool(row[7])]
            if not self._checked[index] and checksum != _checksum(index, row, stored):
                raise ValueError("wrong checksum")
        except (OSError, ValueError, TypeError, OverflowError):
            self._report_damage()
            return None
        self._checked[index] = True
        arrays = tuple(array.transpose(1, 2, 0) if row[6 + 4 * n] else array for n, array in enumerate(stored))
        return Pixels(arrays, (row[1], row[2])) if arrays else None

    def _report_damage(self) -> None:
        with suppress(OSError):
            self.path.with_suffix(".damaged").touch()
        remedy = "Those samples are read from their own files, and the next run fills the cache again"
        warnings.warn(DatasetWarning(self.path, "is damaged", remedy, "cache"), stacklevel=1)


def open_cache(
    folder: Path, inputs: Iterable[Inputs], count: int, decode: Callable[[int], Pixels], settings: object, workers: int
) -> Cache:
    """The cache of these samples, filled first if need be. One process fills it while the others wait."""
    dataset, state = _keys(inputs, settings)
    path = folder / f"{dataset}-{state}.v{VERSION}.pixels"
    unfinished = folder / f"{dataset}.partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{dataset}.lock"):
            if not path.exists() or path.with_suffix(".damaged").exists():
                for outdated in [*folder.glob(f"{dataset}-*"), unfinished]:
                    outdated.unlink(missing_ok=True)
                try:
                    _check_space(folder, count, decode)
                    _fill(unfinished, count, decode, workers)
                    unfinished.replace(path)  # only a whole file ever has the final name
                finally:
                    unfinished.unlink(missing_ok=True)
            return Cache(path, count)
    except OSError as error:
        cause = f"the cache cannot be written ({error.strerror})"
        raise DatasetError(folder, cause, "Make room, give another folder, or leave `cache` out", "cache") from None


def _keys(inputs: Iterable[Inputs], settings: object) -> tuple[str, str]:
    """One key for which samples these are and how they are decoded, one for the state of their inputs."""
    dataset, state = xxhash.xxh3_64(repr(settings).encode()), xxhash.xxh3_64(cv2.__version__.encode())
    for files, details in inputs:
        dataset.update(ascii(files).encode())
        state.update(ascii(details).encode())
        for file in files:
            with suppress(OSError):
                status = os.stat(file)
                state.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return dataset.hexdigest(), state.hexdigest()


def _check_space(folder: Path, count: int, decode: Callable[[int], Pixels]) -> None:
    sizes = []
    for index in range(0, count, max(1, count // 8)):
        with suppress(DatasetError):
            sizes.append(sum(array.nbytes for array in decode(index).arrays))
    needed, free = count * sum(sizes) / max(len(sizes), 1), shutil.disk_usage(folder).free
    if needed > free:
        cause = f"has {free / 1e6:,.0f} MB free, and the cache needs about {needed / 1e6:,.0f} MB"
        raise DatasetError(folder, cause, "Make room, give another folder, or leave `cache` out", "cache")


def _fill(path: Path, count: int, decode: Callable[[int], Pixels], workers: int) -> None:
    table = np.zeros((count, _ROW), "<u8")
    with path.open("wb") as file:
        file.seek(table.nbytes)
        entries = parallel_map(partial(_entry, decode), count, workers, "Filling the cache")
        for index, entry in enumerate(entries):
            layout, stored = ([], []) if isinstance(entry, DatasetError) else entry
            row = [file.tell(), *layout, *[0] * _ROW][: _ROW - 1]
            table[index] = np.array([_checksum(index, row, stored), *row], "<u8")
            file.writelines(array.data for array in stored)
        file.seek(0)
        file.write(table.tobytes())


def _entry(decode: Callable[[int], Pixels], index: int) -> tuple[list[int], list[Array]]:
    """A sample's part of the row, and its arrays as they lie in the file."""
    pixels = decode(index)
    layout, stored = list(pixels.original_size), []
    for array in pixels.arrays:
        layout += [*np.atleast_3d(array).shape, int(is_planar(array))]
        stored.append(np.ascontiguousarray(array.transpose(2, 0, 1) if is_planar(array) else array))
    return layout, stored


def _view(data: mmap.mmap, row: list[int], number: int) -> Array:
    height, width, channels, planar = row[3 + 4 * number : 7 + 4 * number]
    shape = (height, width) if channels == 1 else (channels, height, width) if planar else (height, width, channels)
    return np.ndarray(shape, np.uint8, data, row[0] + number * row[3] * row[4] * row[5])


def _checksum(index: int, row: list[int], arrays: list[Array]) -> int:
    digest = xxhash.xxh3_64(repr(row).encode(), seed=index)
    for array in arrays:
        digest.update(array.data)
    return digest.intdigest()
