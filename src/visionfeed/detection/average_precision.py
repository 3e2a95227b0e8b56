"""Mean average precision, as VOC and COCO define it."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from visionfeed.detection.coco_summary import summary
from visionfeed.formats.overlaps import box_ious
from visionfeed.imaging.arrays import Array

# In the order of pycocotools' summary.
COCO_NAMES = (
    *("coco_map", "coco_map50", "coco_map75", "coco_map_small", "coco_map_medium", "coco_map_large"),
    *("coco_mar1", "coco_mar10", "coco_mar100", "coco_mar_small", "coco_mar_medium", "coco_mar_large"),
)
_COCO_CAP = 100  # detections of one class in an image
ROWS_AT_ONCE = 256  # of the overlaps, which for a crowded image would take gigabytes
LEAST_IOU = 0.5  # from which a box is on an object


class Found(NamedTuple):
    """One image's detections."""

    boxes: Array  # corners [N, 4]
    labels: Array
    scores: Array


class Truth(NamedTuple):
    """One image's objects."""

    boxes: Array  # corners [G, 4]
    labels: Array
    difficult: Array  # VOC's difficult objects and COCO's crowds
    areas: Array  # by which COCO calls an object small, medium or large


class Outcome(IntEnum):
    """A detection is the first of these that fits it. Only the report tells the last three apart."""

    IGNORED = 0  # on a difficult object or in a crowd, of its class
    CORRECT = 1  # the best-scoring on an object of its class
    DUPLICATE = 2  # any other on it
    WRONG_CLASS = 3  # on an object of another class
    BADLY_PLACED = 4  # near an object of its class
    BACKGROUND = 5


ScoredImage = tuple[Found, Truth]
Overlap = Callable[[Array, Array], Array]  # the IoU [N, G] of found and true boxes


def voc_figures(images: Sequence[ScoredImage], classes: Sequence[str]) -> dict[str, float]:
    """At IoU 0.5: all-point, 11-point and by class. Classes without a true box are left out."""
    by_label = class_precisions(images, voc_overlaps)
    if not by_label:
        return {}
    all_point, eleven_point = (float(np.mean(values)) for values in zip(*by_label.values(), strict=True))
    by_class = {f"ap/{classes[label]}": precision for label, (precision, _) in by_label.items()}
    return {"voc_map": all_point, "voc_map11": eleven_point} | by_class


def class_precisions(images: Sequence[ScoredImage], overlap: Overlap) -> dict[int, tuple[float, float]]:
    """The all-point and the 11-point average precision of each label that has a true box."""
    true_labels = np.concatenate([truth.labels[~truth.difficult] for _, truth in images])
    labels = np.concatenate([found.labels for found, _ in images])
    scores = np.concatenate([found.scores for found, _ in images])
    outcomes = np.concatenate([voc_outcomes(found, truth, overlap)[0] for found, truth in images])

    best_first = (-scores).argsort(kind="stable")
    counted = best_first[outcomes[best_first] != Outcome.IGNORED]
    precisions = {}
    for label, total in zip(*np.unique(true_labels, return_counts=True), strict=True):
        hits = outcomes[counted[labels[counted] == label]] == Outcome.CORRECT
        precisions[int(label)] = _voc_precisions(hits, int(total))
    return precisions


def voc_outcomes(found: Found, truth: Truth, overlap: Overlap) -> tuple[Array, Array]:
    """Each detection's outcome, and the object of its class that it is on, or -1."""
    outcomes = np.full(len(found.boxes), Outcome.BACKGROUND, np.int8)
    objects = np.full(len(found.boxes), -1)
    if not len(truth.boxes):
        return outcomes, objects
    for start in range(0, len(objects), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        overlaps = overlap(found.boxes[part], truth.boxes) * (found.labels[part, None] == truth.labels)
        objects[part] = np.where(overlaps.max(axis=1) >= LEAST_IOU, overlaps.argmax(axis=1), -1)
    best_first = (-found.scores).argsort(kind="stable")
    matched = best_first[objects[best_first] >= 0]
    _, firsts = np.unique(objects[matched], return_index=True)
    outcomes[matched] = Outcome.DUPLICATE
    outcomes[matched[firsts]] = Outcome.CORRECT
    outcomes[matched[truth.difficult[objects[matched]]]] = Outcome.IGNORED
    return outcomes, objects


def voc_overlaps(found: Array, true: Array) -> Array:
    """IoU [N, G]. The development kit counts both corners as inside, so each side is a pixel longer."""
    longer = np.array([0, 0, 1, 1])
    return box_ious(found + longer, true + longer)


def _voc_precisions(hits: Array, total: int) -> tuple[float, float]:
    """One class's all-point and 11-point average precision, from its detections by falling score."""
    counts = hits.cumsum()
    precision = counts / np.arange(1, len(hits) + 1)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    at_tenths = [best_from_here[10 * counts >= tenth * total].max(initial=0) for tenth in range(11)]
    return float(best_from_here[hits].sum() / total), float(np.mean(at_tenths))


def coco_figures(images: Sequence[ScoredImage], num_classes: int) -> dict[str, float]:
    """The 12 figures of pycocotools, which takes equal scores in the order of the images."""
    objects = []
    detections = []
    for image, (found, truth) in enumerate(images):
        objects.append(_rows(image, truth.boxes, truth.areas, truth.difficult, truth.labels))
        detections.append(_rows(image, found.boxes, found.scores, found.labels))
    cap = detection_cap(images)
    figures = summary(np.concatenate(objects), np.concatenate(detections), len(images), num_classes, cap)
    return {name: value for name, value in zip(COCO_NAMES, figures, strict=True) if value >= 0}


def detection_cap(images: Sequence[ScoredImage], usual: int = _COCO_CAP) -> int:
    """If an image has more objects of one class than COCO's cap, the cap is lifted and every detection counts."""
    is_crowded = any(np.bincount(truth.labels).max(initial=0) > usual for _, truth in images)
    return max(usual, *(len(found.scores) for found, _ in images)) if is_crowded else usual


def _rows(image: int, boxes: Array, *columns: Array) -> Array:
    return np.column_stack([np.full(len(boxes), image), boxes[:, :2], boxes[:, 2:] - boxes[:, :2], *columns])
