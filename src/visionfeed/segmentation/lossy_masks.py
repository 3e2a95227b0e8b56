"""Masks that were saved as JPEG. Compression invents values at every edge, so only two levels can be told apart."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import IGNORE, Array
from visionfeed.imaging.image_file import ImageFile

_LEAST_CONTRAST = 64  # between the two levels
_TOLERANCE = 1 / 12  # of the contrast: how far a flat area may be from its level
_FLAT_AREA = np.ones((7, 7), np.uint8)  # the noise along an edge is narrower than this


def is_lossy(file: ImageFile) -> bool:
    if file.header is None:
        return False
    if file.header.format == "WEBP":
        return b"VP8L" not in file.data  # the name of the lossless chunk
    return file.header.format in ("JPEG", "MPO") or file.header.info.get("compression") == "jpeg"


def restore(stored: Array, values: Mapping[Any, int] | None, num_classes: int, path: str) -> Array:
    """The grey values [H, W] or colours [H, W, 3] that the mask had before it was compressed."""
    if not stored.any() or (values and _maps_ranges(values)):
        return stored
    levels = _levels(values, num_classes)
    if len(levels) == 2:
        choice = _threshold(stored, levels)
        if choice is not None:
            return np.take(np.array(levels, np.uint8), choice, axis=0)
    cause = "was saved with lossy compression such as JPEG, which invents labels at the edges"
    remedy = "Export the masks as PNG. If they have just two distant levels, name them, as in values={0: 0, 255: 1}"
    raise DatasetError(path, cause, remedy, "unknown mask value")


def _maps_ranges(values: Mapping[Any, int]) -> bool:
    """Whether the map allows for the noise itself, by giving runs of grey values one label."""
    in_runs = sum(isinstance(value, int) and values.get(value + 1) == label for value, label in values.items())
    return in_runs > len(values) / 2


def _levels(values: Mapping[Any, int] | None, num_classes: int) -> list[Any]:
    """The grey values or colours that stand for a class."""
    if not values:
        return [0, 255] if num_classes <= 2 else list(range(num_classes))
    levels = [level for level, label in values.items() if label != IGNORE]
    return [level for level in levels if 0 <= np.min(level) <= np.max(level) <= 255]


def _threshold(stored: Array, levels: list[Any]) -> Array | None:
    """For each pixel, 0 or 1 for the nearer level. None if the picture is not made of these two."""
    contrast = np.abs(np.subtract(*levels)).max()
    to_first, to_second = (_distance(stored, level) for level in levels)
    choice = (to_second < to_first).view(np.uint8)
    has_third_level = _has_third_level(to_first, to_second, _TOLERANCE * contrast)
    has_faint_shapes = choice.min() == choice.max() and (stored != stored[0, 0]).any()  # such as labels 0 and 1
    if contrast < _LEAST_CONTRAST or has_third_level or has_faint_shapes:
        return None
    return choice


def _has_third_level(to_first: Array, to_second: Array, tolerance: float) -> bool:
    """Whether a flat area is far from both levels. Noise and soft edges are far from them too, but are not flat."""
    is_far = cv2.erode(np.minimum(to_first, to_second), _FLAT_AREA, borderValue=(0,)) > tolerance
    is_flat = cv2.morphologyEx(to_first, cv2.MORPH_GRADIENT, _FLAT_AREA) <= tolerance
    return bool((is_far & is_flat).any())


def _distance(stored: Array, level: int | tuple[int, ...]) -> Array:
    """[H, W]: the largest difference from a grey value or colour in any channel."""
    channels = cv2.split(stored) if stored.ndim == 3 else [stored] * 3
    differences = [
        cv2.absdiff(channel, np.full_like(channel, value))
        for channel, value in zip(channels, np.broadcast_to(level, 3), strict=True)
    ]
    distance: Array = np.maximum.reduce(differences)
    return distance
