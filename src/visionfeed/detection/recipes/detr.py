"""The multi-scale recipe of DETR (Carion et al., 2020). Without its crop, it is Faster R-CNN's."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Sample
from visionfeed.core.samples.moving import moved
from visionfeed.core.samples.objects import may_flip
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, fields_of, pick
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.detection.recipes.base import DetectionRecipe, Limits
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging.arrays import Size, size_of
from visionfeed.imaging.geometry import Window, antialiased_window, short_side_to
from visionfeed.imaging.placement import Placement

_DEFAULT_SCALES = np.linspace(0.6, 1, 11)  # 480, 512, ... 800 at the published size


class Plan(NamedTuple):
    window: Window  # in the image's pixels
    size: Size  # that the window is resized to
    mirror: bool


@dataclass(frozen=True, kw_only=True)
class DETR(DetectionRecipe, SafeDefaults):
    """Perhaps crop, resize to one of several sizes with the aspect kept, and flip. Evaluation only resizes.

    For torchvision's detectors, which normalise for themselves: `DETR(crop=0, mean=(0, 0, 0), std=(1, 1, 1))`.

    Args:
        size: The short side in evaluation.
        max_size: The limit of the long side. An image that would exceed it gets a smaller short side.
        train_sizes: The short sides that training draws from. Default: 11 even steps from 0.6 x `size` to `size`.
        crop: The chance of cropping.
        crop_from: A crop is measured on the image as it would be with one of these short sides.
        crop_sides: The range of a crop's height and of its width, on that image.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    size: int = 800
    max_size: int = 1333
    train_sizes: tuple[int, ...] | None = None
    crop: float = 0.5
    crop_from: tuple[int, ...] = (400, 500, 600)
    crop_sides: tuple[int, int] = (384, 600)
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size > 0, "size", self.size, "positive")
        require(self.max_size >= self.size, "max_size", self.max_size, f"at least the size of {self.size}")
        require(min(self._short_sides, default=0) > 0, "train_sizes", self.train_sizes, "one or more positive sizes")
        require_probability("crop", self.crop)
        require_probability("mirror", self.mirror)
        require_range("crop_sides", self.crop_sides, lowest=1)
        smallest = self.crop_sides[0]
        has_room = min(self.crop_from, default=0) >= smallest
        require(has_room, "crop_from", self.crop_from, f"one or more sizes from the smallest crop, {smallest}, upwards")

    def training_step(self, sample: Sample, context: Context) -> Sample:
        plan = self._plan(size_of(sample["image"]), context.rng)
        return self._render(sample, plan)

    def evaluation_step(self, sample: Sample) -> Sample:
        return self._at_least_a_tile(self.resized(sample, self._scaled_size(sample[ORIGINAL_SIZE])))

    def eval_size(self, size: Size) -> Size:
        return self._fitted(size, self.size)

    def least_size(self, training: bool) -> Size:
        zoom = max(self.crop_from) / self.crop_sides[0] if training and self.crop else 1
        short_side = max(self._short_sides) if training else self.size
        side = math.ceil(short_side * max(zoom, 2))  # at least twice the output, so that the result hardly changes
        return side, side

    @property
    def _limits(self) -> Limits:
        return Limits(self.size)

    @property
    def _short_sides(self) -> tuple[int, ...]:
        if self.train_sizes is not None:
            return self.train_sizes
        return tuple(round(self.size * scale) for scale in _DEFAULT_SCALES.tolist())

    def _fitted(self, size: Size, short_side: int) -> Size:
        """With the rounding of Hugging Face's image processor."""
        short, long = sorted(size)
        target: float = short_side
        if long / short * short_side > self.max_size:
            target = self.max_size * short / long
        if round(target) == short:
            return size
        new_short = max(round(target), 1)
        new_long = int(target * long / short)
        height, width = size
        return (new_short, new_long) if height <= width else (new_long, new_short)

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        window = self._plan_crop(size, rng) if rng.random() < self.crop else Window(0, 0, *size)
        short_side = _one_of(self._short_sides, rng)
        return Plan(window, self._fitted(window.size, short_side), mirror=rng.random() < self.mirror)

    def _plan_crop(self, size: Size, rng: np.random.Generator) -> Window:
        """The crop is drawn on a resized image, and taken from the image itself, which is then resampled only once."""
        height, width = size
        resized_height, resized_width = short_side_to(size, _one_of(self.crop_from, rng))
        crop_height = math.ceil(self._crop_side(resized_height, rng) * height / resized_height)
        crop_width = math.ceil(self._crop_side(resized_width, rng) * width / resized_width)
        return Window(pick(rng, 0, height - crop_height), pick(rng, 0, width - crop_width), crop_height, crop_width)

    def _crop_side(self, image_side: int, rng: np.random.Generator) -> int:
        smallest, largest = self.crop_sides
        return pick(rng, smallest, min(largest, image_side))

    def _render(self, sample: Sample, plan: Plan) -> Sample:
        placement = Placement.of(size_of(sample["image"]), plan.window, plan.size, plan.mirror and may_flip(sample))
        return moved(sample, fields_of(self), placement, resample=antialiased_window)


def _one_of(choices: tuple[int, ...], rng: np.random.Generator) -> int:
    return choices[pick(rng, 0, len(choices) - 1)]
