"""The DeepLab recipe (Chen et al.), as PyTorch_DeepLab has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples import moving
from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, fields_of, pick
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging import color, randaugment
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, antialiased_window, resize, rotation, short_side_to, warp
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.randaugment import NAMES, draw_operation, operation_names
from visionfeed.imaging.windows import as_sides
from visionfeed.segmentation.recipes.planned import PlannedRecipe

_MOST_ELONGATED = 16


class Plan(NamedTuple):
    size: Size  # after resizing
    degrees: float
    window: Window  # of the resized and rotated image; it overhangs one that is smaller than the crop
    mirror: bool
    operations: list[randaugment.Operation]  # on the whole resized image


@dataclass(frozen=True, kw_only=True)
class DeepLab(PlannedRecipe, SafeDefaults):
    """Resize at random, optionally recolour and rotate, crop, mirror. Evaluation resizes the short side.

    Args:
        crop: The side, or height and width, of a training crop. A smaller image is placed in it at random.
        base_size: The short side in evaluation.
        scale_range: The range of the short side in training, as multiples of `base_size`.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        randaugment: The number of RandAugment operations, drawn from timm's 15; published: 2.
        magnitude: The strength of RandAugment, in 0..1, which is a tenth of timm's.
        jitter: Whether to change brightness, contrast, saturation and hue, in random order.
        brightness: The range of the jitter's brightness factor. Default: (0.5, 1.5), unless the classes are shades.
        contrast: The range of the jitter's contrast factor. Default: (0.5, 1.5), unless the classes are shades.
        saturation: The range of the jitter's saturation factor. Default: (0.5, 2), unless the classes are shades.
        hue: The jitter's largest turn of hue, in degrees. Default: 18, or 0 if the classes are colours.
        noise: The largest sigma of Gaussian noise, in grey levels; published: 10.
        rotation: The largest rotation, in degrees; published: 10.
        rotation_chance: The chance of rotating.
        edges: Whether batches have Canny edge labels.
        edge_width: The width of an edge, in pixels.
        ignore_aware_edges: Mark as 255 the edges that exist only because of an ignored region.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int | tuple[int, int] = 481
    base_size: int = 513
    scale_range: tuple[float, float] = (0.5, 2.0)
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    randaugment: int = 0
    magnitude: float = 1 / 3
    jitter: bool = False
    brightness: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    contrast: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    saturation: tuple[float, float] = default((0.5, 2.0), unless=Cue.SHADE, then=(1, 1))
    hue: float = default(18.0, unless=Cue.HUE, then=0)
    noise: float = 0.0
    rotation: float = 0.0
    rotation_chance: float = 0.5
    edges: bool = False
    edge_width: int = 7
    ignore_aware_edges: bool = False
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD
    without_rgb = {"jitter": False, "noise": 0, "_operation_names": operation_names(may_recolor=False, may_turn=True)}
    _operation_names = NAMES

    def __post_init__(self) -> None:
        super().__post_init__()
        as_sides("crop", self.crop)
        require_range("scale_range", self.scale_range)
        require(
            self.base_size * self.scale_range[0] >= 1, "base_size", self.base_size, "positive at the smallest scale"
        )
        for name in ("brightness", "contrast", "saturation"):
            require_range(name, getattr(self, name), lowest=0)
        for name in ("mirror", "magnitude", "rotation_chance"):
            require_probability(name, getattr(self, name))
        for name in ("randaugment", "hue", "noise", "rotation"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")

    def eval_size(self, size: Size) -> Size:
        return _resized(size, self.base_size)

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return self._render(sample, self._plan(size_of(sample["image"]), rng), rng)

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        shortest, longest = (int(self.base_size * factor) for factor in self.scale_range)
        size = _resized(size, pick(rng, shortest, longest))
        rotates = self.rotation > 0 and rng.random() < self.rotation_chance
        degrees = rng.uniform(-1, 1) * self.rotation if rotates else 0
        height, width = rotation(size, degrees)[1] if degrees else size
        crop_height, crop_width = as_sides("crop", self.crop)
        top = _crop_start(height - crop_height, rng)
        left = _crop_start(width - crop_width, rng)
        mirror = rng.random() < self.mirror
        operations = [draw_operation(self.magnitude, rng, self._operation_names) for _ in range(self.randaugment)]
        return Plan(size, degrees, Window(top, left, crop_height, crop_width), mirror, operations)

    def _render(self, sample: Sample, plan: Plan, rng: np.random.Generator) -> Sample:
        if plan.degrees:
            whole = self._resized_window(sample, plan, Window(0, 0, *plan.size), rng)
            matrix, _ = rotation(plan.size, plan.degrees)
            image = warp(whole["image"], matrix, plan.window, self.fill)
            sample = self._moved(whole, Placement.of_warp(matrix, plan.size, plan.window), image=image)
        else:
            seen = plan.window.clip(plan.size)
            content = self._resized_window(sample, plan, seen, rng)
            sample = self._padded(content, seen.within(plan.window), plan.window.size)
        return moving.flipped(sample, fields_of(self)) if plan.mirror else sample

    def _resized_window(self, sample: Sample, plan: Plan, window: Window, rng: np.random.Generator) -> Sample:
        """A window of the sample after resizing, jitter, noise and RandAugment."""
        stages = randaugment.stages(plan.operations, plan.size, window)
        needed = stages[0].source if stages else window
        if plan.degrees:
            image = resize(sample["image"], plan.size)[needed.slices]
        else:
            image = antialiased_window(sample["image"], plan.size, needed)
        image = self._recolor(image, rng)
        maps = self._window_of_maps(sample, plan.size, needed, "center")
        placement = Placement.of(size_of(sample["image"]), size=plan.size).framed(needed)
        sample = self._moved(sample, placement, image=image, **maps)
        for stage in stages:
            sample = self._moved(sample, stage.placement, image=stage.on_image(sample["image"], self.fill))
        return sample

    def _recolor(self, image: Array, rng: np.random.Generator) -> Array:
        for step in rng.permutation(4) if self.jitter else ():
            if step == 0:
                image = color.linear(image, rng.uniform(*self.brightness))
            elif step == 1:
                image = color.contrast(image, rng.uniform(*self.contrast))
            elif step == 2:
                image = color.saturate(image, rng.uniform(*self.saturation))
            else:
                image = color.shift_hsv(image, degrees=rng.uniform(-self.hue, self.hue))
        return color.add_noise(image, rng.uniform(0, self.noise), rng) if self.noise else image


def _resized(size: Size, short_side: int) -> Size:
    """A long strip is enlarged less, or not at all, since it would take gigabytes."""
    longest = max(*size, _MOST_ELONGATED * short_side)
    return short_side_to(size, max(1, min(short_side, longest * min(size) // max(size))))


def _crop_start(room: int, rng: np.random.Generator) -> int:
    """Anywhere in a larger image, and anywhere around a smaller one, whose room is negative."""
    return pick(rng, min(room, 0), max(room, 0))
