"""Mean average precision, as VOC and COCO define it."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from visionfeed.imaging.arrays import Array

# A box is one row: image, label, four corners, and a detection's score or whether a true box is difficult.
_IMAGE, _LABEL, _CORNERS, _SCORE, _DIFFICULT = 0, 1, slice(2, 6), 6, 6
_COCO_NAMES = "coco_map", "coco_map50", "coco_map75", "coco_map_small", "coco_map_medium", "coco_map_large"


class AveragePrecision(Metric):
    """VOC's mAP at IoU 0.5 (all-point, 11-point and by class) and COCO's. Classes without a true box are left out."""

    found: list[Tensor]
    true: list[Tensor]

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = classes
        self.add_state("found", [], "cat")
        self.add_state("true", [], "cat")

    def update(self, image: int, prediction: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> None:
        """Both have `boxes` in original pixels and `labels`; the prediction has `scores`, the target `iscrowd`."""
        for rows, boxes, last in ((self.found, prediction, "scores"), (self.true, target, "iscrowd")):
            columns = torch.full_like(boxes["labels"], image), boxes["labels"], boxes["boxes"], boxes[last]
            rows.append(torch.column_stack([column.float() for column in columns]))

    def compute(self) -> dict[str, float]:
        found, true = _by_image(self.found), _by_image(self.true)
        labels = np.unique(true[true[:, _DIFFICULT] == 0, _LABEL]).astype(int)
        if not len(labels):
            return {}
        aps = np.array([_voc_aps(found[found[:, _LABEL] == it], true[true[:, _LABEL] == it]) for it in labels])
        each = {f"ap/{self.classes[label]}": float(ap) for label, ap in zip(labels, aps[:, 0], strict=True)}
        means = {"voc_map": float(aps[:, 0].mean()), "voc_map11": float(aps[:, 1].mean())}
        return means | _coco_maps(found, true) | each


def _by_image(state: list[Tensor]) -> Array:
    """Equal scores are taken in order, so the order must not depend on the ranks."""
    rows = dim_zero_cat(state).cpu().double().numpy().reshape(-1, 7)
    return rows[rows[:, _IMAGE].argsort(kind="stable")]


def _voc_aps(found: Array, true: Array) -> tuple[float, float]:
    """One class's all-point and 11-point average precision."""
    hits, total = _voc_hits(found, true), (true[:, _DIFFICULT] == 0).sum()
    counts = hits.cumsum()
    precision = np.maximum.accumulate((counts / np.arange(1, len(hits) + 1))[::-1])[::-1]
    at_tenths = [precision[10 * counts >= tenth * total].max(initial=0) for tenth in range(11)]
    return float(precision[hits].sum() / total), float(np.mean(at_tenths))


def _voc_hits(found: Array, true: Array) -> Array:
    """Whether each detection is the first on a true box, by falling score. Those on difficult boxes are dropped."""
    found = found[(-found[:, _SCORE]).argsort(kind="stable")]
    starts, stops = (true[:, _IMAGE].searchsorted(found[:, _IMAGE], side) for side in ("left", "right"))
    hits, taken = [], set()
    for box, start, stop in zip(found[:, _CORNERS], starts, stops, strict=True):
        overlaps = _voc_overlaps(box, true[start:stop, _CORNERS]) if stop > start else np.zeros(1)
        best = start + overlaps.argmax()
        if not overlaps.max() >= 0.5:
            hits.append(False)
        elif not true[best, _DIFFICULT]:
            hits.append(best not in taken)
            taken.add(best)
    return np.array(hits, bool)


def _voc_overlaps(box: Array, boxes: Array) -> Array:
    """The development kit counts both corners as inside, so each side is a pixel longer."""
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]) + 1).clip(0).prod(axis=1)
    areas = (box[2:] - box[:2] + 1).prod() + (boxes[:, 2:] - boxes[:, :2] + 1).prod(axis=1)
    return np.asarray(shared / (areas - shared))


def _coco_maps(found: Array, true: Array) -> dict[str, float]:
    both = np.vstack([found, true])
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(true, "iscrowd", both), _coco(found, "score", both), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    # pycocotools gives -1 where no true box has the size in question.
    return {name: float(value) for name, value in zip(_COCO_NAMES, evaluation.stats, strict=False) if value >= 0}


def _coco(rows: Array, last_column: str, all_rows: Array) -> Any:
    annotations = [
        {"id": number, "image_id": int(image), "category_id": int(label), last_column: last}
        | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
        for number, (image, label, x1, y1, x2, y2, last) in enumerate(rows.tolist(), 1)
    ]
    images, categories = ([{"id": int(it)} for it in np.unique(all_rows[:, column])] for column in (_IMAGE, _LABEL))
    coco = COCO()
    coco.dataset = {"images": images, "categories": categories, "annotations": annotations}
    coco.createIndex()
    return coco
