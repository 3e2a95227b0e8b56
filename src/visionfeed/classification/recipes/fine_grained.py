"""The fine-grained recipe of Prompt-CAM (Chowdhury et al., 2025), and that of TransFG (He et al., 2022)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.classification.recipes import crops
from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import Channels, is_users_own
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging.arrays import Array, Size, planar, size_of
from visionfeed.imaging.geometry import Window, resize, short_side_to
from visionfeed.imaging.placement import Placement


class Plan(NamedTuple):
    window: Window
    mirror: bool


@dataclass(frozen=True, kw_only=True)
class FineGrained(ClassificationRecipe, SafeDefaults):
    """Resize to a square, crop at random, mirror. Evaluation resizes the whole image to the crop's size.

    The 448-pixel protocol is `crop=448, resize=600, center_crop=True`, with ImageNet's mean and std.

    Args:
        crop: The side of the images in a batch.
        resize: The side before cropping. Default: 240/224 of the crop, or 256/224 with `random_resized_crop`.
        center_crop: In evaluation, resize to the same square as in training, and crop its centre.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        random_resized_crop: Crop a random area and shape; in evaluation, resize the short side and crop the centre.
        crop_area: The range of a random resized crop's share of the image.
        crop_aspect: The range of a random resized crop's width over its height.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int = 224
    resize: int | None = None
    center_crop: bool = False
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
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

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        if is_users_own(self, "prepare"):
            return super().fixed_step(sample, path, training)
        return self._prepared(sample, training)

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)
        return self._augmented(sample, context.rng)

    def prepare(self, image: Array, training: bool) -> Array:
        return np.asarray(self._prepared({"image": image}, training)["image"])

    def augment(self, image: Array, rng: np.random.Generator) -> Array:
        return np.asarray(self._augmented({"image": image}, rng)["image"])

    def least_size(self, training: bool) -> Size:
        smallest_area = self.crop_area[0] if training and self.random_resized_crop else 1
        return crops.least_size(self._side, smallest_area)

    def _fixed_settings(self, training: bool) -> object:
        return training, self.crop, self._side, self.random_resized_crop, self.center_crop and not training

    @property
    def _crop_size(self) -> Size:
        return self.crop, self.crop

    @property
    def _side(self) -> int:
        if self.resize is not None:
            return self.resize
        side_at_224 = 256 if self.random_resized_crop else 240
        return round(self.crop * side_at_224 / 224)

    def _prepared(self, sample: Sample, training: bool) -> Sample:
        if training and self.random_resized_crop:
            return sample
        source = size_of(sample["image"])
        if training:
            placement = Placement.of(source, size=(self._side, self._side))
        else:
            strip = crops.middle_of_strip(source) if self.random_resized_crop else Window(0, 0, *source)
            size = self._evaluation_size(crops.whole_size(sample, strip.size))
            placement = Placement.of(source, strip, size).framed(crops.centered(self._crop_size, size))
        sample = self._moved(sample, placement)
        return sample | {"image": planar(sample["image"])}

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        source = size_of(sample["image"])
        window, mirror = self._plan(source, rng)
        image = resize(sample["image"][window.slices], self._crop_size)
        placement = Placement.of(source, window, self._crop_size, mirror)
        return self._moved(sample, placement, image=image[:, ::-1] if mirror else image)

    def _evaluation_size(self, size: Size) -> Size:
        """Before the centre is cropped."""
        if self.random_resized_crop:
            return short_side_to(size, self._side)
        return (self._side, self._side) if self.center_crop else self._crop_size

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        shape = self._crop_size
        if self.random_resized_crop:
            drawn = crops.random_shape(size, self.crop_area, self.crop_aspect, rng)
            shape = drawn or crops.largest_shape(size, self.crop_aspect, math.ceil)
        window = crops.anywhere(shape, size, rng)
        mirror = rng.random() < self.mirror
        return Plan(window, mirror)
