"""What `check` notices in shapes that can be read: that they do not lie where their objects do."""

from collections.abc import Iterator

import numpy as np

from visionfeed.detection.boxes import boxes_in_pixels
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.shapes import Outlines, keypoints_in_pixels, outlines_in_pixels
from visionfeed.errors import DatasetWarning
from visionfeed.imaging.arrays import Array, Size

_SLACK = 3  # pixels, besides half a box's side


def misplaced_shapes(record: DetectionRecord, size: Size) -> Iterator[DatasetWarning]:
    boxes = boxes_in_pixels(record, size)
    for number, points in _outer_points(outlines_in_pixels(record, size)):
        if _are_far(points, boxes[number]).any():
            yield _warning(record, "a mask that reaches far beyond its box", boxes[number], "bad mask")
    count = max((len(points) // 3 for points in record.keypoints if points), default=0)
    for box, points in zip(boxes, keypoints_in_pixels(record, size, count) if count else (), strict=False):
        are_far = _are_far(points[points[:, 2] > 0, :2], box)
        if 2 * are_far.sum() > len(are_far):
            yield _warning(record, "keypoints far from their box", box, "bad keypoints")


def _outer_points(outlines: Outlines) -> Iterator[tuple[int, Array]]:
    """Of each part of a mask, after its object's number."""
    start = 0
    for number, count in outlines.polygons:
        yield number, outlines.points[start : start + count]
        start += count
    for number, region in outlines.regions.items():
        rows, columns = region.window
        yield number, np.array([[columns.start, rows.start], [columns.stop, rows.stop]])


def _are_far(points: Array, box: Array) -> Array:
    margin = (box[2:] - box[:2]) / 2 + _SLACK
    return np.asarray(((points < box[:2] - margin) | (points > box[2:] + margin)).any(axis=1))


def _warning(record: DetectionRecord, what: str, box: Array, kind: str) -> DatasetWarning:
    corners = ", ".join(f"{value:.0f}" for value in box)
    remedy = "Correct its annotation: the two may be in different units, or of different objects"
    return DatasetWarning(record.image, f"has {what} ({corners})", remedy, kind)
