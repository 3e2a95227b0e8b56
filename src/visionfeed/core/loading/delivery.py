"""Handing a batch over to its caller, from memory that the loader goes on using."""

import weakref
from collections import deque
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.finish import copy_into, finish, finish_into
from visionfeed.core.samples.recipe import Recipe
from visionfeed.imaging.arrays import Array

_WORTH_RECYCLING = 1 << 20  # bytes


def deliver(
    arrays: Mapping[str, Array], recipe: Recipe, compact: bool, device: torch.device, memory: "Recycler"
) -> Batch:
    """Copy borrowed arrays into a batch that belongs to the caller: on the device, and finished unless compact."""
    borrowed = {key: torch.from_numpy(array) for key, array in arrays.items()}
    if device.type != "cpu":
        batch = {key: _sent(tensor, device) for key, tensor in borrowed.items()}
        return batch if compact else finish(batch, recipe)
    batch = dict(borrowed) if compact else finish_into(borrowed, recipe, memory.empty)
    for key, tensor in borrowed.items():
        if batch[key] is tensor:  # finishing has not copied it
            batch[key] = copy_into(memory.empty(tensor, tensor.dtype), tensor)
    return batch


def _sent(tensor: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda":  # torch keeps a pinned block from reuse until its transfer is over
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Recycler:
    """Reuses the memory that earlier batches have let go of, since a new page costs more than filling it does."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=8)

    def empty(self, like: Tensor, dtype: torch.dtype) -> Tensor:
        size = like.numel() * dtype.itemsize
        if size < _WORTH_RECYCLING:
            return torch.empty(like.shape, dtype=dtype, device="cpu")
        block = self._block(size)
        lease = np.frombuffer(block.data, np.uint8)  # every view and tensor keeps this array alive
        weakref.finalize(lease, self._spare.append, block)
        return torch.from_numpy(lease).view(dtype).reshape(like.shape)

    def _block(self, size: int) -> Array:
        for _ in range(len(self._spare)):
            block = self._spare.popleft()
            if len(block) == size:
                return block
            self._spare.append(block)
        return np.empty(size, np.uint8)
