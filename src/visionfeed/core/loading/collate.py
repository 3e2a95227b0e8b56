"""Samples into a batch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor

from visionfeed.core.samples.fields import Fields, Kind
from visionfeed.core.samples.usual_fields import USUAL_FIELDS
from visionfeed.imaging.arrays import IGNORE, Array, copy_planes, is_flipped

Batch = dict[str, Tensor]
Allocate = Callable[[tuple[int, ...], DTypeLike], Array]

_LARGE_BYTES = 1 << 14


def pad_collate(samples: Sequence[Mapping[str, Any]]) -> Batch:
    """Stack samples, padding each key at its end to the largest: label maps with 255, and all else with 0."""
    return collate_tensors(samples, USUAL_FIELDS)


def collate_tensors(samples: Sequence[Mapping[str, ArrayLike]], fields: Fields) -> Batch:
    arrays = collate(samples, len(samples), fields, np.empty)
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def collate(
    samples: Iterable[Mapping[str, ArrayLike]], count: int, fields: Fields, allocate: Allocate
) -> dict[str, Array]:
    """Large arrays enter the batch as each sample is made, while the processor's cache still has them.

    That bets on their having the first sample's shape and type. A key that loses the bet is stacked again at the end.
    """
    columns: dict[str, list[ArrayLike]] = defaultdict(list)
    filled: dict[str, Array] = {}
    for position, sample in enumerate(samples):
        for key, value in sample.items():
            if position == 0 and isinstance(value, np.ndarray) and value.nbytes >= _LARGE_BYTES:
                filled[key] = allocate((count, *value.shape), value.dtype)
            if key in filled and _fits(value, filled[key][position]):
                _copy(np.asarray(value), filled[key][position], fields[key])
                value = filled[key][position]  # lets the sample's own memory go
            else:
                filled.pop(key, None)
            columns[key].append(value)
    partial = [key for key, values in columns.items() if len(values) < count]
    if partial:
        raise ValueError(f"only some samples of a batch have {partial}")
    return {key: filled[key] if key in filled else _stack(columns[key], fields[key], allocate) for key in columns}


def _fits(value: ArrayLike, place: Array) -> bool:
    return isinstance(value, np.ndarray) and value.shape == place.shape and value.dtype == place.dtype


def _stack(values: list[ArrayLike], kind: Kind, allocate: Allocate) -> Array:
    if isinstance(values[0], int | tuple):  # much quicker than making an array of each
        numbers = np.array(values)
        stacked = allocate(numbers.shape, numbers.dtype)
        stacked[...] = numbers
        return stacked
    arrays = [np.asarray(value) for value in values]
    shapes = {array.shape for array in arrays}
    largest = [max(lengths) for lengths in zip(*shapes, strict=True)]
    dtype = np.result_type(*{array.dtype for array in arrays})
    stacked = allocate((len(arrays), *largest), dtype)
    if len(shapes) > 1:
        stacked.fill(IGNORE if holds_labels(kind, dtype.kind == "f") else 0)
    for position, array in enumerate(arrays):
        corner: tuple[Any, ...] = (position, *(slice(length) for length in array.shape), ...)
        _copy(array, stacked[corner], kind)
    return stacked


def holds_labels(kind: Kind, is_float: bool) -> bool:
    """A map of floats holds no labels, even where its key is that of a label map."""
    return kind is Kind.LABEL_MAP and not is_float


def _copy(array: Array, place: Array, kind: Kind) -> None:
    """As `place[...] = array`, but quick for the transposed and flipped views that recipes return."""
    are_bytes = array.dtype == place.dtype == np.uint8
    if are_bytes and kind is Kind.IMAGE:
        for frame in np.ndindex(array.shape[:-3]):
            copy_planes(array[frame].transpose(1, 2, 0), place[frame])
    elif are_bytes and array.ndim == 2 and is_flipped(array):
        cv2.flip(array[:, ::-1], 1, place)
    else:
        place[...] = array
