"""Collecting detections from all ranks, and scoring them against the dataset's own annotations."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.metrics import all_rows, require_truth
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.fields import INDEX, ORIGINAL_SIZE
from visionfeed.detection.average_precision import Found, ScoredImage, coco_figures, voc_figures
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.predictions import checked
from visionfeed.detection.truth import annotated_truth, usable_truth
from visionfeed.imaging.arrays import Size


class AveragePrecision(Metric):
    """VOC's mAP at IoU 0.5 and COCO's 12 figures, over the images that it has been given."""

    full_state_update = False
    images: list[Tensor]  # rows of index, height, width and the number of detections
    detections: list[Tensor]  # rows of four corners, label and score, in the order of `images`

    def __init__(self, dataset: DetectionSet) -> None:
        super().__init__()
        require_truth(dataset)
        self.dataset = dataset
        self.add_state("images", [], "cat")
        self.add_state("detections", [], "cat")

    def update(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> None:
        predictions = checked(predictions, batch, len(self.dataset.classes))
        for prediction, index, size in zip(predictions, batch[INDEX], batch[ORIGINAL_SIZE], strict=True):
            columns = [prediction[key].to(self.device, torch.float32) for key in ("boxes", "labels", "scores")]
            self.detections.append(torch.column_stack(columns))
            row = [int(index), *size.tolist(), len(prediction["boxes"])]
            self.images.append(torch.tensor([row], device=self.device))

    def compute(self) -> dict[str, float]:
        """Equal scores are taken in the order of the images: the dataset's for VOC, and that of the ids for COCO."""
        dataset = self.dataset
        numbers = ClassNumbers(dataset.classes[1:], first=1)
        for_voc: list[ScoredImage] = []
        for_coco: dict[int, ScoredImage] = {}
        for index, (size, found) in sorted(self._by_index().items()):
            usable = usable_truth(dataset, index, size)
            for_voc.append((found, usable))
            for_coco[index] = found, annotated_truth(dataset, index, numbers) or usable
        if not for_voc:
            return {}
        by_id = [for_coco[index] for index in sorted(for_coco, key=self._sortable_id)]
        return voc_figures(for_voc, dataset.classes) | coco_figures(by_id, len(dataset.classes))

    def _by_index(self) -> dict[int, tuple[Size, Found]]:
        """An image that was given twice counts once."""
        detections = all_rows(self.detections, 6).numpy()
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
