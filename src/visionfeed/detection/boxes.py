"""Making annotated boxes usable: their corners in order, and without those that cover no pixel."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from math import inf

import numpy as np

from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats.text import MAX_OBJECTS
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.boxes import corner_scale
from visionfeed.imaging.decode import read_size

_OVERHANG = 1.25


def has_plain_boxes(record: DetectionRecord) -> bool:
    """Whether `vet_boxes` would find nothing, as for nearly every record."""
    height, width = (1, 1) if record.relative else record.size or (0, 0)
    for x1, y1, x2, y2 in record.boxes:
        if not (-inf < x1 < x2 < inf and -inf < y1 < y2 < inf and x1 < width and y1 < height and x2 > 0 and y2 > 0):
            return False
    return len(record.boxes) <= MAX_OBJECTS


def vet_boxes(record: DetectionRecord) -> Iterator[DetectionRecord | Problem]:
    """The record without its impossible boxes. The image's header is read only if the declared size is in doubt."""
    if len(record.boxes) > MAX_OBJECTS:
        yield DatasetError(record.image, f"has over {MAX_OBJECTS:,} objects", "Cut it into tiles", "over a limit")
        return
    if not all(x1 <= x2 and y1 <= y2 and math.isfinite(x1 + y1 + x2 + y2) for x1, y1, x2, y2 in record.boxes):
        record = record._replace(boxes=[_in_order(record.image, box) for box in record.boxes])
    height, width = (1, 1) if record.relative else record.size or (0, 0)
    if not record.relative and any(box[0] >= width or box[1] >= height for box in record.boxes):
        height, width = read_size(record.image, labelled_at=record.size)
    usable = [
        x1 < x2 and y1 < y2 and x1 < width and y1 < height and x2 > 0 and y2 > 0 for x1, y1, x2, y2 in record.boxes
    ]
    if all(usable):
        yield record
        return
    yield from (dropped(record.image, box) for box, good in zip(record.boxes, usable, strict=True) if not good)
    yield subset(record, usable)


def boxes_in_pixels(record: DetectionRecord, size: Size) -> Array:
    """[G, 4] in float64, on an image of this size, which may have been resized since it was labelled."""
    boxes = np.array(record.boxes, np.float64).reshape(-1, 4)
    if record.relative:
        return boxes * corner_scale(size)
    if not was_resized(record, size):
        return boxes
    assert record.size is not None
    (old_height, old_width), (height, width) = record.size, size
    rounding = max(old_height, old_width, height, width)
    if not math.isclose(old_height * width, old_width * height, rel_tol=0.01, abs_tol=rounding):
        cause = f"is {width}x{height}, and was labelled at {old_width}x{old_height}, which has another aspect ratio"
        remedy = "Restore the image that was labelled, or correct the size in its annotation"
        raise DatasetError(record.image, cause, remedy, "size mismatch")
    return boxes * corner_scale(size) / corner_scale(record.size)


def to_pixels(record: DetectionRecord, size: Size) -> Array:
    """What a record's x and y are multiplied by on an image of this size."""
    labelled_at = (1, 1) if record.relative else record.size if was_resized(record, size) else None
    return np.asarray(np.divide(size, labelled_at or size)[::-1])


def was_resized(record: DetectionRecord, size: Size) -> bool:
    """A declared size says nothing if its sides are only swapped, or if the boxes lie far outside it."""
    if not record.size or not len(record.boxes) or sorted(record.size) == sorted(size):
        return False
    height, width = record.size
    return all(x2 <= _OVERHANG * width and y2 <= _OVERHANG * height for _, _, x2, y2 in record.boxes)


def _in_order(image: str, box: Sequence[float]) -> tuple[float, ...]:
    """Some tools save a box from where the mouse was pressed to where it was released."""
    x1, y1, x2, y2 = box
    if not math.isfinite(x1 + y1 + x2 + y2):
        raise DatasetError(image, f"has the box {tuple(box)}, which is not finite", "Correct its annotation", "bad box")
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def subset(record: DetectionRecord, keep: Sequence[bool]) -> DetectionRecord:
    return record._replace(
        boxes=list(compress(record.boxes, keep)),
        labels=list(compress(record.labels or (), keep)),
        difficult=list(compress(record.difficult, keep)),
        areas=list(compress(record.areas, keep)),
        masks=tuple(compress(record.masks, keep)),
        keypoints=tuple(compress(record.keypoints, keep)),
        oriented_boxes=tuple(compress(record.oriented_boxes, keep)),
    )


def dropped(image: str, box: Sequence[float]) -> DatasetWarning:
    corners = ", ".join(f"{value:g}" for value in box)
    cause = f"dropped the box ({corners}), which is empty or outside the image"
    return DatasetWarning(image, cause, "Correct its annotation", "bad box")
