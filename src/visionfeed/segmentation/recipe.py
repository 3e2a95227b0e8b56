"""The base of the segmentation recipes, and the steps that they share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, Recipe
from visionfeed.errors import require
from visionfeed.imaging.arrays import IGNORE, Array, Size
from visionfeed.imaging.geometry import Rounding, Window, nearest_window, pad
from visionfeed.segmentation.edges import find_edges, margin


class Segmented(NamedTuple):
    image: Array
    mask: Array
    edge: Array | None = None  # if None and the recipe has edges, they are found in the mask


class SegmentationRecipe(Recipe):
    """Base of the segmentation recipes. Images are uint8 [H, W, 3] and masks uint8 [H, W]; both are read-only."""

    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD
    edges: bool = False
    edge_width: int = 7
    ignore_aware_edges: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.edge_width > 0, "edge_width", self.edge_width, "positive")

    @abstractmethod
    def augment(self, image: Array, mask: Array, rng: np.random.Generator) -> tuple[Array, ...] | Segmented:
        """A training sample, as (image, mask) or (image, mask, edge), with every random choice drawn from `rng`."""

    def eval_size(self, size: Size) -> Size:
        """The size at which an image is evaluated."""
        return size

    def _labels(self, mask: Array, size: Size, window: Window, rounding: Rounding, mirror: bool = False) -> list[Array]:
        """A window of the resized mask and, if the recipe has edges, of the resized mask's edges."""
        if not self.edges:
            return [nearest_window(mask, size, window, rounding, mirror)]
        around = window.grow(margin(self.edge_width)).clip(size)
        mask = nearest_window(mask, size, around, rounding, mirror)
        inside = window.within(around).slices
        return [mask[inside], find_edges(mask, self.edge_width, self.ignore_aware_edges)[inside]]

    def _padded(self, image: Array, labels: list[Array], place: Window, size: Size) -> Segmented:
        return Segmented(pad(image, place, size, self.fill), *(pad(plane, place, size, IGNORE) for plane in labels))


def as_size(crop: int | tuple[int, int]) -> Size:
    size = tuple(crop) if isinstance(crop, Sequence) else (crop, crop)
    require(len(size) == 2 and min(size) > 0, "crop", crop, "a positive side, or (height, width)")
    return size[0], size[1]
