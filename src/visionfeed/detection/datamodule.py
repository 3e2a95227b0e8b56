"""The detection DataModule."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from visionfeed.core.lightning.class_arguments import DataModuleWithClasses
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.listing.indexable import InMemory
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.detection.catalog import DetectionCatalog
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.predictions import unmirrored
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.recipes.priors import resolve_priors
from visionfeed.detection.recipes.ssd import SSD
from visionfeed.detection.record import DetectionSource
from visionfeed.detection.task import Detection
from visionfeed.errors import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Datasets = DetectionSource | list[DetectionSource | str] | str | Path | InMemory


@with_arguments
class DetectionDataModule(DataModuleWithClasses[DetectionSet]):
    """Images with boxes and their matches on SSD's priors. Batches default to 32, and 10 in evaluation.

    Args:
        recipe: SSD (the default), YOLO, DETR, or your own.
        keep_empty: Also train on images that have no object, or only difficult ones.
        masks: Give each object's mask, as `masks`.
        mask_stride: How many pixels of the image a pixel of those masks spans on each side.
        keypoints: Give each object's points, as `keypoints`.
        flip_pairs: The keypoints that change places in a flip, by name. Default: as the data or the names tell.
        oriented: Give each object's four corners, as `oriented_boxes`.
        tile: Train on random windows of this side, at the files' resolution, and evaluate whole images at their scale.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: DetectionRecipe | SSD | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None
    keep_empty: bool = False
    masks: bool = False
    mask_stride: int = 1
    keypoints: bool = False
    flip_pairs: list[tuple[str | int, str | int]] | None = None
    oriented: bool = False
    tile: int | None = None

    task_description = Detection()

    @property
    def keypoint_names(self) -> list[str]:
        """In the order of the batch's `keypoints`."""
        return list(cast(DetectionCatalog, self._catalog).shapes.keypoint_names)

    @property
    def flip_order(self) -> list[int] | None:
        """For each keypoint, the one that takes its place in a flip. If that is unknown, no sample is flipped."""
        order = cast(DetectionCatalog, self._catalog).shapes.flip_order
        return None if order is None else list(order)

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

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> list[Prediction]:
        """A dict for each image of an evaluation batch, from the pixels of the batch to those of the image's file."""
        originals = super().to_original(predictions, batch)
        return unmirrored(originals, batch, self.flip_order)

    def draw(self, batch: Mapping[str, Tensor]) -> "Figure":
        """A picture of a batch, finished or compact, with whatever labels it has."""
        return super().draw({**batch, "mask_stride": torch.full((len(batch["image"]),), self.mask_stride)})

    def _checked(self, name: str, value: Any) -> Any:
        if name in ("masks", "keypoints", "oriented"):
            require(isinstance(value, bool), name, value, "True or False")
        if name == "mask_stride":
            require(isinstance(value, Integral) and int(value) >= 1, name, value, "an integer from 1")
            return int(value)
        if name == "flip_pairs" and value is not None:
            are_pairs = isinstance(value, list | tuple) and all(map(_is_pair, value))
            require(are_pairs, name, value, "a list such as [('left_eye', 'right_eye')]")
            return [(str(one), str(other)) for one, other in value]
        return super()._checked(name, value)


def _is_pair(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2
