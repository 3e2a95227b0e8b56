"""The detection DataModule."""

import json
from dataclasses import KW_ONLY, asdict
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from visionfeed.core.lightning.arguments import with_arguments
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.catalog import Named
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.detection.catalog import DetectionCatalog
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.drawing import draw
from visionfeed.detection.priors import resolve_priors
from visionfeed.detection.recipe import DetectionRecipe
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.ssd import SSD
from visionfeed.errors import require

Datasets = DetectionSource | list[DetectionSource | str] | str | Path


@with_arguments
class DetectionDataModule(DataModule[DetectionSet]):
    """Images with boxes and their matches on SSD's priors. Batches default to 32, and 10 in evaluation.

    Args:
        recipe: SSD (the default), or your own.
        keep_classes: Use only these classes, in this order, and treat the others' objects as background.
        keep_empty: Also train on images that have no object, or only difficult ones.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: DetectionRecipe | SSD | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None
    keep_classes: list[str] | None = None
    keep_empty: bool = False

    _catalog_type = DetectionCatalog
    _set_type = DetectionSet
    _draw = draw
    _recipe_types = DetectionRecipe, SSD
    _default_batch_sizes = 32, 10
    _has_float_labels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not isinstance(self.keep_classes, str), "keep_classes", self.keep_classes, "a list of names")

    @property
    def classes(self) -> list[str]:
        """The class names, by label. The background is 0."""
        return ["background", *cast(DetectionCatalog, self._catalog).kept_classes]

    @property
    def priors(self) -> Tensor:
        """float32 [P, 4]: the recipe's default boxes as (cx, cy, w, h) in 0..1."""
        return torch.tensor(resolve_priors(cast(DetectionRecipe, self.recipe).priors).boxes)

    @property
    def prior_settings(self) -> dict[str, Any]:
        """The fields of the recipe's Priors and its `variances`, as primitives that a checkpoint can hold."""
        recipe = cast(DetectionRecipe, self.recipe)
        settings = asdict(resolve_priors(recipe.priors)) | {"variances": recipe.variances}
        return dict(json.loads(json.dumps(settings)))

    def _new_set(self, named: Named[DetectionRecord], training: bool = False, cached: bool = True) -> DetectionSet:
        dataset, (_, source, _) = super()._new_set(named, training, cached), named
        numbers, ids = ClassNumbers(self.classes[1:], first=1), {label: label for label in range(1, self.num_classes)}
        own = cast(DetectionSource, source or self._catalog.all_sources()[0]).category_ids()
        dataset.category_ids = ids | {label: it for name, it in own.items() if (label := numbers.get(name))}
        return dataset
