"""The description of object detection."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.fields import Sample
from visionfeed.core.task import BoxSize, Row, SampleOptions, Task, Tiling
from visionfeed.detection import drawing, overlay
from visionfeed.detection.boxes import was_resized
from visionfeed.detection.catalog import DetectionCatalog
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.metric import AveragePrecision
from visionfeed.detection.predictions import checked, to_original
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.recipes.detr import DETR
from visionfeed.detection.recipes.plain import Plain
from visionfeed.detection.recipes.small_objects import needed_tiling
from visionfeed.detection.recipes.ssd import SSD
from visionfeed.detection.recipes.yolo import YOLO
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.results import coco_rows, save_results
from visionfeed.detection.shape_doubts import misplaced_shapes
from visionfeed.errors import DatasetWarning, Problem
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.boxes import corner_scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Detection(Task[DetectionRecord, DetectionSet]):
    name = "detection"
    catalog_type = DetectionCatalog
    record_type = DetectionRecord
    set_type = DetectionSet
    recipe_type = DetectionRecipe
    default_recipe = SSD
    recipes = SSD, YOLO, DETR, Plain
    batch_size = 32
    eval_batch_size = 10
    first_object_label = 1

    def new_set(
        self,
        listing: Listing[DetectionRecord],
        catalog: Catalog[DetectionRecord],
        classes: Sequence[str],
        options: SampleOptions,
        training: bool,
    ) -> DetectionSet:
        dataset = super().new_set(listing, catalog, classes, options, training)
        assert isinstance(catalog, DetectionCatalog)
        dataset.shapes = catalog.shapes
        if not training:
            dataset.unrepaired = catalog.unrepaired(listing.records)
        return dataset

    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: DetectionRecipe) -> "Figure":
        return drawing.draw(samples, classes, recipe)

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return to_original(predictions, batch, num_classes)

    def checked(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return checked(predictions, batch, num_classes)

    def metric(self, dataset: DetectionSet, **options: Any) -> Metric:
        return AveragePrecision(dataset, **options)

    def draw_prediction(
        self, image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float
    ) -> Array:
        return overlay.draw(image, prediction, classes, min_score)

    def save_prediction(
        self, dataset: DetectionSet, image_id: int | str, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        return coco_rows(dataset, image_id, prediction)

    def save_table(self, dataset: DetectionSet, rows: list[Row], folder: Path) -> Path:
        return save_results(dataset, rows, folder)

    def doubts(self, record: DetectionRecord, sample: Sample) -> list[Problem]:
        has_shapes = "masks" in sample or "keypoints" in sample
        misplaced = misplaced_shapes(record, sample["image"].shape[1:]) if has_shapes else ()
        return [*self._size_doubts(record, sample), *misplaced]

    def _size_doubts(self, record: DetectionRecord, sample: Sample) -> list[Problem]:
        height, width = sample["image"].shape[1:]
        if not record.size or not all(record.size) or record.size == (height, width):
            return []
        cause = f"is {width}x{height}, and its annotation says {record.size[1]}x{record.size[0]}"
        remedy = "Its boxes are scaled to it" if was_resized(record, (height, width)) else "That size is ignored"
        return [DatasetWarning(record.image, cause, remedy, "size mismatch")]

    def needed_tiling(self, dataset: DetectionSet) -> Tiling | None:
        return needed_tiling(dataset)

    def box_sizes(self, recipe: DetectionRecipe, sample: Sample) -> list[BoxSize]:
        size, boxes = sample["image"].shape[1:], sample["boxes"]
        if tile := recipe._tile:  # each box at some place in a tile
            sides = np.minimum(boxes[:, 2:] - boxes[:, :2], tile)
            starts = boxes[:, :2] % (tile - sides + 1)
            size, boxes = (tile, tile), np.hstack([starts, starts + sides])
        input_area = np.prod(recipe.eval_size(size))
        fractions = boxes / np.array(corner_scale(size), np.float32)
        sides = np.sqrt(np.prod(fractions[:, 2:] - fractions[:, :2], axis=1) * input_area)
        is_matched = np.ones(len(boxes), bool)
        if recipe.matching:
            is_matched = recipe._matcher.best_overlaps(recipe._evaluated_boxes(fractions, size)) >= recipe.iou_threshold
        return [BoxSize(round(side), bool(matched)) for side, matched in zip(sides.tolist(), is_matched, strict=True)]

    def matching_threshold(self, recipe: DetectionRecipe) -> float | None:
        return recipe.iou_threshold if recipe.matching else None
