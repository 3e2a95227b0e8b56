"""VOC's `SegmentationObject`, which has the masks of the objects in an XML file."""

import numpy as np

from visionfeed.formats.annotated import Instance
from visionfeed.formats.numbered_masks import read_numbered
from visionfeed.formats.overlaps import box_ious

FOLDER = "SegmentationObject"

_LEAST_OVERLAP = 0.1  # of a box with that of its mask, which leaves out the object's border


def add_masks(objects: list[Instance], path: str) -> None:
    """By where they lie, since exports number them in any order, or give them colours."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    masks = list(read_numbered(path, name="")[1].values())
    boxes, of_masks = (np.reshape([it.box or () for it in side], (-1, 4)) for side in (objects, masks))
    overlaps = np.nan_to_num(box_ious(boxes, of_masks))
    for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
        if overlaps[row, column] >= _LEAST_OVERLAP:
            objects[row].shape = masks[column].shape
