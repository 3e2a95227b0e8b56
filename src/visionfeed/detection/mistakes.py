"""What kind of mistake each detection is, and which objects none of them accounts for."""

from typing import NamedTuple

import numpy as np

from visionfeed.detection.average_precision import (
    LEAST_IOU,
    ROWS_AT_ONCE,
    Found,
    Outcome,
    Truth,
    voc_outcomes,
    voc_overlaps,
)
from visionfeed.formats.overlaps import box_areas, shared_box_areas
from visionfeed.imaging.arrays import Array

_NEAR = 0.1  # the IoU from which a box is near an object


class Judged(NamedTuple):
    """One image. No outcome depends on a detection with a lower score, so they hold at any threshold."""

    found: Found  # by falling score
    truth: Truth
    outcomes: Array
    objects: Array  # for each detection, the object that it is on or near; or -1

    def above(self, threshold: float) -> "Judged":
        kept = self.found.scores >= threshold
        found = Found(self.found.boxes[kept], self.found.labels[kept], self.found.scores[kept])
        return Judged(found, self.truth, self.outcomes[kept], self.objects[kept])

    def detected(self) -> Array:
        """For each object, whether it has a correct detection."""
        return np.isin(np.arange(len(self.truth.boxes)), self.objects[self.outcomes == Outcome.CORRECT])

    def missed(self) -> Array:
        """One whose box has the wrong class or place is not missed as well, so that a mistake counts once."""
        return ~np.isin(np.arange(len(self.truth.boxes)), self.objects) & ~self.truth.difficult


def judged(found: Found, truth: Truth) -> Judged:
    order = (-found.scores).argsort(kind="stable")
    found = Found(found.boxes[order], found.labels[order], found.scores[order])
    outcomes, objects = voc_outcomes(found, truth, voc_overlaps)
    unmatched = np.flatnonzero(objects < 0) if len(truth.boxes) else order[:0]
    for start in range(0, len(unmatched), ROWS_AT_ONCE):
        part = unmatched[start : start + ROWS_AT_ONCE]
        outcomes[part], objects[part] = _kinds_of_misses(found.boxes[part], found.labels[part], truth)
    return Judged(found, truth, outcomes, np.where(outcomes == Outcome.IGNORED, -1, objects))


def _kinds_of_misses(boxes: Array, labels: Array, truth: Truth) -> tuple[Array, Array]:
    """The outcomes and objects of boxes that are on no object of their class."""
    overlaps = voc_overlaps(boxes, truth.boxes)
    is_same = labels[:, None] == truth.labels
    same, other = overlaps * is_same, overlaps * ~is_same
    covered = shared_box_areas(boxes, truth.boxes) / box_areas(boxes).clip(1e-9)[:, None]
    rules = {
        Outcome.IGNORED: (is_same & truth.difficult & (covered >= LEAST_IOU)).any(axis=1),
        Outcome.WRONG_CLASS: other.max(axis=1) >= LEAST_IOU,
        Outcome.BADLY_PLACED: same.max(axis=1) >= _NEAR,
    }
    outcomes = np.select(list(rules.values()), list(rules), Outcome.BACKGROUND)
    objects = np.where(outcomes == Outcome.WRONG_CLASS, other.argmax(axis=1), same.argmax(axis=1))
    return outcomes, np.where(outcomes == Outcome.BACKGROUND, -1, objects)
