"""DFN's edge labels."""

import cv2
import numpy as np

from visionfeed.imaging.arrays import IGNORE, Array

_CANNY_REACH = 4  # 3 for the 7x7 Sobel filter, 1 for non-maximum suppression


def margin(width: int) -> int:
    """How far around a crop the mask must be known for its edges to equal those of the whole mask."""
    return _CANNY_REACH + width // 2


def find_edges(mask: Array, width: int, ignore_aware: bool) -> Array:
    """1 on Canny edges widened to `width`, else 0. As published, ignored regions count as class 0.

    With `ignore_aware`, an edge with no border between two classes within reach is 255.
    """
    known = cv2.threshold(mask, IGNORE - 1, 0, cv2.THRESH_TOZERO_INV)[1]
    edge: Array = cv2.dilate(cv2.Canny(known, 5, 5, apertureSize=7), _square(width))
    edge &= 1
    if ignore_aware:
        border = np.zeros(mask.shape, bool)
        for labels, marks in ((mask, border), (mask.T, border.T)):
            differs = (labels[1:] != labels[:-1]) & (labels[1:] != IGNORE) & (labels[:-1] != IGNORE)
            marks[1:] |= differs
            marks[:-1] |= differs
        near = cv2.dilate(border.view(np.uint8), _square(2 * margin(width) - 1))
        edge[edge > near] = IGNORE
    return edge


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)
