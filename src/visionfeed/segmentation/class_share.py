"""Whether one class fills too much of a crop."""

import numpy as np

from visionfeed.imaging.arrays import IGNORE, Array

_GLANCE_STEP = 16


def is_dominated(mask: Array, share: float) -> bool:
    """Whether one class has at least this share of the labelled pixels, or there are none.

    A histogram takes as long as counting 15 classes, and counting the one or two likeliest nearly always decides.
    """
    labelled = np.count_nonzero(mask != IGNORE)
    if labelled == 0:
        return True
    uncounted = labelled
    for label in _likeliest_first(mask):
        count = np.count_nonzero(mask == label)
        if count / labelled >= share:
            return True
        uncounted -= count
        if uncounted / labelled < share:
            break
    return False


def _likeliest_first(mask: Array) -> list[int]:
    """All labels, by their counts on a coarse grid."""
    glance = mask[::_GLANCE_STEP, ::_GLANCE_STEP]
    counts = np.bincount(glance.ravel(), minlength=IGNORE)[:IGNORE]
    labels: list[int] = np.argsort(-counts, kind="stable").tolist()
    return labels
