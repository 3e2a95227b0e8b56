"""A record's mask with the DataModule's labels, which differ from the source's if it changes the classes."""

import cv2
import numpy as np

from visionfeed.imaging.arrays import IGNORE, Array
from visionfeed.imaging.decode import read_size
from visionfeed.imaging.deep import ReadAs
from visionfeed.imaging.orientation import IgnoresExif
from visionfeed.segmentation.masks import read_mask, read_pair
from visionfeed.segmentation.outlines import draw
from visionfeed.segmentation.record import Outlines, SegmentationRecord


def read_relabelled(
    record: SegmentationRecord, num_classes: int, read_as: ReadAs | None, ignores_exif: IgnoresExif
) -> dict[str, Array]:
    """The `image`, and the `mask` if the record has one."""
    image, *mask = read_pair(record, len(record.new_labels) or num_classes, read_as, ignores_exif)
    return {"image": image, "mask": _relabelled(mask[0], record)} if mask else {"image": image}


def labels_in(record: SegmentationRecord, num_classes: int) -> list[int]:
    """The labels that a record's mask has, without decoding its image."""
    if record.mask is None:
        return []
    if isinstance(record.mask, Outlines):
        mask = draw(record.mask, record.mask.size or read_size(record.image), record.image)
    else:
        mask = read_mask(record.mask, record.values, len(record.new_labels) or num_classes)
    pixels_by_label = cv2.calcHist([_relabelled(mask, record)], [0], None, [IGNORE], [0, IGNORE])
    return list(np.flatnonzero(pixels_by_label).tolist())


def _relabelled(mask: Array, record: SegmentationRecord) -> Array:
    if not record.new_labels:
        return mask
    table = np.frombuffer(record.new_labels.ljust(256, bytes([IGNORE])), np.uint8)
    return cv2.LUT(mask, table)
