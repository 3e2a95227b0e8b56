"""The memory through which workers hand batches to the main process.

It is one anonymous file, so it needs no room in /dev/shm, no descriptor per batch, and no cleaning up after a crash.
Each worker writes its batches into a few regions of it in turn.
"""

import ctypes
import math
import mmap
import os
import tempfile
import weakref
from contextlib import suppress
from multiprocessing import reduction
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from visionfeed.core.workers import PREFETCH
from visionfeed.imaging.arrays import Array, round_up

_REGIONS_PER_WORKER = PREFETCH + 1  # the batches on order, and the one that the main process is reading
_REGION_BYTES = 1 << 32  # address space in a sparse file: only pages that are written take memory
_ALIGNMENT = 64  # bytes


class SharedArray(NamedTuple):
    """Where an array lies in the shared memory. This crosses the pipe in its place."""

    region: int
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * np.dtype(self.dtype).itemsize


class SharedMemory:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._maps: dict[int, mmap.mmap] = {}
        self._batches_written = 0
        weakref.finalize(self, os.close, descriptor)

    @classmethod
    def for_workers(cls, count: int) -> "SharedMemory | None":
        """None where batches need none, or have to take the pipe."""
        if count == 0 or os.name != "posix":
            return None
        memory = cls(_anonymous_file())
        try:
            os.ftruncate(memory._descriptor, count * _REGIONS_PER_WORKER * _REGION_BYTES)
        except OSError:  # `ulimit -f` counts even a sparse file
            return None
        return memory

    def __reduce__(self) -> tuple[object, ...]:
        """A spawned worker gets a copy of the descriptor."""
        return _from_duplicate, (reduction.DupFd(self._descriptor),)

    def next_region(self, worker: int) -> "Region":
        """The place for this worker's next batch."""
        turn = self._batches_written % _REGIONS_PER_WORKER
        self._batches_written += 1
        return Region(self, worker * _REGIONS_PER_WORKER + turn)

    def view(self, array: SharedArray) -> Array:
        if array.end >= _REGION_BYTES:
            raise ValueError(f"a batch may hold {_REGION_BYTES >> 30} GB of uint8 data; use a smaller batch_size")
        if array.region not in self._maps or len(self._maps[array.region]) < array.end:
            length = min(2 * array.end + mmap.PAGESIZE, _REGION_BYTES)  # with room for larger batches
            self._maps[array.region] = mmap.mmap(self._descriptor, length, offset=array.region * _REGION_BYTES)
        return np.ndarray(array.shape, array.dtype, self._maps[array.region], array.offset)


class Region:
    """Hands out the arrays of one batch, one after the other."""

    def __init__(self, memory: SharedMemory, number: int) -> None:
        self._memory = memory
        self._number = number
        self._used = 0
        self._places: dict[int, SharedArray] = {}  # by the id of each array

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        place = SharedArray(self._number, self._used, shape, np.dtype(dtype).str)
        self._used = round_up(place.end, _ALIGNMENT)
        array = self._memory.view(place)
        self._places[id(array)] = place
        return array

    def place_of(self, array: Array) -> SharedArray:
        return self._places[id(array)]


class _Duplicate(Protocol):
    def detach(self) -> int: ...


def _from_duplicate(duplicate: _Duplicate) -> SharedMemory:
    return SharedMemory(duplicate.detach())


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("visionfeed")
    with suppress(AttributeError):  # conda builds its Python without the call, though Linux's libc has it
        close_on_exec = 1
        descriptor: int = ctypes.CDLL(None).memfd_create(b"visionfeed", close_on_exec)
        if descriptor >= 0:
            return descriptor
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
