"""What kind of mistake each detection is, and which objects none of them accounts for."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from visionfeed.detection.average_precision import Found, Truth, _voc_overlaps, box_areas
from visionfeed.imaging.arrays import Array

_ON = 0.5  # the IoU from which a box is on an object
_NEAR = 0.1
_ROWS_AT_ONCE = 256  # of the overlaps, which for a crowded image would take gigabytes


class Outcome(IntEnum):
    """A detection is the first of these that fits it."""

    IGNORED = 0  # on a difficult object or in a crowd, of its class
    CORRECT = 1  # the best-scoring on an object of its class
    DUPLICATE = 2  # any other on it
    WRONG_CLASS = 3  # on an object of another class
    BADLY_PLACED = 4  # near an object of its class
    BACKGROUND = 5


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
    outcomes = np.full(len(order), Outcome.BACKGROUND, np.int8)
    objects = np.full(len(order), -1)
    for start in range(0, len(order) if len(truth.boxes) else 0, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        outcomes[part], objects[part] = _nearest(found.boxes[part], found.labels[part], truth)
    on_own_class = np.flatnonzero(outcomes == Outcome.DUPLICATE)
    _, firsts = np.unique(objects[on_own_class], return_index=True)
    outcomes[on_own_class[firsts]] = Outcome.CORRECT
    return Judged(found, truth, outcomes, objects)


def _nearest(boxes: Array, labels: Array, truth: Truth) -> tuple[Array, Array]:
    """Outcomes and objects, as if every box on an object of its class were a duplicate."""
    overlaps = np.nan_to_num(_voc_overlaps(boxes, truth.boxes))
    is_same = labels[:, None] == truth.labels
    same, other = overlaps * is_same, overlaps * ~is_same
    is_on = same.max(axis=1) >= _ON
    in_crowd = (_covered(boxes, truth.boxes[truth.difficult]) * is_same[:, truth.difficult] >= _ON).any(axis=1)
    rules = {
        Outcome.IGNORED: np.where(is_on, truth.difficult[same.argmax(axis=1)], in_crowd),
        Outcome.DUPLICATE: is_on,
        Outcome.WRONG_CLASS: other.max(axis=1) >= _ON,
        Outcome.BADLY_PLACED: same.max(axis=1) >= _NEAR,
    }
    outcomes = np.select(list(rules.values()), list(rules), Outcome.BACKGROUND)
    objects = np.where(outcomes == Outcome.WRONG_CLASS, other.argmax(axis=1), same.argmax(axis=1))
    return outcomes, np.where(np.isin(outcomes, [Outcome.IGNORED, Outcome.BACKGROUND]), -1, objects)


def _covered(boxes: Array, regions: Array) -> Array:
    """The fraction of each box that lies in each region."""
    sides = np.minimum(boxes[:, None, 2:], regions[:, 2:]) - np.maximum(boxes[:, None, :2], regions[:, :2])
    return np.asarray(sides.clip(0).prod(axis=-1) / box_areas(boxes).clip(1e-9)[:, None])
