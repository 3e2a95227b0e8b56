"""The standard training pipeline of MMSegmentation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, pick
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, bilinear_window
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.windows import as_sides
from visionfeed.segmentation.recipes.class_share import ResizedMask
from visionfeed.segmentation.recipes.planned import PlannedRecipe

_CROP_TRIES = 10


class Colors(NamedTuple):
    brightness: float
    contrast: float
    contrast_first: bool  # before saturation and hue, or after them
    saturation: float
    hue: float  # in degrees


class Plan(NamedTuple):
    size: Size  # after resizing
    window: Window  # inside the resized image, so it may be smaller than the crop
    mirror: bool
    colors: Colors


@dataclass(frozen=True, kw_only=True)
class MMSeg(PlannedRecipe, SafeDefaults):
    """Resize at random, crop where no class dominates, mirror, recolour. Evaluation resizes to the two limits.

    The defaults are those for ADE20K and VOC. Cityscapes has `crop=(512, 1024), short_side=1024`.

    Args:
        crop: The side, or height and width, of a training crop. A smaller image is padded at the bottom and right.
        short_side: The limit on the short side. An image is made as large as both limits allow.
        long_side: The limit on the long side.
        scale_range: The range of the factor on both limits in training.
        max_class_share: A crop is drawn again, up to 10 times, if one class has this share of its labelled pixels
            or more; MMSegmentation's `cat_max_ratio`. With 1, every crop is taken.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        color: The chance of each of the four colour changes.
        brightness_shift: The largest change of brightness, in grey levels. Default: 32, unless the classes are shades.
        contrast: The range of the gain. Default: (0.5, 1.5), unless the classes are shades.
        saturation: The range of the saturation factor. Default: (0.5, 1.5), unless the classes are shades.
        hue: The largest turn of hue, in degrees. Default: 36, or 0 if the classes are colours.
        edges: Whether batches have Canny edge labels.
        edge_width: The width of an edge, in pixels.
        ignore_aware_edges: Mark as 255 the edges that exist only because of an ignored region.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int | tuple[int, int] = 512
    short_side: int = 512
    long_side: int = 2048
    scale_range: tuple[float, float] = (0.5, 2.0)
    max_class_share: float = 0.75
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    color: float = 0.5
    brightness_shift: float = default(32.0, unless=Cue.SHADE, then=0)
    contrast: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    saturation: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    hue: float = default(36.0, unless=Cue.HUE, then=0)
    edges: bool = False
    edge_width: int = 7
    ignore_aware_edges: bool = False
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD
    without_rgb = {"color": 0}

    def __post_init__(self) -> None:
        super().__post_init__()
        as_sides("crop", self.crop)
        require_range("scale_range", self.scale_range)
        smallest_side = self.short_side * self.scale_range[0]
        require(smallest_side >= 1, "short_side", self.short_side, "positive at the smallest scale")
        require(self.long_side >= self.short_side, "long_side", self.long_side, f"at least {self.short_side}")
        require(0 < self.max_class_share <= 1, "max_class_share", self.max_class_share, "above 0 and at most 1")
        for name in ("mirror", "color"):
            require_probability(name, getattr(self, name))
        for name in ("contrast", "saturation"):
            require_range(name, getattr(self, name), lowest=0)
        for name in ("brightness_shift", "hue"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")

    def eval_size(self, size: Size) -> Size:
        return self._fitted(size, scale=1)

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return self._render(sample, self._plan(sample["mask"], rng))

    def _fitted(self, size: Size, scale: float) -> Size:
        """The largest size of this shape within the scaled limits."""
        factor = min(int(self.long_side * scale) / max(size), int(self.short_side * scale) / min(size))
        height, width = (max(1, int(side * factor + 0.5)) for side in size)
        return height, width

    def _plan(self, mask: Array, rng: np.random.Generator) -> Plan:
        size = self._fitted(size_of(mask), rng.uniform(*self.scale_range))
        window = self._plan_crop(mask, size, rng)
        mirror = rng.random() < self.mirror
        return Plan(size, window, mirror, self._plan_colors(rng))

    def _plan_crop(self, mask: Array, size: Size, rng: np.random.Generator) -> Window:
        """The first crop that no class dominates or, after the last try, one more that is not tested."""
        tries = _CROP_TRIES if self.max_class_share < 1 else 0
        resized = ResizedMask(mask, size)
        refused = set()  # an image that is smaller than the crop gives the same window every time
        for _ in range(tries):
            window = self._any_crop(size, rng)
            if window not in refused and not resized.is_dominated(window, self.max_class_share):
                return window
            refused.add(window)
        return self._any_crop(size, rng)

    def _any_crop(self, size: Size, rng: np.random.Generator) -> Window:
        _, _, height, width = Window(0, 0, *as_sides("crop", self.crop)).clip(size)
        top = pick(rng, 0, size[0] - height)
        left = pick(rng, 0, size[1] - width)
        return Window(top, left, height, width)

    def _plan_colors(self, rng: np.random.Generator) -> Colors:
        def sometimes(low: float, high: float, otherwise: float) -> float:
            return rng.uniform(low, high) if rng.random() < self.color else otherwise

        return Colors(
            brightness=sometimes(-self.brightness_shift, self.brightness_shift, otherwise=0),
            contrast=sometimes(*self.contrast, otherwise=1),
            contrast_first=rng.random() < 0.5,
            saturation=sometimes(*self.saturation, otherwise=1),
            hue=sometimes(-self.hue, self.hue, otherwise=0),
        )

    def _render(self, sample: Sample, plan: Plan) -> Sample:
        image = _recolored(bilinear_window(sample["image"], plan.size, plan.window), plan.colors)
        maps = self._window_of_maps(sample, plan.size, plan.window, "floor")
        placement = Placement.of(size_of(sample["image"]), size=plan.size).framed(plan.window)
        sample = self._moved(sample, placement, image=image, **maps)
        if plan.mirror:
            sample = self.flipped(sample)
        return self._padded(sample, Window(0, 0, *plan.window.size), as_sides("crop", self.crop))


def _recolored(image: Array, colors: Colors) -> Array:
    if colors.brightness:
        image = color.linear(image, offset=colors.brightness)
    if colors.contrast != 1 and colors.contrast_first:
        image = color.linear(image, gain=colors.contrast)
    image = color.shift_hsv(image, colors.saturation, colors.hue)
    if colors.contrast != 1 and not colors.contrast_first:
        image = color.linear(image, gain=colors.contrast)
    return image
