"""The recipe of the Single Shot MultiBox Detector (Liu et al., 2016), as lufficc/SSD has it."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.objects import may_flip, with_objects
from visionfeed.core.samples.recipe import Channels, fields_of, is_users_own, pick
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.detection.recipes.base import DetectionRecipe, Limits
from visionfeed.detection.recipes.matching import VARIANCES
from visionfeed.detection.recipes.priors import Priors, resolve_priors
from visionfeed.detection.recipes.ssd_crop import CropSampler
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, filled, pad, resample
from visionfeed.imaging.placement import Placement

_CHANNEL_ORDERS = list(permutations(range(3)))
_REORDERING = {order: np.eye(3)[list(order)] for order in _CHANNEL_ORDERS}


class Colors(NamedTuple):
    brightness: float = 0
    contrast: float = 1
    contrast_first: bool = False
    saturation: float = 1
    hue: float = 0
    channels: tuple[int, ...] = (0, 1, 2)


class Plan(NamedTuple):
    colors: Colors
    window: Window  # in the image's pixels; after zooming out it overhangs the image
    kept: Array  # the positions of the boxes that stay
    mirror: bool


@dataclass(frozen=True, kw_only=True)
class SSD(DetectionRecipe, SafeDefaults):
    """Recolour, zoom out, crop, flip, resize, and match boxes to priors. Evaluation resizes and matches.

    Args:
        priors: ssd300_voc, ssd300_coco, ssd512_voc, ssd512_coco, or your own Priors.
        size: The side of the image. Default: that of the priors. Any other needs `matching` off.
        matching: Whether batches have `prior_labels` and `prior_offsets`.
        iou_threshold: The overlap from which a prior is positive.
        variances: Divide the offsets of centre and size.
        color: The chance of each colour change.
        brightness_shift: The largest change of brightness, in grey levels. Default: 32, unless the classes are shades.
        contrast: The range of the contrast factor. Default: (0.5, 1.5), unless the classes are shades.
        saturation: The range of the saturation factor. Default: (0.5, 1.5), unless the classes are shades.
        hue: The largest turn of hue, in degrees. Default: 18, or 0 if the classes are colours.
        swap_channels: Whether channels may be reordered. Default: yes, unless the classes are colours.
        zoom_out: The chance of placing the image on a larger canvas.
        max_zoom: The largest canvas, as a multiple of the image's sides.
        crop_ious: The best overlaps that a crop may be asked for. "No crop" is one more choice; empty never crops.
        crop_scale: The range of a crop's sides, as fractions of the canvas's.
        crop_aspect: The range of a crop's width over its height.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1. The default leaves grey levels, as published.
    """

    priors: str | Priors = "ssd300_voc"
    size: int | None = None
    matching: bool = True
    iou_threshold: float = 0.5
    variances: tuple[float, float] = VARIANCES
    color: float = 0.5
    brightness_shift: float = default(32.0, unless=Cue.SHADE, then=0)
    contrast: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    saturation: tuple[float, float] = default((0.5, 1.5), unless=Cue.SHADE, then=(1, 1))
    hue: float = default(18.0, unless=Cue.HUE, then=0)
    swap_channels: bool = default(True, unless=Cue.HUE, then=False)
    zoom_out: float = 0.5
    max_zoom: float = 4.0
    crop_ious: tuple[float, ...] = (0.0, 0.1, 0.3, 0.7, 0.9)
    crop_scale: tuple[float, float] = (0.3, 1.0)
    crop_aspect: tuple[float, float] = (0.5, 2.0)
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    mean: Channels = (123 / 255, 117 / 255, 104 / 255)
    std: Channels = (1 / 255, 1 / 255, 1 / 255)
    without_rgb = {"color": 0}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.priors, str):  # a checkpoint has their fields in a dict
            object.__setattr__(self, "priors", resolve_priors(self.priors))
        side = resolve_priors(self.priors).size
        fits = self.size in (None, side) or (not self.matching and (self.size or 0) > 0)
        require(fits, "size", self.size, f"{side} for these priors (choose others, or set matching=False)")
        for name in ("color", "zoom_out", "mirror"):
            require_probability(name, getattr(self, name))
        for name in ("contrast", "saturation", "crop_scale", "crop_aspect"):
            require_range(name, getattr(self, name))
        require(self.crop_scale[1] <= 1, "crop_scale", self.crop_scale, "at most 1")
        require(self.max_zoom >= 1, "max_zoom", self.max_zoom, "at least 1")

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)
        return self._augmented(sample, context.rng)

    def augment(self, image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        sample = self._augmented({"image": image, "boxes": boxes, "labels": np.arange(len(boxes))}, rng)
        return sample["image"], sample["boxes"], sample["labels"]

    def eval_size(self, size: Size) -> Size:
        return self._side, self._side

    def least_size(self, training: bool) -> Size:
        smallest_crop = self.crop_scale[0] if training and self.crop_ious else 1
        side = math.ceil(self._side / min(smallest_crop, 0.5))  # at least twice the output, or resizing would alias
        return side, side

    @property
    def _limits(self) -> Limits:
        return Limits(self._side)

    @cached_property
    def _side(self) -> int:
        return self.size or resolve_priors(self.priors).size

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        image = sample["image"]
        plan = self._plan(size_of(image), sample["boxes"], rng, may_flip(sample))
        if len(plan.kept) < len(sample["boxes"]):
            sample = with_objects(sample, fields_of(self), plan.kept)
        placement = Placement.of(size_of(image), plan.window, (self._side, self._side), plan.mirror)
        sample = self._moved(sample, placement, image=image)  # before the pixels push NumPy out of the CPU's cache
        sample["image"] = self._render(image, plan)
        return sample

    def _plan(self, size: Size, boxes: Array, rng: np.random.Generator, may_mirror: bool = True) -> Plan:
        canvas = Window(0, 0, *size)
        if rng.random() < self.zoom_out:
            zoom = rng.uniform(1, self.max_zoom)
            height, width = size
            rows_above = int(rng.random() * (zoom - 1) * height)
            columns_before = int(rng.random() * (zoom - 1) * width)
            canvas = Window(-rows_above, -columns_before, int(height * zoom), int(width * zoom))
        colors = self._plan_colors(rng)
        crop = CropSampler(self.crop_ious, self.crop_scale, self.crop_aspect).draw(canvas, boxes, rng)
        mirror = rng.random() < self.mirror and may_mirror
        return Plan(colors, crop.window, crop.kept, mirror)

    def _plan_colors(self, rng: np.random.Generator) -> Colors:
        brightness, contrast, saturation, hue, channels = (rng.random(5) < self.color).tolist()
        return Colors(
            brightness=rng.uniform(-self.brightness_shift, self.brightness_shift) if brightness else 0,
            contrast=rng.uniform(*self.contrast) if contrast else 1,
            contrast_first=rng.random() < 0.5,
            saturation=rng.uniform(*self.saturation) if saturation else 1,
            hue=rng.uniform(-self.hue, self.hue) if hue else 0,
            channels=_CHANNEL_ORDERS[pick(rng, 0, 5) if channels and self.swap_channels else 0],
        )

    def _render(self, image: Array, plan: Plan) -> Array:
        """Only the part of the output that shows the image is resampled and recoloured. The canvas is never built."""
        window = plan.window
        output_size = self._side, self._side
        step = window.height / self._side, window.width / self._side  # canvas pixels to an output pixel
        seen = window.clip(size_of(image))
        place = seen.within(window)
        touched = _output_pixels(place, step, reach=0.5).clip(output_size)  # those that take anything from the image
        covered = _output_pixels(place, step, reach=0)  # those that are more image than canvas
        if not touched.height or not touched.width:
            return filled(output_size, image, self.fill)

        # One pixel of canvas around the image is all that bilinear sampling can reach.
        bordered = place.grow(1).clip(window.size)
        pixels = pad(image[seen.slices], place.within(bordered), bordered.size, self.fill)
        origin = touched.top * step[0] - bordered.top, touched.left * step[1] - bordered.left
        pixels = resample(pixels, touched.size, origin, step)

        inside = covered.within(touched).slices
        if covered == touched:
            pixels = recolor(pixels, plan.colors)
        elif pixels[inside].size:
            pixels[inside] = recolor(pixels[inside], plan.colors)
        pixels = pad(pixels, touched, output_size, self.fill)
        return pixels[:, ::-1] if plan.mirror else pixels


def recolor(image: Array, colors: Colors) -> Array:
    early_contrast = colors.contrast if colors.contrast_first else 1.0
    late_contrast = 1.0 if colors.contrast_first else colors.contrast
    if early_contrast != 1 or colors.brightness:
        image = color.linear(image, gain=early_contrast, offset=early_contrast * colors.brightness)
    image = color.shift_hsv(image, colors.saturation, colors.hue)
    if late_contrast != 1 or colors.channels != (0, 1, 2):
        image = cv2.transform(image, late_contrast * _REORDERING[colors.channels])
    return image


def _output_pixels(place: Window, step: tuple[float, float], reach: float) -> Window:
    """The output pixels whose centres lie within `reach` source pixels of a place."""
    top = math.ceil((place.top - reach) / step[0] - 0.5)
    left = math.ceil((place.left - reach) / step[1] - 0.5)
    bottom = math.ceil((place.top + place.height + reach) / step[0] - 0.5)
    right = math.ceil((place.left + place.width + reach) / step[1] - 0.5)
    return Window(top, left, bottom - top, right - left)
