"""Samples into a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.imaging.arrays import Array, copy_planes

Sample = dict[str, Any]  # arrays, with images as [3, H, W], and plain numbers
Batch = dict[str, Tensor]
Allocate = Callable[[tuple[int, ...], np.dtype[Any]], Array]

IGNORE = 255
IMAGE_KEYS = ("image", "left", "right")
LABEL_MAP_KEYS = ("mask", "edge")


def pad_collate(samples: Sequence[Mapping[str, Any]]) -> Batch:
    """Stack samples, padding each key at its end to the largest: with 255 for `mask` and `edge`, else with 0."""
    return {key: torch.from_numpy(array) for key, array in collate(samples, np.empty).items()}


def collate(samples: Sequence[Mapping[str, Any]], allocate: Allocate) -> dict[str, Array]:
    batch = {}
    for key in dict.fromkeys(key for sample in samples for key in sample):
        if any(key not in sample for sample in samples):
            raise ValueError(f"only some samples of a batch have {key!r}")
        values = [sample[key] for sample in samples]
        if isinstance(values[0], int | tuple):
            numbers = np.array(values)
            batch[key] = allocate(numbers.shape, numbers.dtype)
            batch[key][...] = numbers
        else:
            batch[key] = _stack([np.asarray(value) for value in values], key, allocate)
    return batch


def _stack(arrays: list[Array], key: str, allocate: Allocate) -> Array:
    shapes = {array.shape for array in arrays}
    stacked = allocate((len(arrays), *map(max, zip(*shapes, strict=True))), arrays[0].dtype)
    if len(shapes) > 1:
        stacked.fill(IGNORE if key in LABEL_MAP_KEYS else 0)
    for position, array in enumerate(arrays):
        place = stacked[position][tuple(map(slice, array.shape))] if len(shapes) > 1 else stacked[position, ...]
        if array.dtype == np.uint8 and key in IMAGE_KEYS:
            copy_planes(array.transpose(1, 2, 0), place)
        elif array.dtype == np.uint8 and array.ndim == 2 and array.strides[1] < 0:
            cv2.flip(array[:, ::-1], 1, place)
        else:
            place[...] = array
    return stacked
