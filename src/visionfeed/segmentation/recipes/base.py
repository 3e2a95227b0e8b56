"""The base of the segmentation recipes."""

from typing import NamedTuple

import numpy as np

from visionfeed.core.samples import moving
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Kind, Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, Recipe, fields_of
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array


class Segmented(NamedTuple):
    image: Array
    mask: Array
    edge: Array | None = None  # if None and the recipe has edges, they are found in the mask


class SegmentationRecipe(Recipe):
    """Base of the segmentation recipes. A sample has `image` and `mask`, and may be given an `edge`."""

    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD
    edges: bool = False
    edge_width: int = 7
    ignore_aware_edges: bool = False
    field_kinds = {"image": Kind.IMAGE, "mask": Kind.LABEL_MAP, "edge": Kind.LABEL_MAP}

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.edge_width > 0, "edge_width", self.edge_width, "positive")

    def training_step(self, sample: Sample, context: Context) -> Sample:
        image, mask, edge = Segmented(*self.augment(sample["image"], sample["mask"], context.rng))
        sample = sample | {"image": image, "mask": mask}
        return sample if edge is None else sample | {"edge": edge}

    def evaluation_step(self, sample: Sample) -> Sample:
        """Resize to `eval_size`."""
        return moving.resized(sample, fields_of(self), self._scaled_size(sample[ORIGINAL_SIZE]))

    def augment(self, image: Array, mask: Array, rng: np.random.Generator) -> tuple[Array, ...] | Segmented:
        """A simpler `training_step`, which returns (image, mask) or (image, mask, edge)."""
        raise self._lacks_augment()
