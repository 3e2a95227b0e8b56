"""Drawing COCO's polygons and run lengths. pycocotools trusts the numbers that it is given, so we check them."""

import re
import warnings
from typing import Any

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats import coco
from visionfeed.formats.text import MAX_OBJECTS, over_limit
from visionfeed.imaging.arrays import IGNORE, Array, Size
from visionfeed.segmentation.record import Outlines

_LONGEST_OUTLINE = 2_000_000  # pixels; memory is allocated for each
_PACKED_COUNTS = re.compile("(?:[P-o]{0,5}[0-O])++")


def draw(outlines: Outlines, size: Size, path: str) -> Array:
    """Where objects overlap, the label is ignored."""
    if len(outlines.shapes) > MAX_OBJECTS:
        raise over_limit(path, f"{MAX_OBJECTS:,} objects")
    mask = np.zeros(size, np.uint8)
    for label, shape in outlines.shapes:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                inside = _from_runs(shape, size) if isinstance(shape, dict) else _from_polygons(shape, size)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            cause = f"has an outline that cannot be drawn ({error})"
            raise DatasetError(path, cause, "Correct its annotation") from None
        mask[inside] = np.where(mask[inside], IGNORE, label)
    return mask


def _from_runs(shape: dict[str, Any], size: Size) -> Array:
    """Runs of outside and inside take turns down the columns."""
    counts = _unpack(shape["counts"]) if isinstance(shape["counts"], str) else list(map(int, shape["counts"]))
    if tuple(map(int, shape["size"])) != size or sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise ValueError("its run lengths do not fit the image")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order="F")


def _unpack(text: str) -> list[int]:
    """A number has 5 bits to a character, lowest first. From the fourth, it is the step from the last but one."""
    if not _PACKED_COUNTS.fullmatch(text):
        raise ValueError("its run lengths are damaged")
    counts: list[int] = []
    for word in re.findall(b"[P-o]*[0-O]", text.encode()):
        number = sum((byte - 48 & 31) << 5 * place for place, byte in enumerate(word))
        number -= (word[-1] - 48 & 16) << 5 * len(word) - 4  # the sign
        counts.append(number + (counts[-2] if len(counts) > 2 else 0))
    return counts


def _from_polygons(shape: coco.Shape, size: Size) -> Array:
    from pycocotools import mask as rle  # only COCO needs it

    polygons = [polygon for polygon in coco.polygons(shape) if len(polygon) >= 6]
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("it has an odd number of coordinates")
    for points in (np.reshape(polygon, (-1, 2)) for polygon in polygons):
        if not np.abs(points).max() < 10 * max(size) or np.abs(np.diff(points, axis=0)).sum() > _LONGEST_OUTLINE:
            raise ValueError(f"it leads far outside the image, or is over {_LONGEST_OUTLINE:,} pixels long")
    if not polygons:
        return np.zeros(size, bool)
    return np.asarray(rle.decode(rle.merge(rle.frPyObjects(polygons, *size))), bool)
