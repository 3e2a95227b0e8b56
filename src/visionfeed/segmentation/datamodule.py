"""The segmentation DataModule."""

from dataclasses import KW_ONLY
from pathlib import Path

from visionfeed.core.lightning.arguments import with_arguments
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.catalog import Named
from visionfeed.segmentation.catalog import SegmentationCatalog
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.dfn import DFN
from visionfeed.segmentation.drawing import draw
from visionfeed.segmentation.recipe import SegmentationRecipe
from visionfeed.segmentation.record import SegmentationRecord, SegmentationSource

# jsonargparse tries the members in order. With `str` first, a saved config would hold a source as text.
Datasets = SegmentationSource | list[SegmentationSource | str] | str | Path


@with_arguments
class SegmentationDataModule(DataModule[SegmentationSet]):
    """Images with masks and, if the recipe has them, edge labels. Batches default to 16, and 1 in evaluation.

    Args:
        recipe: DFN (the default), DeepLab, or your own.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: SegmentationRecipe | DFN | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None

    _catalog_type = SegmentationCatalog
    _set_type = SegmentationSet
    _draw = draw
    _recipe_types = SegmentationRecipe, DFN
    _default_batch_sizes = 16, 1

    def _new_set(
        self, named: Named[SegmentationRecord], training: bool = False, cached: bool = True
    ) -> SegmentationSet:
        dataset, (_, source, _) = super()._new_set(named, training, cached), named
        source = source or self._catalog.all_sources()[0]
        dataset.submission_values = source.submission_values() if isinstance(source, SegmentationSource) else None
        return dataset
