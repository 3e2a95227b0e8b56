"""The recipe of the Single Shot MultiBox Detector (Liu et al., 2016), as lufficc/SSD has it."""

import math
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.core.samples.recipe import Channels, pick
from visionfeed.detection.matching import VARIANCES
from visionfeed.detection.priors import Priors, resolve_priors
from visionfeed.detection.recipe import DetectionRecipe
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, pad, resample

_CHANNEL_ORDERS = list(permutations(range(3)))
_CROP_TRIES = 50
_CROP_PICKS = 100  # the original picks for ever, and "no crop" comes up long before this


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
class SSD(DetectionRecipe):
    """Recolour, zoom out, crop, mirror, resize, and match boxes to priors. Evaluation resizes and matches.

    Args:
        priors: ssd300_voc, ssd300_coco, ssd512_voc, ssd512_coco, or your own Priors.
        size: The side of the image. Default: that of the priors. Any other needs `matching` off.
        matching: Whether batches have `prior_labels` and `prior_offsets`.
        iou_threshold: The overlap from which a prior is positive.
        variances: Divide the offsets of centre and size.
        color: The chance of each colour change.
        brightness_shift: The largest change of brightness, in grey levels.
        contrast: The range of the contrast factor.
        saturation: The range of the saturation factor.
        hue: The largest turn of hue, in degrees.
        swap_channels: Whether the colour changes include reordering the channels.
        zoom_out: The chance of placing the image on a larger canvas.
        max_zoom: The largest canvas, as a multiple of the image's sides.
        crop_ious: The best overlaps that a crop may be asked for. "No crop" is one more choice; empty never crops.
        crop_scale: The range of a crop's sides, as shares of the canvas's.
        crop_aspect: The range of a crop's width over its height.
        mirror: The chance of mirroring.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1. The default leaves grey levels, as published.
    """

    priors: str | Priors = "ssd300_voc"
    size: int | None = None
    matching: bool = True
    iou_threshold: float = 0.5
    variances: tuple[float, float] = VARIANCES
    color: float = 0.5
    brightness_shift: float = 32.0
    contrast: tuple[float, float] = (0.5, 1.5)
    saturation: tuple[float, float] = (0.5, 1.5)
    hue: float = 18.0
    swap_channels: bool = True
    zoom_out: float = 0.5
    max_zoom: float = 4.0
    crop_ious: tuple[float, ...] = (0.0, 0.1, 0.3, 0.7, 0.9)
    crop_scale: tuple[float, float] = (0.3, 1.0)
    crop_aspect: tuple[float, float] = (0.5, 2.0)
    mirror: float = 0.5
    mean: Channels = (123 / 255, 117 / 255, 104 / 255)
    std: Channels = (1 / 255, 1 / 255, 1 / 255)

    def __post_init__(self) -> None:
        super().__post_init__()
        side = resolve_priors(self.priors).size
        fits = self.size in (None, side) or (not self.matching and (self.size or 0) > 0)
        require(fits, "size", self.size, f"{side} for these priors (choose others, or set matching=False)")
        for name in ("color", "zoom_out", "mirror"):
            require_probability(name, getattr(self, name))
        for name in ("contrast", "saturation", "crop_scale", "crop_aspect"):
            require_range(name, getattr(self, name))
        require(self.crop_scale[1] <= 1, "crop_scale", self.crop_scale, "at most 1")
        require(self.max_zoom >= 1, "max_zoom", self.max_zoom, "at least 1")

    def augment(self, image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        plan = self._plan(size_of(image), boxes, rng)
        return self._render(image, plan), self._move(boxes, plan), plan.kept

    def eval_size(self, size: Size) -> Size:
        return self._side, self._side

    def least_size(self, training: bool) -> Size:
        side = math.ceil(self._side / min(self.crop_scale[0] if training and self.crop_ious else 1, 0.5))
        return side, side

    @property
    def _side(self) -> int:
        return self.size or resolve_priors(self.priors).size

    def _plan(self, size: Size, boxes: Array, rng: np.random.Generator) -> Plan:
        canvas = Window(0, 0, *size)
        if rng.random() < self.zoom_out:
            zoom = rng.uniform(1, self.max_zoom)
            top, left = (-int(rng.random() * (zoom - 1) * side) for side in size)
            canvas = Window(top, left, int(size[0] * zoom), int(size[1] * zoom))
        return Plan(self._plan_colors(rng), *self._plan_crop(canvas, boxes, rng), rng.random() < self.mirror)

    def _plan_colors(self, rng: np.random.Generator) -> Colors:
        on = (rng.random(5) < self.color).tolist()
        return Colors(
            brightness=rng.uniform(-self.brightness_shift, self.brightness_shift) if on[0] else 0,
            contrast=rng.uniform(*self.contrast) if on[1] else 1,
            contrast_first=rng.random() < 0.5,
            saturation=rng.uniform(*self.saturation) if on[2] else 1,
            hue=rng.uniform(-self.hue, self.hue) if on[3] else 0,
            channels=_CHANNEL_ORDERS[pick(rng, 0, 5) if on[4] and self.swap_channels else 0],
        )

    def _plan_crop(self, canvas: Window, boxes: Array, rng: np.random.Generator) -> tuple[Window, Array]:
        """All tries of a pick are made at once, as arrays [x or y, try, box]."""
        extent, origin = np.array([[canvas.width, canvas.height], [canvas.left, canvas.top]])[..., None, None]
        box_low, box_high = boxes.T.reshape(2, 2, 1, -1)
        centers, areas = (box_low + box_high) / 2, np.multiply(*(box_high - box_low))
        for _ in range(_CROP_PICKS):
            choice = pick(rng, 0, len(self.crop_ious))
            if choice == len(self.crop_ious) or not len(boxes):
                break
            sides = rng.uniform(*self.crop_scale, (2, _CROP_TRIES, 1)) * extent
            corner = rng.random(sides.shape) * (extent - sides) + origin
            low, high = np.floor(corner), np.floor(corner + sides)
            shared = np.multiply(*np.maximum(np.minimum(high, box_high) - np.maximum(low, box_low), 0))
            overlap = (shared / (np.multiply(*(high - low)) + areas - shared)).max(axis=1)
            inside = np.logical_and(*((low < centers) & (centers < high)))
            aspect = sides[0, :, 0] / sides[1, :, 0]
            good = (overlap >= self.crop_ious[choice]) & inside.any(axis=1)
            good &= (self.crop_aspect[0] <= aspect) & (aspect <= self.crop_aspect[1])
            if good[first := good.argmax()]:
                left, top, right, bottom = map(int, (*low[:, first, 0], *high[:, first, 0]))
                return Window(top, left, bottom - top, right - left), np.flatnonzero(inside[first])
        return canvas, np.arange(len(boxes))

    def _render(self, image: Array, plan: Plan) -> Array:
        """Only the part of the output that shows the image is resampled and recoloured. The canvas is never built."""
        window, side = plan.window, self._side
        seen = window.clip(size_of(image))
        place = seen.within(window)
        # One pixel of canvas around the image is all that bilinear sampling can reach.
        source = place.grow(1).clip((window.height, window.width))
        pixels = pad(image[seen.slices], place.within(source), (source.height, source.width), self.fill)
        step = window.height / side, window.width / side
        touched, covered = _cells(place, step, reach=0.5).clip((side, side)), _cells(place, step, reach=0)
        if not touched.height or not touched.width:
            return np.full((side, side, 3), self.fill, np.uint8)
        origin = touched.top * step[0] - source.top, touched.left * step[1] - source.left
        pixels = resample(pixels, (touched.height, touched.width), origin, step)
        content = pixels[covered.within(touched).slices]
        if content.size and (recolored := recolor(content, plan.colors)) is not content:
            content[...] = recolored
        pixels = pad(pixels, touched, (side, side), self.fill)
        return pixels[:, ::-1] if plan.mirror else pixels

    def _move(self, boxes: Array, plan: Plan) -> Array:
        top, left, height, width = plan.window
        shares = ((boxes[plan.kept] - (left, top, left, top)) / (width, height, width, height)).clip(0, 1)
        if plan.mirror:
            shares[:, [0, 2]] = 1 - shares[:, [2, 0]]
        return np.asarray(shares * self._side)


def recolor(image: Array, colors: Colors) -> Array:
    before, after = (colors.contrast, 1.0) if colors.contrast_first else (1.0, colors.contrast)
    if before != 1 or colors.brightness:
        image = color.linear(image, before, before * colors.brightness)
    image = color.shift_hsv(image, colors.saturation, colors.hue)
    if after != 1:
        image = color.linear(image, after)
    return image if colors.channels == (0, 1, 2) else cv2.transform(image, np.eye(3)[list(colors.channels)])


def _cells(place: Window, step: tuple[float, float], reach: float) -> Window:
    """The output pixels whose centres lie within `reach` source pixels of a place."""
    top, left = (math.ceil((start - reach) / size - 0.5) for start, size in zip(place[:2], step, strict=True))
    bottom = math.ceil((place.top + place.height + reach) / step[0] - 0.5)
    right = math.ceil((place.left + place.width + reach) / step[1] - 0.5)
    return Window(top, left, bottom - top, right - left)
