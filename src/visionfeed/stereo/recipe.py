"""The base of the stereo recipes."""

from abc import abstractmethod

import numpy as np

from visionfeed.core.samples.recipe import Recipe
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size
from visionfeed.stereo.camera import Camera


class StereoRecipe(Recipe):
    """Base of the stereo recipes. Both views are first resized to `size`, and are read-only uint8 [H, W, 3]."""

    size: Size = (256, 512)

    def __post_init__(self) -> None:
        super().__post_init__()
        holds = isinstance(self.size, tuple | list) and len(self.size) == 2 and min(self.size) > 0
        require(holds, "size", self.size, "(height, width)")

    @abstractmethod
    def augment(
        self, left: Array, right: Array, camera: Camera | None, rng: np.random.Generator
    ) -> tuple[Array, Array, Camera | None]:
        """A training pair, and the camera that is true for it."""
