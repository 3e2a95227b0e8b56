"""Mask files and outlines to labels. Every value is checked here, on the CPU, with the file's name at hand."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from visionfeed.core.collate import IGNORE
from visionfeed.errors import DatasetError, examples
from visionfeed.formats.text import read_mat
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.decode import read_image, read_values
from visionfeed.segmentation.record import Outlines, SegmentationRecord

MAX_CLASSES = 254
_UNKNOWN = 254


def read_pair(record: SegmentationRecord, num_classes: int) -> tuple[Array, ...]:
    """The image, and its labels [H, W] if it has any."""
    if record.mask is None:
        return (read_image(record.image).image,)
    if isinstance(record.mask, Outlines):
        image, size = read_image(record.image, labelled_at=record.mask.size)
        _check_size(record.image, record.mask.size or size, size)
        return image, _draw(record.mask, size, record.image)
    mask = read_mask(record.mask, record.values, num_classes)
    image, size = read_image(record.image, labelled_at=size_of(mask))
    _check_size(record.mask, size_of(mask), size)
    return image, mask


def read_mask(path: str, values: Mapping[Any, int] | None, num_classes: int) -> Array:
    by_color = bool(values) and not isinstance(next(iter(values or ())), int)
    if os.fspath(path).endswith(".mat"):
        stored = _read_sbd(path)
    else:
        stored = read_image(path).image if by_color else read_values(path)
    if values and by_color:
        return _from_colors(stored, values, path)
    if stored.ndim == 3:
        if (stored != stored[..., :1]).any():
            cause = f"is a colour mask, with {examples(_colors(stored.reshape(-1, 3)))}"
            raise DatasetError(
                path, cause, "Give each class's colour, as in colors=[(0, 0, 0), ...]", "unknown mask value"
            )
        stored = np.ascontiguousarray(stored[..., 0])
    if values is None and num_classes == 2 and stored.max() == IGNORE and not (stored == 1).any():
        remedy = (
            "Write values={0: 0, 255: 1} if 255 is the foreground, or values={0: 0, 1: 1, 255: 255} if it is ignored"
        )
        raise DatasetError(path, "has 255 and no 1, in a set of two classes", remedy, "unknown mask value")
    return _from_values(stored, values or {value: value for value in (*range(num_classes), IGNORE)}, path)


def _from_values(stored: Array, values: Mapping[int, int], path: str) -> Array:
    if stored.dtype == np.uint8:
        table = np.full(max(255, *values) + 1, _UNKNOWN, np.uint8)
        table[list(values)] = list(values.values())
        mask = cv2.LUT(stored, table[:256])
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
    packed = np.unique(pixels.astype(np.int32) @ [1 << 16, 1 << 8, 1])
    return [tuple(value.to_bytes(3)) for value in packed.tolist()]


def _read_sbd(path: str) -> Array:
    try:
        return np.ascontiguousarray(read_mat(path, "GTcls")["Segmentation"])
    except (KeyError, IndexError, TypeError):
        raise DatasetError(path, "has no GTcls.Segmentation", "Use the files of SBD's cls folder") from None


def _draw(outlines: Outlines, size: Size, path: str) -> Array:
    """Where objects overlap, the label is ignored."""
    mask = np.zeros(size, np.uint8)
    for label, shape in outlines.shapes:
        try:
            inside = _rasterize(shape, size)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise DatasetError(
                path, f"has an outline that cannot be drawn ({error})", "Correct its annotation"
            ) from None
        mask[inside] = np.where(mask[inside], IGNORE, label)
    return mask


def _rasterize(shape: Any, size: Size) -> Array:
    from pycocotools import mask as rle  # only COCO needs it

    # pycocotools trusts its input, and allocates or writes as far as the numbers say.
    if isinstance(shape, dict):
        if tuple(shape["size"]) != size or (
            isinstance(shape["counts"], list) and sum(shape["counts"]) != np.prod(size)
        ):
            raise ValueError("its run lengths do not fit the image")
        encoded = rle.frPyObjects(shape, *size) if isinstance(shape["counts"], list) else shape
    elif polygons := [list(polygon) for polygon in shape if len(polygon) >= 6]:
        if not all(len(polygon) % 2 == 0 and np.abs(polygon).max() < 10 * max(size) for polygon in polygons):
            raise ValueError("it has an odd number of coordinates, or some far outside the image")
        encoded = rle.merge(rle.frPyObjects(polygons, *size))
    else:
        return np.zeros(size, bool)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return np.asarray(rle.decode(encoded), bool)


def _check_size(path: str, mask: Size, image: Size) -> None:
    if mask != image:
        cause = f"the mask is {mask[1]}x{mask[0]} and the image is {image[1]}x{image[0]}"
        raise DatasetError(path, cause, "Export both at one size", "size mismatch")
