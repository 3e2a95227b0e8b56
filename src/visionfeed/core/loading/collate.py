"""Samples into a batch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.imaging.arrays import IGNORE, Array, copy_planes

Sample = dict[str, Any]  # arrays, with images as [3, H, W], and plain numbers
Batch = dict[str, Tensor]
Allocate = Callable[[tuple[int, ...], np.dtype[Any]], Array]

IMAGE_KEYS = ("image", "left", "right")
LABEL_MAP_KEYS = ("mask", "edge")
_LARGE_BYTES = 1 << 14


def pad_collate(samples: Sequence[Mapping[str, Any]]) -> Batch:
    """Stack samples, padding each key at its end to the largest: with 255 for `mask` and `edge`, else with 0."""
    return {key: torch.from_numpy(array) for key, array in collate(samples, len(samples), np.empty).items()}


def collate(samples: Iterable[Mapping[str, Any]], count: int, allocate: Allocate) -> dict[str, Array]:
    """Large arrays enter the batch as each sample is made, while the processor's cache still has them.

    That bets on their having the first sample's shape. A key that loses the bet is stacked again, with padding.
    """
    columns: dict[str, list[Any]] = defaultdict(list)
    filled: dict[str, Array] = {}
    for position, sample in enumerate(samples):
        for key, value in sample.items():
            if position == 0 and isinstance(value, np.ndarray) and value.nbytes >= _LARGE_BYTES:
                filled[key] = allocate((count, *value.shape), value.dtype)
            if key in filled and np.shape(value) == filled[key].shape[1:]:
                value = _copy(key, np.asarray(value), filled[key][position])
            else:
                filled.pop(key, None)
            columns[key].append(value)
    if partial := [key for key, values in columns.items() if len(values) < count]:
        raise ValueError(f"only some samples of a batch have {partial}")
    return {key: filled[key] if key in filled else _stack(key, values, allocate) for key, values in columns.items()}


def _stack(key: str, values: list[Any], allocate: Allocate) -> Array:
    if isinstance(values[0], int | tuple):
        numbers = np.array(values)
        return _copy(key, numbers, allocate(numbers.shape, numbers.dtype))
    arrays = [np.asarray(value) for value in values]
    shapes = {array.shape for array in arrays}
    stacked = allocate((len(arrays), *map(max, zip(*shapes, strict=True))), arrays[0].dtype)
    if len(shapes) > 1:
        stacked.fill(IGNORE if key in LABEL_MAP_KEYS else 0)
    for position, array in enumerate(arrays):
        place = stacked[position][tuple(map(slice, array.shape))] if len(shapes) > 1 else stacked[position, ...]
        _copy(key, array, place)
    return stacked


def _copy(key: str, array: Array, place: Array) -> Array:
    if array.dtype == np.uint8 and key in IMAGE_KEYS:
        copy_planes(array.transpose(1, 2, 0), place)
    elif array.dtype == np.uint8 and array.ndim == 2 and array.strides[1] < 0:
        cv2.flip(array[:, ::-1], 1, place)
    else:
        place[...] = array
    return place
