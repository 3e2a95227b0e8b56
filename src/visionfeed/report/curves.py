"""Precision against recall, over all score thresholds."""

from typing import NamedTuple

import numpy as np

from visionfeed.imaging.arrays import Array

_POINTS = 100  # along recall, and as many along the scores


class Point(NamedTuple):
    """The result of keeping the predictions that score `threshold` or more."""

    threshold: float
    precision: float
    recall: float
    f1: float


class Curve(NamedTuple):
    best: Point  # by F1. Of equals, the one that keeps the most.
    points: list[Point]  # by falling threshold


def curve_of(scores: Array, hits: Array, total: int) -> Curve | None:
    """From each prediction's score and whether it is right, where `total` are to be found. None if either is none."""
    if not len(scores) or not total:
        return None
    order = np.argsort(-scores)
    scores = scores[order]
    ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))  # no threshold can part equal scores
    thresholds = scores[ends]
    found = hits[order].cumsum()[ends]
    kept = ends + 1
    f1 = 2 * found / (kept + total)
    table = np.column_stack([thresholds, found / kept, found / total, f1])

    best = np.flatnonzero(f1 == f1.max())[-1]
    along_recall = np.searchsorted(found, np.linspace(0, found[-1], _POINTS))
    along_scores = np.searchsorted(-thresholds, np.linspace(-thresholds[0], -thresholds[-1], _POINTS))
    shown = np.unique([best, *along_recall, *along_scores])
    return Curve(Point(*table[best].tolist()), [Point(*row) for row in table[shown].tolist()])
