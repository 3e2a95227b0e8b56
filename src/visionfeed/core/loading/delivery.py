"""Handing a batch over to its caller, from memory that the loader goes on using."""

import math
import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch

from visionfeed.core.loading.collate import IMAGE_KEYS, LABEL_MAP_KEYS, Batch
from visionfeed.core.loading.finish import finish, gains_and_offsets
from visionfeed.core.samples.recipe import Recipe
from visionfeed.imaging.arrays import Array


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
        # As `finish`, but in one pass over memory and without a compact copy first.
        images, affine = self._empty(array.shape, np.float32), gains_and_offsets(self.recipe)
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
