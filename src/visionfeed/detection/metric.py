"""Collecting detections from all ranks, and scoring them against the dataset's own annotations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics.utilities import dim_zero_cat

from visionfeed.core.metrics import TaskMetric, all_rows, require_truth
from visionfeed.core.predictions import Prediction, Predictions, require_shape
from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import INDEX, ORIGINAL_SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.detection import report
from visionfeed.detection.average_precision import Found, ScoredImage, coco_figures, voc_figures
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.predictions import checked
from visionfeed.detection.shape_scores import (
    ShapedImage,
    default_sigmas,
    keypoint_figures,
    mask_figures,
    oriented_figures,
)
from visionfeed.detection.truth import annotated_objects, usable_objects, usable_truth
from visionfeed.errors import require
from visionfeed.formats.regions import packed_mask
from visionfeed.imaging.arrays import Size
from visionfeed.report.findings import Findings

_COLUMNS = "boxes", "labels", "scores"
_FAR_BELOW = -1e9


class AveragePrecision(TaskMetric):
    """VOC's mAP at IoU 0.5 and COCO's 12 figures, over the images that it has been given.

    The set's masks, keypoints and oriented boxes are scored too, unless the predictions have only boxes.

    Args:
        dataset: The set to score against.
        sigmas: For each keypoint, how far off it may be, as COCO measures that.
    """

    dataset: DetectionSet
    images: list[Tensor]  # rows of index, height, width and the number of detections
    detections: list[Tensor]  # rows of four corners, label and score, in the order of `images`
    # Those of the set's shapes, for each detection in turn.
    masks: list[Tensor]  # the bytes of a line with its packed RLE, which is empty if it has none
    keypoints: list[Tensor]  # its points' x and y, or NaN
    oriented_boxes: list[Tensor]

    def __init__(self, dataset: DetectionSet, sigmas: Sequence[float] | None = None) -> None:
        super().__init__()
        require_truth(dataset)
        self.dataset = dataset
        self.add_state("images", [], "cat")
        self.add_state("detections", [], "cat")
        for key in dataset.shapes.keys:
            self.add_state(key, [], "cat")
        names = dataset.shapes.keypoint_names
        self.sigmas = default_sigmas(names) if sigmas is None else list(map(float, sigmas))
        is_one_each = len(self.sigmas) == len(names) and all(sigma > 0 for sigma in self.sigmas)
        require(is_one_each, "sigmas", sigmas, f"a positive number for each of the {len(names)} keypoints")

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        found = checked(predictions, batch, len(self.dataset.classes))
        if LABELLED in batch:
            found = list(map(self._of_labelled_classes, found, batch[LABELLED]))
        shapes = {key: [self._compact(it, key) for it in found] for key in self.dataset.shapes.keys}
        for key, parts in shapes.items():
            getattr(self, key).append(torch.cat(parts))
        device = found[0]["boxes"].device
        rows = [torch.column_stack([it[key].float().to(device) for key in _COLUMNS]) for it in found]
        self.detections.append(torch.cat(rows).cpu())
        counts = torch.tensor([len(it) for it in rows], device="cpu")
        self.images.append(torch.column_stack([on_host(batch[INDEX]), on_host(batch[ORIGINAL_SIZE]), counts]).double())

    def compute(self) -> dict[str, float]:
        return self._computed_once(self._figures)

    def _figures(self) -> dict[str, float]:
        """Equal scores are taken in the order of the images: the dataset's for VOC, and that of the ids for COCO."""
        dataset = self.dataset
        by_index = self._by_index()
        for_voc: list[ScoredImage] = []
        for_coco: dict[int, ScoredImage] = {}
        for index, (size, found) in sorted(by_index.items()):
            usable = usable_truth(dataset, index, size)
            for_voc.append((found, usable))
            annotated = None if dataset.shapes.oriented else annotated_objects(dataset, index, size)
            for_coco[index] = found, annotated[1] if annotated else usable
        if not for_voc:
            return {}
        by_id = [for_coco[index] for index in sorted(for_coco, key=self._sortable_id)]
        figures = voc_figures(for_voc, dataset.classes) | coco_figures(by_id, len(dataset.classes))
        for key in dataset.shapes.keys:
            figures |= self._shape_figures(key, by_index)
        return figures

    def _shape_figures(self, key: str, by_index: dict[int, tuple[Size, Found]]) -> dict[str, float]:
        dataset = self.dataset
        shapes = dict(self._shapes_of_images(key))
        given = [shape is not None for of_image in shapes.values() for shape in of_image]
        if given and not any(given):
            return {}
        is_dotas = key == "oriented_boxes"
        images = []
        for index in sorted(by_index, key=int if is_dotas else self._sortable_id):
            size, found = by_index[index]
            annotated = None if is_dotas else annotated_objects(dataset, index, size)
            record, truth = annotated or usable_objects(dataset, index, size)
            images.append(ShapedImage(size, found, shapes[index], record, truth, has_areas=bool(annotated)))
        if key == "keypoints":
            return keypoint_figures(images, len(dataset.classes), self.sigmas)
        return oriented_figures(images, dataset.classes) if is_dotas else mask_figures(images, len(dataset.classes))

    def _of_labelled_classes(self, prediction: Mapping[str, Tensor], labelled: Tensor) -> Prediction:
        """An object of a class that the image's dataset does not label is no false positive."""
        kept = labelled.to(prediction["labels"].device)[prediction["labels"].long()]
        keys = prediction.keys() & {*_COLUMNS, *self.dataset.shapes.keys}
        return {key: prediction[key][kept.to(prediction[key].device)] for key in keys}

    def _compact(self, prediction: Prediction, key: str) -> Tensor:
        """An image's part of the state that has this name."""
        count = len(prediction["boxes"])
        if key == "masks":
            lines = map(packed_mask, prediction[key].cpu().numpy()) if key in prediction else [""] * count
            return torch.from_numpy(np.frombuffer(bytearray("".join(f"{it}\n" for it in lines), "ascii"), np.uint8))
        points = self._points_in(key)
        if key not in prediction or not count:
            return torch.full((count * points * 2,), torch.nan, dtype=torch.float32, device="cpu")
        require_shape(prediction, key, [(count, points, 3), (count, points, 2)], "as many points as the data has")
        return prediction[key][..., :2].float().nan_to_num(_FAR_BELOW, _FAR_BELOW, _FAR_BELOW).cpu().flatten()

    def _shapes_of_images(self, key: str) -> Iterator[tuple[int, list[Any]]]:
        """Each image's index, and a shape or None for each of its detections."""
        state = getattr(self, key)
        shapes: list[Any]
        if key == "masks":
            shapes = [line or None for line in dim_zero_cat(state).byte().numpy().tobytes().decode().split("\n")]
        else:
            points = all_rows(state, 2).numpy().reshape(-1, self._points_in(key), 2)
            shapes = [None if np.isnan(row[0, 0]) else row for row in points]
        start = 0
        for index, _, _, count in all_rows(self.images, 4).long().tolist():
            yield index, shapes[start : start + count]
            start += count

    def _points_in(self, key: str) -> int:
        return len(self.sigmas) if key == "keypoints" else 4

    def _findings(self, scores: dict[str, float]) -> Findings:
        given = self._by_index().items()
        images = {index: (found, usable_truth(self.dataset, index, size)) for index, (size, found) in given}
        return report.findings(images, scores, self.dataset.classes, self._photo)

    def _by_index(self) -> dict[int, tuple[Size, Found]]:
        """An image that was given twice counts once."""
        detections = all_rows(self.detections, 6).numpy().copy()
        # What a diverged network gives is a miss: an empty box far outside the image. NaN ranks last.
        detections[~np.isfinite(detections).all(axis=1), :4] = _FAR_BELOW
        detections[:, 5] = np.nan_to_num(detections[:, 5], nan=_FAR_BELOW)
        by_index = {}
        start = 0
        for index, height, width, count in all_rows(self.images, 4).long().tolist():
            rows = detections[start : start + count]
            found = Found(boxes=rows[:, :4], labels=rows[:, 4].astype(np.int64), scores=rows[:, 5])
            by_index[index] = (height, width), found
            start += count
        return by_index

    def _sortable_id(self, index: int) -> tuple[bool, int | str]:
        own_id = self.dataset.id(index)
        return isinstance(own_id, str), own_id
