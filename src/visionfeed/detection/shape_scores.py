"""Scoring masks and keypoints as COCO does, and oriented boxes as DOTA does."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from visionfeed.detection.average_precision import COCO_NAMES, Found, Truth, class_precisions, detection_cap
from visionfeed.detection.coco_summary import shape_summary
from visionfeed.detection.oriented import oriented_iou
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.shapes import corners_in_pixels, keypoints_in_pixels, mask_runs
from visionfeed.formats.keypoints import numbered
from visionfeed.formats.regions import column_runs, packed_runs
from visionfeed.formats.shapes import corners
from visionfeed.imaging.arrays import Array, Size

# How far people's labels of each of COCO's points scatter, as a share of the object's size.
_PAIRED_SIGMAS = {
    "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062, "hip": 0.107, "knee": 0.087,
    "ankle": 0.089,
}  # fmt: skip
_SIGMAS = {"nose": 0.026} | {
    f"{side}_{part}": sigma for part, sigma in _PAIRED_SIGMAS.items() for side in ("left", "right")
}
_USUAL_SIGMA = 0.067  # their mean
_FILLED_SHARE = 0.53  # of its box that a person covers in COCO, for objects whose area is not annotated
_KEYPOINT_NAMES = "map", "map50", "map75", "map_medium", "map_large", "mar", "mar50", "mar75", "mar_medium", "mar_large"
_KEYPOINT_CAP = 20

Entry = dict[str, Any]  # of a COCO file


class ShapedImage(NamedTuple):
    """One image's detections with their shapes, and its objects."""

    size: Size
    found: Found
    shapes: Sequence[Any]  # one for each detection, or None: a packed RLE, points [K, 2] or corners [4, 2]
    record: DetectionRecord  # with a row for each of the truth's
    truth: Truth
    has_areas: bool  # whether the truth's are annotated, and not those of its boxes


def mask_figures(images: Sequence[ShapedImage], num_classes: int) -> dict[str, float]:
    """An object without a mask is a crowd that fills its box, so what is found there counts neither way."""
    objects, detections = [], []
    for number, image in enumerate(images):
        drawn = mask_runs(image.record, image.size)
        for entry, box, runs in zip(_objects(number, image), image.truth.boxes, drawn, strict=True):
            if runs is None:
                entry["iscrowd"] = 1
                runs = column_runs([_polygon_of(box, image.size)], image.size)
            if not image.has_areas:
                entry["area"] = float(runs[1::2].sum())
            objects.append(entry | {"segmentation": _rle(packed_runs(runs, image.size), image.size)})
        detections += [entry | {"segmentation": _rle(runs, image.size)} for entry, runs in _detections(number, image)]
    caps = [1, 10, detection_cap([(image.found, image.truth) for image in images])]
    figures = shape_summary("segm", objects, detections, [image.size for image in images], num_classes, caps)
    return _named([name.replace("coco", "coco_mask") for name in COCO_NAMES], figures)


def keypoint_figures(images: Sequence[ShapedImage], num_classes: int, sigmas: Sequence[float]) -> dict[str, float]:
    """An object without a labelled point counts neither way."""
    objects, detections = [], []
    for number, image in enumerate(images):
        keypoints = keypoints_in_pixels(image.record, image.size, len(sigmas))
        for entry, points in zip(_objects(number, image), keypoints, strict=True):
            entry["area"] *= 1 if image.has_areas else _FILLED_SHARE
            labelled = int(np.count_nonzero(points[:, 2]))
            objects.append(entry | {"keypoints": points.ravel().tolist(), "num_keypoints": labelled})
        for entry, points in _detections(number, image):
            detections.append(entry | {"keypoints": np.insert(points, 2, 1, axis=1).ravel().tolist()})
    caps = [detection_cap([(image.found, image.truth) for image in images], _KEYPOINT_CAP)]
    sizes = [image.size for image in images]
    figures = shape_summary("keypoints", objects, detections, sizes, num_classes, caps, sigmas)
    return _named([f"coco_keypoint_{name}" for name in _KEYPOINT_NAMES], figures)


def default_sigmas(names: Sequence[str]) -> list[float]:
    """COCO's for its own points, which YOLO's copies of COCO only number."""
    if tuple(names) == numbered(len(_SIGMAS)):
        return list(_SIGMAS.values())
    return [_SIGMAS.get(name, _USUAL_SIGMA) for name in names]


def oriented_figures(images: Sequence[ShapedImage], classes: Sequence[str]) -> dict[str, float]:
    """As DOTA's development kit: VOC 2007's 11 points, with a hit above an IoU of 0.5."""
    scored = []
    for image in images:
        kept = [place for place, shape in enumerate(image.shapes) if shape is not None]
        found_corners = np.array([image.shapes[place] for place in kept]).reshape(-1, 4, 2)
        found = Found(found_corners, image.found.labels[kept], image.found.scores[kept])
        scored.append((found, image.truth._replace(boxes=corners_in_pixels(image.record, image.size))))
    by_label = class_precisions(scored, _overlaps_above_half)
    if not by_label:
        return {}
    all_point, eleven_point = np.mean(list(by_label.values()), axis=0).tolist()
    by_class = {f"oriented_ap/{classes[label]}": at_tenths for label, (_, at_tenths) in by_label.items()}
    return {"oriented_map": eleven_point, "oriented_map_all_points": all_point} | by_class


def _overlaps_above_half(found: Array, true: Array) -> Array:
    ious = oriented_iou(found, true)
    return np.where(ious > 0.5, ious, 0)


def _objects(number: int, image: ShapedImage) -> Iterator[Entry]:
    truth = image.truth
    columns = truth.boxes.tolist(), truth.labels.tolist(), truth.difficult.tolist(), truth.areas.tolist()
    for (x1, y1, x2, y2), label, is_crowd, area in zip(*columns, strict=True):
        bbox = [x1, y1, x2 - x1, y2 - y1]
        yield {"image_id": number, "category_id": label, "bbox": bbox, "area": area, "iscrowd": int(is_crowd)}


def _detections(number: int, image: ShapedImage) -> Iterator[tuple[Entry, Any]]:
    """Without their boxes, from which COCO would take their sizes."""
    for label, score, shape in zip(image.found.labels.tolist(), image.found.scores.tolist(), image.shapes, strict=True):
        if shape is not None:
            yield {"image_id": number, "category_id": label, "score": score}, shape


def _polygon_of(box: Array, size: Size) -> list[float]:
    return corners(tuple(box.clip(0, size[::-1] * 2)))


def _rle(counts: str, size: Size) -> Entry:
    return {"size": list(size), "counts": counts}


def _named(names: Sequence[str], figures: Sequence[float]) -> dict[str, float]:
    return {name: value for name, value in zip(names, figures, strict=True) if value >= 0}
