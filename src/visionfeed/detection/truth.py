"""The objects that detections are scored against, in the pixels of the file."""

import numpy as np

from visionfeed.core.samples.objects import enclosing
from visionfeed.detection.average_precision import Truth
from visionfeed.detection.boxes import boxes_in_pixels, subset, was_resized
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.shapes import corners_in_pixels
from visionfeed.formats.overlaps import box_areas
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.boxes import clip_boxes


def usable_truth(dataset: DetectionSet, index: int, size: Size) -> Truth:
    """The objects as `dataset.read` gives them: clipped to the image, and without impossible boxes."""
    return usable_objects(dataset, index, size)[1]


def usable_objects(dataset: DetectionSet, index: int, size: Size) -> tuple[DetectionRecord, Truth]:
    """With the record of just those objects."""
    record = dataset.records[index]
    is_oriented = dataset.shapes.oriented
    annotated = enclosing(corners_in_pixels(record, size)) if is_oriented else boxes_in_pixels(record, size)
    boxes, usable = clip_boxes(annotated, size)
    if not all(usable):
        record, boxes = subset(record, usable.tolist()), boxes[usable]
    return record, _truth(dataset, record, boxes, box_areas(boxes))


def annotated_objects(dataset: DetectionSet, index: int, size: Size) -> tuple[DetectionRecord, Truth] | None:
    """The objects of a COCO file as pycocotools reads them, which clips and drops nothing. None for other formats."""
    record = dataset.unrepaired.get(index) or dataset.records[index]
    if not len(record.areas) or was_resized(record, size):  # then the file's numbers are not the image's
        return None
    return record, _truth(dataset, record, np.array(record.boxes, np.float64), np.array(record.areas, np.float64))


def _truth(dataset: DetectionSet, record: DetectionRecord, boxes: Array, areas: Array) -> Truth:
    labels = np.array([dataset._numbers.of(name, record.image) for name in record.labels or ()], np.int64)
    return Truth(boxes, labels, np.array(record.difficult or [False] * len(boxes), bool), areas)
