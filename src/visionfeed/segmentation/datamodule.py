"""The segmentation DataModule."""

from dataclasses import KW_ONLY
from pathlib import Path

from visionfeed.core.lightning.class_arguments import DataModuleWithClasses
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.listing.indexable import InMemory
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.recipes.base import SegmentationRecipe
from visionfeed.segmentation.recipes.dfn import DFN
from visionfeed.segmentation.record import SegmentationSource
from visionfeed.segmentation.task import Segmentation

# jsonargparse tries the members in order. With `str` first, a saved config would hold a source as text.
Datasets = SegmentationSource | list[SegmentationSource | str] | str | Path | InMemory


@with_arguments
class SegmentationDataModule(DataModuleWithClasses[SegmentationSet]):
    """Images with masks and, if the recipe has them, edge labels. Batches default to 16, and 1 in evaluation.

    Args:
        recipe: DFN (the default), DeepLab, MMSeg, or your own.
        tile: Train on random windows of this side, at the files' resolution, and evaluate whole images at their scale.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: SegmentationRecipe | DFN | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None
    tile: int | None = None

    task_description = Segmentation()
