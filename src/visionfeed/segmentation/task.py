"""The description of semantic segmentation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.core.task import Row, Task
from visionfeed.formats.writing import save_png
from visionfeed.imaging.arrays import Array
from visionfeed.segmentation import drawing
from visionfeed.segmentation.catalog import SegmentationCatalog
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.dfn import DFN
from visionfeed.segmentation.recipe import SegmentationRecipe
from visionfeed.segmentation.record import SegmentationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Segmentation(Task[SegmentationRecord, SegmentationSet]):
    name = "segmentation"
    catalog_type = SegmentationCatalog
    set_type = SegmentationSet
    recipe_type = SegmentationRecipe
    default_recipe = DFN
    batch_size = 16
    eval_batch_size = 1

    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: SegmentationRecipe) -> "Figure":
        return drawing.draw(samples, classes, recipe)

    def save_prediction(
        self, dataset: SegmentationSet, index: int, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        values = np.array(dataset.submission_values or range(len(dataset.classes)), np.uint8)
        save_png(folder / name, values[prediction["mask"].astype(np.uint8)])
        return []
