"""What a crop leaves of an oriented box."""

import cv2
import numpy as np

from visionfeed.imaging.affine import Box
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.placement import Placement

_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def part_in_view(corners: Array, placement: Placement) -> Array:
    """An oriented box [4, 2] in the placement's output, shrunk along its own sides to what can be seen of it.

    If nothing can, it is a point outside the image, whose upright box is empty.
    """
    matrix, (height, width) = placement.matrix, placement.size
    seen = _inside(matrix.points(_inside(corners, placement.shown)), (0, 0, width, height))
    if not len(seen):
        return np.full((4, 2), -1.0)
    whole = matrix.points(corners).astype(np.float32)
    if not cv2.isContourConvex(whole):  # it has no sides to shrink along
        return whole
    along_sides = cv2.perspectiveTransform(seen[None], cv2.getPerspectiveTransform(whole, _UNIT_SQUARE))
    low, high = along_sides.min(axis=1), along_sides.max(axis=1)
    part = low + _UNIT_SQUARE * (high - low)
    return np.asarray(cv2.perspectiveTransform(part[None], cv2.getPerspectiveTransform(_UNIT_SQUARE, whole))[0])


def _inside(polygon: Array, box: Box) -> Array:
    """By Sutherland and Hodgman. OpenCV's intersection goes wrong where two edges lie on one line."""
    points = polygon.tolist()
    for axis, sign, line in zip((0, 1, 0, 1), (1, 1, -1, -1), box, strict=True):
        kept = []
        for start, end in zip(points, points[1:] + points[:1], strict=True):
            start_depth, end_depth = sign * (start[axis] - line), sign * (end[axis] - line)
            if start_depth > 0:
                kept.append(start)
            if (start_depth > 0) != (end_depth > 0):
                fraction = start_depth / (start_depth - end_depth)
                kept.append([a + fraction * (b - a) for a, b in zip(start, end, strict=True)])
        points = kept
    return np.array(points, float).reshape(-1, 2)
