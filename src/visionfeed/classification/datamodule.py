"""The classification DataModule, and how it chooses records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.drawing import draw
from visionfeed.classification.fine_grained import FineGrained
from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.classification.sources import SOURCES
from visionfeed.core.catalog import Catalog
from visionfeed.core.classes import ClassNumbers
from visionfeed.core.datamodule import DataModule
from visionfeed.core.holdout import stratified
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.folders import images_under
from visionfeed.imaging.arrays import Array

Datasets = ClassificationSource | list[ClassificationSource | str] | str | Path


class ClassificationCatalog(Catalog[ClassificationRecord]):
    known_sources = SOURCES
    source_type = ClassificationSource

    def unlabelled(self, record: ClassificationRecord) -> Problem:
        return DatasetError(record.image, "has no class", "Give it one, or remove it", "missing partner")

    def hold_out(self, records: Sequence[ClassificationRecord]) -> set[int]:
        classes = [(self._numbers.of(record.label or "", record.image),) for record in records]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[ClassificationRecord]:
        return (ClassificationRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: ClassificationRecord) -> ClassificationRecord:
        return record._replace(label=None)

    def vet(self, record: ClassificationRecord) -> Iterator[ClassificationRecord | Problem]:
        if record.label is not None:
            self._numbers.of(record.label, record.image)
        yield record

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)


@dataclass(eq=False, repr=False)
class ClassificationDataModule(DataModule[ClassificationSet]):
    """Images with one class each. Batches default to 16, and 32 in evaluation.

    Args:
        recipe: FineGrained (the default), or your own.
        balanced: Draw every class equally often in training.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: ClassificationRecipe | FineGrained | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None
    balanced: bool = False

    _catalog_type = ClassificationCatalog
    _set_type = ClassificationSet
    _draw = draw
    _recipe_types = ClassificationRecipe, FineGrained
    _default_batch_sizes = 16, 32

    @cached_property
    def _balance(self) -> Array | None:
        return self.train_set.labels() if self.balanced else None
