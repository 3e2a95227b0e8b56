"""Whether one class fills too much of a crop."""

from collections.abc import Iterator
from itertools import chain

import cv2
import numpy as np

from visionfeed.imaging.arrays import IGNORE, Array, Size
from visionfeed.imaging.geometry import Window, nearest_sources

_GLANCE_STEP = 16


class ResizedMask:
    """A mask as it would be at another size. Its crops are counted without being made."""

    def __init__(self, mask: Array, size: Size) -> None:
        self._mask = mask
        self._rows = nearest_sources(mask.shape[0], size[0], "floor")
        self._columns = nearest_sources(mask.shape[1], size[1], "floor")

    def is_dominated(self, window: Window, share: float) -> bool:
        """Whether one class has at least this share of the window's labelled pixels, or there are none.

        A histogram takes as long as counting 15 classes, and counting the one or two likeliest nearly always decides.
        """
        rows = self._rows[window.slices[0]]
        columns = self._columns[window.slices[1]]
        labels = self._mask[rows, columns[0] : columns[-1] + 1]
        repeats = np.bincount(columns - columns[0])  # moving columns is slow, so they are weighted instead

        counts = (_count(labels == label, repeats) for label in _likeliest_first(labels))
        first = next(counts)
        if first / (len(rows) * len(columns)) >= share:  # even if all pixels are labelled
            return True
        labelled = _count(labels != IGNORE, repeats)
        if labelled == 0:
            return True
        uncounted = labelled
        for count in chain([first], counts):
            if count / labelled >= share:
                return True
            uncounted -= count
            if uncounted / labelled < share:
                break
        return False


def _count(flags: Array, column_repeats: Array) -> int:
    by_column = cv2.reduce(flags.view(np.uint8), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    return int(by_column.ravel() @ column_repeats)


def _likeliest_first(mask: Array) -> Iterator[int]:
    """All labels, by their counts on a coarse grid."""
    glance = mask[::_GLANCE_STEP, ::_GLANCE_STEP]
    counts = np.bincount(glance.ravel(), minlength=IGNORE)[:IGNORE]
    for _ in range(IGNORE):
        label = int(counts.argmax())
        yield label
        counts[label] = -1
