"""Mask files to labels. Every value is checked here, on the CPU, with the file's name at hand."""

import os
from collections.abc import Mapping
from typing import cast

import cv2
import numpy as np

from visionfeed.errors import DatasetError, examples, require
from visionfeed.formats.text import read_mat
from visionfeed.imaging.arrays import IGNORE, Array, Color, Size, is_rescaled, size_of
from visionfeed.imaging.decode import decode_colors, decode_values, read_image
from visionfeed.imaging.deep import ReadAs
from visionfeed.imaging.image_file import MAX_PIXELS, opened
from visionfeed.imaging.orientation import IgnoresExif
from visionfeed.segmentation import lossy_masks
from visionfeed.segmentation.outlines import draw
from visionfeed.segmentation.palettes import PaletteValues, check_palette
from visionfeed.segmentation.record import Outlines, SegmentationRecord

MAX_CLASSES = 254
_UNKNOWN = 254  # marks the pixels that stand for no class

Values = Mapping[int, int] | Mapping[Color, int]  # from what a mask file stores to labels


def read_pair(
    record: SegmentationRecord,
    num_classes: int,
    read_as: ReadAs | None = None,
    ignores_exif: IgnoresExif | None = None,
) -> tuple[Array, ...]:
    """The image, and its labels [H, W] if it has any."""
    if record.mask is None:
        return (read_image(record.image, read_as=read_as).image,)
    if isinstance(record.mask, Outlines):
        image, size = read_image(record.image, labelled_at=record.mask.size, ignores_exif=ignores_exif, read_as=read_as)
        drawn_at = record.mask.size or size
        _check_size(record.image, drawn_at, size)
        return image, _at_size(draw(record.mask, drawn_at, record.image), size)
    stored = _read_stored(record.mask, record.values, num_classes)
    image, size = read_image(record.image, labelled_at=size_of(stored), ignores_exif=ignores_exif, read_as=read_as)
    _check_size(record.mask, size_of(stored), size)
    return image, _at_size(_to_labels(stored, record.values, num_classes, record.mask), size)


def read_mask(path: str, values: Values | None, num_classes: int) -> Array:
    """The labels [H, W] of a mask file alone."""
    return _to_labels(_read_stored(path, values, num_classes), values, num_classes, path)


def _read_stored(path: str, values: Values | None, num_classes: int) -> Array:
    """The file's own values [H, W], or its colours [H, W, 3]."""
    if os.fspath(path).endswith(".mat"):
        return _read_sbd(path)
    with opened(path) as file:
        stored = decode_colors(file) if _has_colors(values) else decode_values(file)
    if file.header and file.header.mode == "1" and _has_a_class_for_255(values):
        return stored * np.uint8(255)  # white is otherwise read as 1
    if isinstance(values, PaletteValues):
        check_palette(file, stored, values.palette)
    if lossy_masks.is_lossy(file):
        return lossy_masks.restore(stored, values, num_classes, path)
    return stored


def _has_a_class_for_255(values: Values | None) -> bool:
    return cast(Mapping[int, int], values or {}).get(255, IGNORE) != IGNORE


def _has_colors(values: Values | None) -> bool:
    return values is not None and isinstance(next(iter(values), None), tuple)


def _to_labels(stored: Array, values: Values | None, num_classes: int, path: str) -> Array:
    if not values:
        return _as_labels(_grey(stored, path), num_classes, path)
    for label in set(values.values()) - {IGNORE}:
        require(0 <= label < num_classes, "each label in a record's values", label, f"below {num_classes}, or 255")
    if _has_colors(values):
        return _from_colors(stored, cast(Mapping[Color, int], values), path)
    return _from_values(_grey(stored, path), cast(Mapping[int, int], values), path)


