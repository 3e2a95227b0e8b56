"""Samples into a batch."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from visionfeed.core.loading.mask_runs import RUNS, frames_shape
from visionfeed.core.samples.fields import ORIGINAL_BOX, PIXEL_KINDS, USUAL_FIELDS, Fields, Kind
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE
from visionfeed.imaging.arrays import IGNORE, Allocate, Array, copy_planes, is_flipped
from visionfeed.imaging.masks import Masks

Batch = dict[str, Tensor]

_LARGE_BYTES = 1 << 14
_IMAGE_TYPES = frozenset(map(np.dtype, ("uint8", "uint16", "int16", "float32")))


def pad_collate(samples: Sequence[Mapping[str, Any]]) -> Batch:
    """Stack samples, padding each key at its end to the largest: label maps with 255, and all else with 0."""
    return Collate(USUAL_FIELDS)(samples)


@dataclass(frozen=True)
class Collate:
    """A loader's `collate_fn`."""

    fields: Fields
    multiple: int = 1  # to which the sides of images and maps are padded

    def __call__(self, samples: Sequence[Mapping[str, ArrayLike]]) -> Batch:
        arrays = self.arrays(samples, len(samples), np.empty)
        return {key: torch.from_numpy(array) for key, array in arrays.items()}

    def arrays(self, samples: Iterable[Mapping[str, ArrayLike]], count: int, allocate: Allocate) -> dict[str, Array]:
        """Large arrays enter the batch as each sample is made, while the processor's cache still has them.

        That assumes the first sample's shape and type. A key for which it fails is stacked again at the end.
        """
        columns: dict[str, list[ArrayLike]] = defaultdict(list)
        filled: dict[str, Array] = {}
        original_boxes = []
        for position, sample in enumerate(samples):
            original_boxes.append(sample.get(ORIGINAL_BOX, WHOLE_SAMPLE))
            for key, value in sample.items():
                if position == 0 and isinstance(value, np.ndarray) and self._can_fill_at_once(key, value):
                    filled[key] = allocate((count, *value.shape), value.dtype)
                if key in filled and _fits(value, filled[key][position]):
                    _copy(np.asarray(value), filled[key][position], self.fields[key])
                    value = filled[key][position]  # lets the sample's own memory go
                else:
                    filled.pop(key, None)
                columns[key].append(value)
        if ORIGINAL_BOX in columns:  # a user's step may have moved only some of the images
            columns[ORIGINAL_BOX] = [np.asarray(box, np.float32) for box in original_boxes]
        partial = [key for key, values in columns.items() if len(values) < count]
        if partial:
            raise ValueError(f"only some samples of a batch have {partial}")
        for key in self.fields.keys_of(columns, Kind.MASKS):
            masks = [Masks.of(each) for each in cast("list[Masks]", columns[key])]
            filled[key] = allocate(frames_shape(masks, self.multiple), bool)
            columns[key + RUNS] = [each.runs() for each in masks]
        return {key: filled[key] if key in filled else self._stack(key, columns[key], allocate) for key in columns}

    def _can_fill_at_once(self, key: str, value: Array) -> bool:
        return value.nbytes >= _LARGE_BYTES and value.shape == self._padded(key, value.shape)

    def _padded(self, key: str, shape: Sequence[int]) -> tuple[int, ...]:
        if self.fields[key] not in PIXEL_KINDS:
            return tuple(shape)
        sides = [math.ceil(side / self.multiple) * self.multiple for side in shape[-2:]]
        return *shape[:-2], *sides

    def _stack(self, key: str, values: list[ArrayLike], allocate: Allocate) -> Array:
        if isinstance(values[0], int | tuple):  # much quicker than making an array of each
            numbers = np.array(values)
            stacked = allocate(numbers.shape, numbers.dtype)
            stacked[...] = numbers
            return stacked
        kind = self.fields[key]
        arrays = [np.asarray(value) for value in values]
        shapes = {array.shape for array in arrays}
        shape = self._padded(key, [max(lengths) for lengths in zip(*shapes, strict=True)])
        dtype = np.result_type(*{array.dtype for array in arrays})
        stacked = allocate((len(arrays), *shape), dtype)
        padding = IGNORE if holds_labels(kind, dtype.kind == "f") else 0
        for position, array in enumerate(arrays):
            place = stacked[position, ...]
            if array.shape != shape:
                pad_beyond(place, array.shape, padding)
                place = place[tuple(map(slice, array.shape))]
            _copy(array, place, kind)
        return stacked


def pad_beyond(array: Array, shape: Sequence[int], padding: int) -> None:
    """Fill all of a contiguous array but the corner that has this shape."""
    if padding == 0:  # bytes are cleared twice as fast as floats
        array, shape = array.view(np.uint8), (*shape[:-1], shape[-1] * array.itemsize)
    for axis, length in enumerate(shape):
        if length < array.shape[axis]:
            array[(*map(slice, shape[:axis]), slice(length, None))].fill(padding)


def _fits(value: ArrayLike, place: Array) -> bool:
    return isinstance(value, np.ndarray) and value.shape == place.shape and value.dtype == place.dtype


def holds_labels(kind: Kind, is_float: bool) -> bool:
    """A map of floats holds no labels, even where its key is that of a label map."""
    return kind is Kind.LABEL_MAP and not is_float


def _copy(array: Array, place: Array, kind: Kind) -> None:
    """As `place[...] = array`, but quick for the transposed and flipped views that recipes return."""
    is_image = kind is Kind.IMAGE and array.dtype == place.dtype and array.dtype in _IMAGE_TYPES
    if is_image and array.ndim > 3:
        for frame, frames_place in zip(array, place, strict=True):
            _copy(frame, frames_place, kind)
    elif is_image and array.ndim == 3:
        copy_planes(array.transpose(1, 2, 0), place)
    elif array.dtype == place.dtype == np.uint8 and array.ndim == 2 and is_flipped(array):
        cv2.flip(array[:, ::-1], 1, place)
    else:
        place[...] = array
