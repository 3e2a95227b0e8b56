"""Handing a batch over to its caller, from memory that the loader goes on using."""

import math
import weakref
from collections import deque
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.finish import finish, finish_into
from visionfeed.core.loading.mask_runs import RUNS
from visionfeed.core.samples.fields import UNFINISHED, Fields, Kind
from visionfeed.core.samples.host_copies import sent_with_copy
from visionfeed.core.samples.recipe import Recipe
from visionfeed.imaging.arrays import Array

_WORTH_RECYCLING = 1 << 20  # bytes
_LOOSEST_FIT = 6  # or a small tensor that the caller keeps would hold on to the memory of a large one
_EXACT = "_visionfeed_exact"


def deliver(
    arrays: Mapping[str, Array], recipe: Recipe, compact: bool, device: torch.device, memory: "Recycler"
) -> Batch:
    """Copy borrowed arrays into a batch that belongs to the caller: on the device, and finished unless compact."""
    if device.type != "cpu":
        send = partial(_sent, device=device)
        batch = {key: sent_with_copy(torch.from_numpy(array), send) for key, array in arrays.items()}
        return batch if compact else finish(batch, recipe)
    owned = {} if compact else finish_into(arrays, recipe, memory.empty)
    used_up = [] if compact else [UNFINISHED, *(key + RUNS for key in owned)]
    arrays = {key: array for key, array in arrays.items() if key not in used_up}
    for key, array in arrays.items():
        if key not in owned:
            owned[key] = memory.empty(array.shape, array.dtype)
            owned[key][...] = array
    return {key: torch.from_numpy(owned[key]) for key in arrays}


def mark_exact(batch: Batch, fields: Fields) -> None:
    """Only finished images may be cast to half precision. The mark stays however batches are combined."""
    for key, tensor in batch.items():
        if (fields[key] is not Kind.IMAGE or UNFINISHED in batch) and tensor.is_floating_point():
            setattr(tensor, _EXACT, True)


def is_exact(tensor: Tensor) -> bool:
    return hasattr(tensor, _EXACT)


def _sent(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda":  # torch keeps a pinned block from reuse until its transfer is over
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Recycler:
    """Reuses the memory that earlier batches have let go of, since a new page costs more than filling it does."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=8)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < _WORTH_RECYCLING:
            return np.empty(shape, dtype)
        block = self._block(size)
        lease = np.frombuffer(block.data[:size], dtype)  # every view and tensor keeps this array alive
        weakref.finalize(lease, self._spare.append, block)
        return lease.reshape(shape)

    def _block(self, size: int) -> Array:
        """Batches vary in shape, so a new block has room for larger ones. Pages that are never written cost nothing."""
        for _ in range(len(self._spare)):
            block = self._spare.popleft()
            if size <= len(block) <= _LOOSEST_FIT * size:
                return block
            self._spare.append(block)
        return np.empty(2 * size, np.uint8)
