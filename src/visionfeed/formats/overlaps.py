"""How much upright boxes overlap. They are corners: x1, y1, x2, y2."""

import numpy as np

from visionfeed.imaging.arrays import Array


def box_areas(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def shared_box_areas(ones: Array, others: Array) -> Array:
    """[N, M], of boxes [N, 4] and [M, 4]."""
    sides = np.minimum(ones[:, None, 2:], others[:, 2:]) - np.maximum(ones[:, None, :2], others[:, :2])
    return np.asarray(sides.clip(0).prod(axis=-1))


def box_ious(ones: Array, others: Array) -> Array:
    """[N, M]. It is 0 for a box without an area."""
    shared = shared_box_areas(ones, others)
    return np.asarray(shared / np.maximum(box_areas(ones)[:, None] + box_areas(others) - shared, 1e-9))
