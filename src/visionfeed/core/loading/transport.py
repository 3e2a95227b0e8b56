"""Batches from workers to the main process, through shared memory that is reused."""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from multiprocessing import reduction
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import get_worker_info

from visionfeed.core.loading.collate import Sample, collate
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array

PREFETCH = 2
# A DataLoader has at most PREFETCH batches on order with a worker, while the main process reads one more.
_SLOTS_PER_WORKER = PREFETCH + 1
_REGION_BYTES = 1 << 32  # address space in a sparse file: only pages that are written take memory

Place = tuple[int, tuple[int, ...], str]  # an array's address in the shared memory, its shape and its type


class Order(NamedTuple):
    """A batch's samples, each made when it is asked for."""

    samples: Iterator[Sample]
    size: int
    skipped: Sequence[DatasetError]  # grows as they are made


class Parcel(NamedTuple):
    """What crosses the pipe. An error travels as a value, since a DataLoader would reduce it to text."""

    contents: dict[str, Array | Place]
    skipped: Sequence[DatasetError]
    error: DatasetError | None = None


class Transport:
    """A DataLoader's `collate_fn`. In a worker, it writes the samples straight into the worker's next slot.

    The memory is one anonymous file, so it needs no room in /dev/shm, no descriptor per batch, and no cleaning up
    after a crash.
    """

    def __init__(self, workers: int, descriptor: Any = None) -> None:
        self._workers = workers if os.name == "posix" else 0
        self._batches = 0
        self._maps: dict[int, mmap.mmap] = {}
        if self._workers:
            self._file = descriptor.detach() if descriptor else _anonymous_file()
            weakref.finalize(self, os.close, self._file)
            try:
                os.ftruncate(self._file, workers * _SLOTS_PER_WORKER * _REGION_BYTES)
            except OSError:  # `ulimit -f` counts even a sparse file, so batches take the pipe
                self._workers = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, (self._workers, reduction.DupFd(self._file) if self._workers else None)

    def __call__(self, order: Order) -> Parcel:
        try:
            return Parcel(self._contents(order), order.skipped)
        except DatasetError as error:
            return Parcel({}, order.skipped, error)

    def open(self, parcel: Parcel) -> dict[str, Array]:
        """The parcel's arrays, which are valid until the next batch is asked for."""
        return {key: self._view(*item) if isinstance(item, tuple) else item for key, item in parcel.contents.items()}

    def _contents(self, order: Order) -> dict[str, Array | Place]:
        worker = get_worker_info()
        if worker is None or not self._workers:
            return {**collate(order.samples, order.size, np.empty)}
        slot = worker.id * _SLOTS_PER_WORKER + self._batches % _SLOTS_PER_WORKER
        self._batches += 1
        places, end = {}, 0

        def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
            nonlocal end
            place = slot * _REGION_BYTES + end, shape, dtype.str
            end += -(-math.prod(shape) * dtype.itemsize // 64) * 64
            places[id(array := self._view(*place))] = place
            return array

        return {key: places[id(array)] for key, array in collate(order.samples, order.size, allocate).items()}

    def _view(self, address: int, shape: tuple[int, ...], dtype: str) -> Array:
        slot, offset = divmod(address, _REGION_BYTES)
        end = offset + math.prod(shape) * np.dtype(dtype).itemsize
        if end >= _REGION_BYTES:
            raise ValueError(f"a batch may hold {_REGION_BYTES >> 30} GB of uint8 data; use a smaller batch_size")
        if slot not in self._maps or len(self._maps[slot]) < end:
            length = min(2 * end + mmap.PAGESIZE, _REGION_BYTES)
            self._maps[slot] = mmap.mmap(self._file, length, offset=slot * _REGION_BYTES)
        return np.ndarray(shape, dtype, self._maps[slot], offset)


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("visionfeed")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
