"""The fine-grained recipe of Prompt-CAM (Chowdhury et al., 2025)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.core.samples.recipe import Channels, pick
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging.arrays import Array, Size, planar, size_of
from visionfeed.imaging.geometry import Window, resize, short_side_to

_CROP_TRIES = 10


class Plan(NamedTuple):
    window: Window
    mirror: bool


@dataclass(frozen=True, kw_only=True)
class FineGrained(ClassificationRecipe):
    """Resize to a square, crop at random, mirror. Evaluation resizes the whole image to the crop's size.

    Args:
        crop: The side of the images in a batch.
        resize: The side before cropping. Default: 240/224 of the crop, or 256/224 with `random_resized_crop`.
        mirror: The chance of mirroring.
        random_resized_crop: Crop a random area and shape; in evaluation, resize the short side and crop the centre.
        crop_area: The range of a random resized crop's share of the image.
        crop_aspect: The range of a random resized crop's width over its height.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int = 224
    resize: int | None = None
    mirror: float = 0.5
    random_resized_crop: bool = False
    crop_area: tuple[float, float] = (0.08, 1.0)
    crop_aspect: tuple[float, float] = (3 / 4, 4 / 3)
    mean: Channels = (0.5, 0.5, 0.5)
    std: Channels = (0.5, 0.5, 0.5)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.crop > 0, "crop", self.crop, "positive")
        require(self._side >= self.crop, "resize", self.resize, f"at least the crop of {self.crop}")
        require_probability("mirror", self.mirror)
        require_range("crop_area", self.crop_area)
        require_range("crop_aspect", self.crop_aspect)

    def prepare(self, image: Array, training: bool) -> Array:
        if not self.random_resized_crop:
            return planar(resize(image, (self._side,) * 2 if training else (self.crop,) * 2))
        if training:
            return image
        height, width = short_side_to(size_of(image), self._side)
        center = Window(round((height - self.crop) / 2), round((width - self.crop) / 2), self.crop, self.crop)
        return planar(resize(image, (height, width))[center.slices])

    def augment(self, image: Array, rng: np.random.Generator) -> Array:
        plan = self._plan(size_of(image), rng)
        image = resize(image[plan.window.slices], (self.crop, self.crop))
        return image[:, ::-1] if plan.mirror else image

    def least_size(self, training: bool) -> Size:
        zoom = 1 / math.sqrt(self.crop_area[0]) if training and self.random_resized_crop else 1
        side = math.ceil(self._side * max(zoom, 2))
        return side, side

    def _fixed_settings(self, training: bool) -> object:
        return training, self.crop, self._side, self.random_resized_crop

    @property
    def _side(self) -> int:
        if self.resize is not None:
            return self.resize
        return round(self.crop * (256 if self.random_resized_crop else 240) / 224)

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        height, width = self._random_shape(size, rng) if self.random_resized_crop else (self.crop, self.crop)
        window = Window(pick(rng, 0, size[0] - height), pick(rng, 0, size[1] - width), height, width)
        return Plan(window, rng.random() < self.mirror)

    def _random_shape(self, size: Size, rng: np.random.Generator) -> Size:
        for _ in range(_CROP_TRIES):
            area, aspect = (
                size[0] * size[1] * rng.uniform(*self.crop_area),
                math.exp(rng.uniform(math.log(self.crop_aspect[0]), math.log(self.crop_aspect[1]))),
            )
            height, width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < height <= size[0] and 0 < width <= size[1]:
                return height, width
        return min(size[0], math.ceil(size[1] / self.crop_aspect[0])), min(
            size[1], math.ceil(size[0] * self.crop_aspect[1])
        )