def _grey(stored: Array, path: str) -> Array:
    """[H, W] from a mask that may repeat its values in three channels."""
    if stored.ndim == 2:
        return stored
    if (stored != stored[..., :1]).any():
        cause = f"is a colour mask, with {examples(distinct_colors(stored.reshape(-1, 3)))}"
        remedy = "Give each class's colour, as in colors=[(0, 0, 0), ...]"
        raise DatasetError(path, cause, remedy, "unknown mask value")
    return np.ascontiguousarray(stored[..., 0])


def _as_labels(stored: Array, num_classes: int, path: str) -> Array:
    """For a mask whose values are the labels themselves."""
    if num_classes <= 2 and stored.max() == IGNORE and not (stored == 1).any():
        remedy = "If so, write values={0: 0, 255: 1} for two classes; if it is ignored, values={0: 0, 1: 1, 255: 255}"
        raise DatasetError(path, "has 255 and no 1, so 255 may be the foreground", remedy, "unknown mask value")
    if stored.dtype == np.uint8:
        from_one = stored + 1  # 255 wraps around to 0, so one maximum checks every label
        if from_one.max() <= num_classes:
            return stored
    labels = [*range(num_classes), IGNORE]
    return _from_values(stored, {label: label for label in labels}, path)


def _from_values(stored: Array, values: Mapping[int, int], path: str) -> Array:
    if stored.dtype == np.uint8:
        table = np.array([values.get(value, _UNKNOWN) for value in range(256)], np.uint8)
        mask = cv2.LUT(stored, table)
    else:
        present, positions = np.unique(stored, return_inverse=True)
        table = np.array([values.get(value, _UNKNOWN) for value in present.tolist()], np.uint8)
        mask = table[positions].reshape(stored.shape)  # NumPy 1 flattens the positions
    unknown = mask == _UNKNOWN
    if unknown.any():
        cause = f"has the values {examples(np.unique(stored[unknown]).tolist())}, which stand for no class"
        remedy = (
            "Restore the file if it is a published dataset's. "
            "For masks of your own, add the classes, or map each value with values={...}"
        )
        raise DatasetError(path, cause, remedy, "unknown mask value")
    return mask


def _from_colors(stored: Array, colors: Mapping[Color, int], path: str) -> Array:
    packed = cv2.cvtColor(stored, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0]  # one number a pixel is quick to compare
    mask = np.full(size_of(stored), _UNKNOWN, np.uint8)
    for color, label in colors.items():
        packed_color = int.from_bytes(bytes([*color, 255]), "little")
        mask[packed == packed_color] = label
    unknown = mask == _UNKNOWN
    if unknown.any():
        cause = f"has the colours {examples(distinct_colors(stored[unknown]))}, which stand for no class"
        remedy = "Add them to the colour table, or save the mask again without smoothing"
        raise DatasetError(path, cause, remedy, "unknown mask value")
    return mask


def distinct_colors(pixels: Array) -> list[Color]:
    """Of pixels [N, 3]. NumPy sorts rows far more slowly than numbers, so each colour becomes one."""
    packed = np.unique(pixels.astype(np.int64) @ [1 << 32, 1 << 16, 1])
    return [(value >> 32, value >> 16 & 0xFFFF, value & 0xFFFF) for value in packed.tolist()]


def _read_sbd(path: str) -> Array:
    try:
        return np.ascontiguousarray(read_mat(path, "GTcls")["Segmentation"])
    except (KeyError, IndexError, TypeError):
        raise DatasetError(path, "has no GTcls.Segmentation", "Use the files of SBD's cls folder") from None


def _at_size(labels: Array, size: Size) -> Array:
    """The image may have been resized since it was labelled, or the mask saved at another scale."""
    if size_of(labels) == size:
        return labels
    return cv2.resize(labels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _check_size(path: str, mask: Size, image: Size) -> None:
    if mask != image and not (is_rescaled(mask, image) and mask[0] * mask[1] <= MAX_PIXELS):
        cause = f"the mask is {mask[1]}x{mask[0]} and the image is {image[1]}x{image[0]}"
        raise DatasetError(path, cause, "Export both at one size", "size mismatch")
