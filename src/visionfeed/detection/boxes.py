"""Making annotated boxes usable: clipped where that is all they need, dropped otherwise."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats.text import MAX_OBJECTS
from visionfeed.imaging.decode import read_size


def vet_boxes(record: DetectionRecord) -> Iterator[DetectionRecord | Problem]:
    """The record without its impossible boxes. The image's header is read only if the declared size is in doubt."""
    if len(record.boxes) > MAX_OBJECTS:
        yield DatasetError(record.image, f"has over {MAX_OBJECTS:,} objects", "Cut it into tiles", "over a limit")
        return
    if len(record.labels or ()) != len(record.boxes) or len(record.difficult) not in (0, len(record.boxes)):
        raise DatasetError(record.image, "has not as many labels or flags as boxes", "List one for each box")
    height, width = (1, 1) if record.relative else record.size or (0, 0)
    if not record.relative and any(box[0] >= width or box[1] >= height for box in record.boxes):
        height, width = read_size(record.image, labelled_at=record.size)
    usable = [
        x1 < x2 and y1 < y2 and x1 < width and y1 < height and x2 > 0 and y2 > 0 and math.isfinite(x1 + y1 + x2 + y2)
        for x1, y1, x2, y2 in record.boxes
    ]
    if all(usable):
        yield record
        return
    yield from (dropped(record.image, box) for box, good in zip(record.boxes, usable, strict=True) if not good)
    yield subset(record, usable)


def subset(record: DetectionRecord, keep: Sequence[bool]) -> DetectionRecord:
    return record._replace(
        boxes=list(compress(record.boxes, keep)),
        labels=list(compress(record.labels or (), keep)),
        difficult=list(compress(record.difficult, keep)),
        areas=list(compress(record.areas, keep)),
    )


def dropped(image: str, box: Sequence[float]) -> DatasetWarning:
    corners = ", ".join(f"{value:g}" for value in box)
    cause = f"dropped the box ({corners}), which is empty, inverted, not finite or outside the image"
    return DatasetWarning(image, cause, "Correct its annotation", "bad box")
