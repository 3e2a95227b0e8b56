"""The classification DataModule."""

from dataclasses import KW_ONLY
from functools import cached_property
from pathlib import Path

from visionfeed.classification.catalog import ClassificationCatalog
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.drawing import draw
from visionfeed.classification.fine_grained import FineGrained
from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.classification.record import ClassificationSource
from visionfeed.core.lightning.arguments import with_arguments
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.imaging.arrays import Array

Datasets = ClassificationSource | list[ClassificationSource | str] | str | Path


@with_arguments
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
