"""The only float work: a compact uint8 batch becomes what the model takes."""

import math
import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.core.collate import IMAGE_KEYS, LABEL_MAP_KEYS, Batch
from visionfeed.core.recipe import Recipe
from visionfeed.imaging.arrays import Array


def finish(batch: Mapping[str, Tensor], recipe: Recipe) -> Batch:
    """Finish on the batch's device. What is already finished stays as it is."""
    finished = dict(batch)
    for key, tensor in batch.items():
        if key in LABEL_MAP_KEYS:
            finished[key] = tensor.long()
        elif key in IMAGE_KEYS and tensor.dtype == torch.uint8:
            gain, offset = torch.tensor(_affine(recipe)).T[..., None, None].to(tensor.device, non_blocking=True)
            finished[key] = image = torch.addcmul(offset, tensor, gain)
            if "size" in batch:  # by masks, since reading the sizes would wait for the device
                heights, widths = batch["size"].T[..., None, None, None]
                rows, columns = (torch.arange(length, device=image.device) for length in image.shape[2:])
                image.masked_fill_((rows[:, None] >= heights) | (columns >= widths), 0)
    return finished


def unnormalize(image: Tensor, recipe: Recipe) -> Tensor:
    mean, std = (image.new_tensor(values)[:, None, None] for values in (recipe.mean, recipe.std))
    return (image * std + mean).clamp(0, 1)


class Delivery:
    """Copies borrowed arrays into a batch that belongs to the caller: on a device, and finished unless compact."""

    def __init__(self, recipe: Recipe, compact: bool) -> None:
        self.recipe, self.compact = recipe, compact
        self._spare: deque[Array] = deque(maxlen=8)

    def __call__(self, arrays: Mapping[str, Array], device: torch.device) -> Batch:
        if device.type == "cpu":
            return {key: torch.from_numpy(self._copy(key, array, arrays.get("size"))) for key, array in arrays.items()}
        batch = {key: torch.from_numpy(array) for key, array in arrays.items()}
        if device.type == "cuda":  # torch keeps a pinned block from reuse until its transfer is over
            batch = {key: tensor.pin_memory().to(device, non_blocking=True) for key, tensor in batch.items()}
        else:
            batch = {key: tensor.to(device) for key, tensor in batch.items()}
        return batch if self.compact else finish(batch, self.recipe)

    def _copy(self, key: str, array: Array, sizes: Array | None) -> Array:
        if self.compact or key not in IMAGE_KEYS:
            copy = self._empty(array.shape, np.int64 if key in LABEL_MAP_KEYS and not self.compact else array.dtype)
            np.copyto(copy, array)
            return copy
        # One pass over memory, where torch makes three.
        images, affine = self._empty(array.shape, np.float32), _affine(self.recipe)
        for planes, image in zip(array, images, strict=True):
            for plane, channel, (gain, offset) in zip(planes, image, affine, strict=True):
                cv2.addWeighted(plane, gain, plane, 0, offset, channel, cv2.CV_32F)
        if sizes is not None and (sizes != images.shape[2:]).any():
            for image, (height, width) in zip(images, sizes, strict=True):
                image[:, height:] = image[:, :, width:] = 0
        return images

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Memory that an earlier batch has let go of, if it fits: a new page costs more than filling it does."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < 1 << 20:
            return np.empty(shape, dtype)
        for _ in range(len(self._spare)):
            if len(block := self._spare.popleft()) == size:
                break
            self._spare.append(block)
        else:
            block = np.empty(size, np.uint8)
        lease = np.frombuffer(block.data, dtype)  # every view and tensor keeps this array alive
        weakref.finalize(lease, self._spare.append, block)
        return lease.reshape(shape)


def _affine(recipe: Recipe) -> list[tuple[float, float]]:
    return [(1 / (255 * std), -mean / std) for mean, std in zip(recipe.mean, recipe.std, strict=True)]
