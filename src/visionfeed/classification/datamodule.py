"""The classification DataModule."""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import cast

from visionfeed.classification.catalog import ClassificationCatalog
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.classification.recipes.fine_grained import FineGrained
from visionfeed.classification.record import ClassificationSource
from visionfeed.classification.task import Classification
from visionfeed.core.lightning.class_arguments import DataModuleWithClasses
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.listing.indexable import InMemory

Datasets = ClassificationSource | list[ClassificationSource | str] | str | Path | InMemory


@with_arguments
class ClassificationDataModule(DataModuleWithClasses[ClassificationSet]):
    """Images with one class each, or any number. Batches default to 16, and 32 in evaluation.

    Args:
        recipe: FineGrained (the default), DeiT, or your own.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: ClassificationRecipe | FineGrained | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None

    task_description = Classification()

    @property
    def multi_label(self) -> bool:
        """Whether an image may have several classes, or none. A batch then has `target` in place of `label`."""
        return cast(ClassificationCatalog, self._catalog).multi_label
