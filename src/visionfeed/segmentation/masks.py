"""Mask files to labels. Every value is checked here, on the CPU, with the file's name at hand."""

import os
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from visionfeed.errors import DatasetError, examples, require
from visionfeed.formats.text import read_mat
from visionfeed.imaging.arrays import IGNORE, Array, Size, size_of
from visionfeed.imaging.decode import read_image, read_values
from visionfeed.segmentation.outlines import draw
from visionfeed.segmentation.record import Outlines, SegmentationRecord

MAX_CLASSES = 254
_UNKNOWN = 254


def read_pair(
    record: SegmentationRecord, num_classes: int, pixel_range: tuple[float, float] | None = None
) -> tuple[Array, ...]:
    """The image, and its labels [H, W] if it has any."""
    if record.mask is None:
        return (read_image(record.image, pixel_range=pixel_range).image,)
    if isinstance(record.mask, Outlines):
        image, size = read_image(record.image, labelled_at=record.mask.size, pixel_range=pixel_range)
        _check_size(record.image, record.mask.size or size, size)
        return image, draw(record.mask, size, record.image)
    mask = read_mask(record.mask, record.values, num_classes)
    image, size = read_image(record.image, labelled_at=size_of(mask), pixel_range=pixel_range)
    _check_size(record.mask, size_of(mask), size)
    return image, mask


def read_mask(path: str, values: Mapping[Any, int] | None, num_classes: int) -> Array:
    for label in set((values or {}).values()) - {IGNORE}:
        require(0 <= label < num_classes, "each label in a record's values", label, f"below {num_classes}, or 255")
    by_color = isinstance(next(iter(values or ()), None), tuple)
    if os.fspath(path).endswith(".mat"):
        stored = _read_sbd(path)
    else:
        stored = read_image(path).image if by_color else read_values(path)
    if values and by_color:
        return _from_colors(stored, values, path)
    if stored.ndim == 3:
        if (stored != stored[..., :1]).any():
            cause = f"is a colour mask, with {examples(_colors(stored.reshape(-1, 3)))}"
            remedy = "Give each class's colour, as in colors=[(0, 0, 0), ...]"
            raise DatasetError(path, cause, remedy, "unknown mask value")
        stored = np.ascontiguousarray(stored[..., 0])
    if values is None and num_classes <= 2 and stored.max() == IGNORE and not (stored == 1).any():
        remedy = "If so, write values={0: 0, 255: 1} for two classes; if it is ignored, values={0: 0, 1: 1, 255: 255}"
        raise DatasetError(path, "has 255 and no 1, so 255 may be the foreground", remedy, "unknown mask value")
    if values is None and stored.dtype == np.uint8 and (stored + 1).max() <= num_classes:  # 255 wraps around to 0
        return stored
    return _from_values(stored, values or {value: value for value in (*range(num_classes), IGNORE)}, path)


def _from_values(stored: Array, values: Mapping[int, int], path: str) -> Array:
    if stored.dtype == np.uint8:
        mask = cv2.LUT(stored, np.array([values.get(value, _UNKNOWN) for value in range(256)], np.uint8))
    else:
        present, inverse = np.unique(stored, return_inverse=True)
        mask = np.array([values.get(value, _UNKNOWN) for value in present.tolist()], np.uint8)[inverse]
    if (unknown := mask == _UNKNOWN).any():
        cause = f"has the values {examples(np.unique(stored[unknown]).tolist())}, which stand for no class"
        raise DatasetError(path, cause, "Add the classes, or map each value with values={...}", "unknown mask value")
    return mask


def _from_colors(stored: Array, colors: Mapping[Any, int], path: str) -> Array:
    packed = cv2.cvtColor(stored, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0]
    mask = np.full(size_of(stored), _UNKNOWN, np.uint8)
    for (red, green, blue), label in colors.items():
        mask[packed == red | green << 8 | blue << 16 | 255 << 24] = label
    if (unknown := mask == _UNKNOWN).any():
        cause = f"has the colours {examples(_colors(stored[unknown]))}, which stand for no class"
        remedy = "Add them to the colour table, or save the mask again without smoothing or JPEG"
        raise DatasetError(path, cause, remedy, "unknown mask value")
    return mask


def _colors(pixels: Array) -> list[tuple[int, ...]]:
    packed = np.unique(pixels.astype(np.int64) @ [1 << 32, 1 << 16, 1])
    return [(value >> 32, value >> 16 & 0xFFFF, value & 0xFFFF) for value in packed.tolist()]


def _read_sbd(path: str) -> Array:
    try:
        return np.ascontiguousarray(read_mat(path, "GTcls")["Segmentation"])
    except (KeyError, IndexError, TypeError):
        raise DatasetError(path, "has no GTcls.Segmentation", "Use the files of SBD's cls folder") from None


def _check_size(path: str, mask: Size, image: Size) -> None:
    if mask != image:
        cause = f"the mask is {mask[1]}x{mask[0]} and the image is {image[1]}x{image[0]}"
        raise DatasetError(path, cause, "Export both at one size", "size mismatch")
