"""Boxes as corners [G, 4]: x1, y1, x2, y2."""

import numpy as np

from visionfeed.imaging.arrays import Array, Size

_LEAST_SIDE = 0.01  # pixels; the logarithm of a thinner box is not finite in float32


def corner_scale(size: Size) -> tuple[int, int, int, int]:
    """The factors that turn corners in fractions of an image into corners in its pixels."""
    height, width = size
    return width, height, width, height


def clip_boxes(boxes: Array, size: Size) -> tuple[Array, Array]:
    """The boxes clipped to an image, and which of them still have an area."""
    clipped = np.minimum(np.maximum(boxes, 0), corner_scale(size))
    return clipped, have_area(clipped)


def have_area(boxes: Array) -> Array:
    is_long = boxes[:, 2:] - boxes[:, :2] >= _LEAST_SIDE
    return np.asarray(is_long[:, 0] & is_long[:, 1])


def resize_boxes(boxes: Array, old_size: Size, new_size: Size) -> Array:
    """The boxes of an image that was resized."""
    if old_size == new_size:
        return boxes
    return np.asarray(boxes * np.divide(corner_scale(new_size), corner_scale(old_size)))


def flip_boxes(boxes: Array, width: float) -> Array:
    """The boxes of an image that was flipped from left to right."""
    flipped = boxes.copy()
    flipped[:, 0] = width - boxes[:, 2]
    flipped[:, 2] = width - boxes[:, 0]
    return flipped
