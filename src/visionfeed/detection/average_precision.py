"""Mean average precision, as VOC and COCO define it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from visionfeed.detection.coco_summary import summary
from visionfeed.imaging.arrays import Array

# In the order of pycocotools' summary.
COCO_NAMES = (
    *("coco_map", "coco_map50", "coco_map75", "coco_map_small", "coco_map_medium", "coco_map_large"),
    *("coco_mar1", "coco_mar10", "coco_mar100", "coco_mar_small", "coco_mar_medium", "coco_mar_large"),
)
_COCO_CAP = 100  # detections of one class in an image
_ROWS_AT_ONCE = 256  # of the overlaps, which for a crowded image would take gigabytes
_MISS, _HIT, _IGNORED = range(3)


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


ScoredImage = tuple[Found, Truth]
Overlap = Callable[[Array, Array], Array]  # the IoU [N, G] of found and true boxes


def voc_figures(images: Sequence[ScoredImage], classes: Sequence[str]) -> dict[str, float]:
    """At IoU 0.5: all-point, 11-point and by class. Classes without a true box are left out."""
    by_label = class_precisions(images, _voc_overlaps)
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
    outcomes = np.concatenate([_voc_outcomes(found, truth, overlap) for found, truth in images])

    best_first = (-scores).argsort(kind="stable")
    counted = best_first[outcomes[best_first] != _IGNORED]
    precisions = {}
    for label, total in zip(*np.unique(true_labels, return_counts=True), strict=True):
        hits = outcomes[counted[labels[counted] == label]] == _HIT
        precisions[int(label)] = _voc_precisions(hits, int(total))
    return precisions


def _voc_outcomes(found: Found, truth: Truth, overlap: Overlap) -> Array:
    """A detection hits if it is the best-scoring one on a true box. On a difficult box it is ignored."""
    outcomes = np.full(len(found.boxes), _MISS)
    if not len(truth.boxes):
        return outcomes
    best_first = (-found.scores).argsort(kind="stable")
    nearest = np.empty_like(best_first)
    for start in range(0, len(best_first), _ROWS_AT_ONCE):
        part = best_first[start : start + _ROWS_AT_ONCE]
        overlaps = overlap(found.boxes[part], truth.boxes) * (found.labels[part, None] == truth.labels)
        nearest[part] = np.where(overlaps.max(axis=1) >= 0.5, overlaps.argmax(axis=1), -1)
    matched = best_first[nearest[best_first] >= 0]
    _, firsts = np.unique(nearest[matched], return_index=True)
    outcomes[matched[firsts]] = _HIT
    outcomes[matched[truth.difficult[nearest[matched]]]] = _IGNORED
    return outcomes


def _voc_overlaps(found: Array, true: Array) -> Array:
    """IoU [N, G]. The development kit counts both corners as inside, so each side is a pixel longer."""
    found = found[:, None]
    sides = np.minimum(found[..., 2:], true[:, 2:]) - np.maximum(found[..., :2], true[:, :2]) + 1
    shared = sides.clip(0).prod(axis=-1)
    found_areas = (found[..., 2:] - found[..., :2] + 1).prod(axis=-1)
    true_areas = (true[:, 2:] - true[:, :2] + 1).prod(axis=-1)
    return np.asarray(shared / (found_areas + true_areas - shared))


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


def box_areas(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _rows(image: int, boxes: Array, *columns: Array) -> Array:
    return np.column_stack([np.full(len(boxes), image), boxes[:, :2], boxes[:, 2:] - boxes[:, :2], *columns])
