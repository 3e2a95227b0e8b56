"""The base of the detection recipes."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from visionfeed.core.samples.recipe import Recipe
from visionfeed.detection.matching import VARIANCES, Matcher
from visionfeed.detection.priors import Priors, resolve_priors
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size


class DetectionRecipe(Recipe):
    """Base of the detection recipes. Images are read-only uint8 [H, W, 3]; boxes are corners [G, 4] in pixels."""

    priors: str | Priors = "ssd300_voc"
    matching: bool = False
    iou_threshold: float = 0.5
    variances: tuple[float, float] = VARIANCES

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_priors(self.priors)
        require(0 < self.iou_threshold <= 1, "iou_threshold", self.iou_threshold, "above 0 and at most 1")
        require(
            len(self.variances) == 2 and min(self.variances) > 0, "variances", self.variances, "two positive numbers"
        )

    @abstractmethod
    def augment(self, image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """A training image, the boxes that are left in it, and their positions among the boxes given."""

    def eval_size(self, size: Size) -> Size:
        """The size at which an image is evaluated."""
        return size

    def least_size(self, training: bool) -> Size | None:
        """A size with all the detail that the recipe can use, so that a larger JPEG is decoded only in part."""
        return None

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(resolve_priors(self.priors).boxes, self.iou_threshold, self.variances)
