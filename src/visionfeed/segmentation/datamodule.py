"""The segmentation DataModule, and how it chooses records."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from visionfeed.core.catalog import Catalog, Named
from visionfeed.core.datamodule import DataModule
from visionfeed.core.holdout import stratified
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.folders import images_under
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.dfn import DFN
from visionfeed.segmentation.drawing import draw
from visionfeed.segmentation.recipe import SegmentationRecipe
from visionfeed.segmentation.record import SegmentationRecord, SegmentationSource
from visionfeed.segmentation.sources import SOURCES

# jsonargparse tries the members in order. With `str` first, a saved config would hold a source as text.
Datasets = SegmentationSource | list[SegmentationSource | str] | str | Path


class SegmentationCatalog(Catalog[SegmentationRecord]):
    known_sources = SOURCES
    source_type = SegmentationSource
    labels_are_names = False

    def unlabelled(self, record: SegmentationRecord) -> Problem:
        return DatasetError(
            record.image, "has no mask", "Add one of the same name, or remove the image", "missing partner"
        )

    def hold_out(self, records: Sequence[SegmentationRecord]) -> set[int]:
        return stratified([()] * len(records), self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[SegmentationRecord]:
        return (SegmentationRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: SegmentationRecord) -> SegmentationRecord:
        return SegmentationRecord(record.id, record.image)


@dataclass(eq=False, repr=False)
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
        dataset = super()._new_set(named, training, cached)
        source = named[1] or self._catalog.all_sources()[0]
        dataset.submission_values = source.submission_values() if isinstance(source, SegmentationSource) else None
        return dataset
