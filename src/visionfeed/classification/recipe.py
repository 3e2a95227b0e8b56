"""The base of the classification recipes."""

from abc import abstractmethod

import numpy as np

from visionfeed.core.samples.recipe import Recipe
from visionfeed.imaging.arrays import Array, Size


class ClassificationRecipe(Recipe):
    """Base of the classification recipes. Images are read-only uint8 [H, W, 3]."""

    @abstractmethod
    def prepare(self, image: Array, training: bool) -> Array:
        """The fixed first step, whose result is cached. In evaluation it is the only one."""

    @abstractmethod
    def augment(self, image: Array, rng: np.random.Generator) -> Array:
        """A training sample from a prepared image, with every random choice drawn from `rng`."""

    def least_size(self, training: bool) -> Size | None:
        """A size with all the detail that the recipe can use, so that a larger JPEG is decoded only in part."""
        return None
