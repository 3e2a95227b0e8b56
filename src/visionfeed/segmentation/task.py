"""The description of semantic segmentation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.fields import Sample
from visionfeed.core.task import Row, SampleOptions, Task
from visionfeed.formats.writing import save_png
from visionfeed.imaging.arrays import IGNORE, Array
from visionfeed.segmentation import drawing, overlay
from visionfeed.segmentation.catalog import SegmentationCatalog
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.metric import Overlap
from visionfeed.segmentation.predictions import checked, to_original
from visionfeed.segmentation.recipes.base import SegmentationRecipe
from visionfeed.segmentation.recipes.deeplab import DeepLab
from visionfeed.segmentation.recipes.dfn import DFN
from visionfeed.segmentation.recipes.mmseg import MMSeg
from visionfeed.segmentation.recipes.plain import Plain
from visionfeed.segmentation.record import SegmentationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Segmentation(Task[SegmentationRecord, SegmentationSet]):
    name = "segmentation"
    catalog_type = SegmentationCatalog
    record_type = SegmentationRecord
    set_type = SegmentationSet
    recipe_type = SegmentationRecipe
    default_recipe = DFN
    recipes = DFN, DeepLab, MMSeg, Plain
    batch_size = 16
    eval_batch_size = 1

    def new_set(
        self,
        listing: Listing[SegmentationRecord],
        catalog: Catalog[SegmentationRecord],
        classes: Sequence[str],
        options: SampleOptions,
        training: bool,
    ) -> SegmentationSet:
        dataset = super().new_set(listing, catalog, classes, options, training)
        dataset.background = cast(SegmentationCatalog, catalog).background
        return dataset

    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: SegmentationRecipe) -> "Figure":
        return drawing.draw(samples, classes, recipe)

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return to_original(predictions, batch, num_classes)

    def checked(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return checked(predictions, batch, num_classes)

    def metric(self, dataset: SegmentationSet, **options: Any) -> Metric:
        return Overlap(dataset, **options)

    def draw_prediction(
        self, image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float
    ) -> Array:
        return overlay.draw(image, prediction["mask"], classes)

    def save_prediction(
        self, dataset: SegmentationSet, image_id: int | str, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        values = np.arange(IGNORE + 1, dtype=np.uint8)
        if dataset.submission_values:
            values[: len(dataset.submission_values)] = dataset.submission_values
        save_png(folder / name, values[prediction["mask"].astype(np.uint8)])
        return []
