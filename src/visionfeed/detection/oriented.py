"""The overlap of oriented boxes. Their four corners may go either way round, and need not form a rectangle."""

import numpy as np

from visionfeed.imaging.arrays import Array

_PAIRS_AT_ONCE = 16384


def oriented_iou(ones: Array, others: Array) -> Array:
    """The IoU [N, M] of corners [N, 4, 2] and [M, 4, 2]. Only pairs whose upright boxes meet take any time."""
    ones, others = np.asarray(ones, np.float64), np.asarray(others, np.float64)
    meet = (ones.min(axis=1)[:, None] < others.max(axis=1)) & (ones.max(axis=1)[:, None] > others.min(axis=1))
    pairs = np.argwhere(meet.all(axis=-1))
    ious = np.zeros((len(ones), len(others)))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        rows, columns = pairs[start : start + _PAIRS_AT_ONCE].T
        shared = shared_areas(ones[rows], others[columns])
        united = oriented_areas(ones[rows]) + oriented_areas(others[columns]) - shared
        ious[rows, columns] = (shared / np.maximum(united, 1e-9)).clip(0, 1)
    return ious


def oriented_areas(corners: Array) -> Array:
    """[N] of [N, 4, 2]: half the cross product of the diagonals."""
    first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    return np.asarray(np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2)


def shared_areas(ones: Array, others: Array) -> Array:
    """[N]: of each pair of two arrays [N, 4, 2].

    A polygon is the sum of the strips below its edges, with the sign of each edge's direction. Two strips share what
    is below the lower edge, and min(a, b) = (a + b - |a - b|) / 2, where a + b cancels over a closed outline. So
    only the areas between edges remain, and touching or parallel edges are no special case.
    """
    starts = ones[:, :, None], others[:, None]  # these broadcast to [N, 4, 4, 2], for all pairs of edges
    steps = np.roll(starts[0], -1, axis=1) - starts[0], np.roll(starts[1], -1, axis=2) - starts[1]
    left = np.maximum(*(start[..., 0] + step[..., 0].clip(max=0) for start, step in zip(starts, steps, strict=True)))
    right = np.minimum(*(start[..., 0] + step[..., 0].clip(min=0) for start, step in zip(starts, steps, strict=True)))
    at_left, at_right = (_y_at(x, starts[0], steps[0]) - _y_at(x, starts[1], steps[1]) for x in (left, right))
    gaps = np.abs(at_left) + np.abs(at_right)
    if_crossing = (at_left**2 + at_right**2) / np.maximum(gaps, 1e-300)
    between = np.where(at_left * at_right < 0, if_crossing, gaps) / 2 * (right - left).clip(min=0)
    signs = np.sign(steps[0][..., 0]) * np.sign(steps[1][..., 0])
    return np.asarray(np.abs((signs * between).sum(axis=(1, 2))) / 2)


def _y_at(x: Array, start: Array, step: Array) -> Array:
    along = (x - start[..., 0]) / np.where(step[..., 0] == 0, 1, step[..., 0])
    return np.asarray(start[..., 1] + along.clip(0, 1) * step[..., 1])
