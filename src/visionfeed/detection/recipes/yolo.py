"""The mosaic recipe of the YOLO detectors, with the defaults that Ultralytics trains them with."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import MAP_KINDS, Kind, Sample
from visionfeed.core.samples.moving import resized
from visionfeed.core.samples.objects import joined_objects, may_flip
from visionfeed.core.samples.recipe import Channels, fields_of
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.detection.recipes.base import DetectionRecipe, Limits
from visionfeed.detection.recipes.matching import VARIANCES
from visionfeed.detection.recipes.mosaic import GREY, LEAST_SIDE, Scene, centered, long_side_to, render
from visionfeed.detection.recipes.priors import Priors, fitted_priors
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging import affine
from visionfeed.imaging.arrays import Array, Fill, Size, size_of
from visionfeed.imaging.color_matrix import recolored
from visionfeed.imaging.geometry import Window, bilinear_window
from visionfeed.imaging.kernels import blended

_MIXUP_ALPHA = 32  # keeps the weight near a half, since the boxes of both images count in full


class Colors(NamedTuple):
    hue: float
    saturation: float
    brightness: float


class Plan(NamedTuple):
    scene: Scene
    mixed_in: Scene | None
    weight: float  # of `scene` in the mix
    colors: Colors | None


@dataclass(frozen=True, kw_only=True)
class YOLO(DetectionRecipe, SafeDefaults):
    """Mosaic of four images, scale and shift, mixup, recolour and flip. Evaluation letterboxes.

    Args:
        size: The side of the image.
        mosaic: The chance of joining four images.
        mixup: The chance of blending with another sample, which gets its own mosaic, scale and shift.
        mosaic_epochs: Mosaic and mixup apply while the epoch, counted from 0, is below this. Default: always.
        color: The chance of changing the colours.
        hue: The largest turn of hue, in degrees. Default: 5.4, or 0 if the classes are colours.
        saturation: The range of the saturation factor. Default: (0.3, 1.7), unless the classes are shades.
        brightness: The range of the brightness factor. Default: (0.6, 1.4), unless the classes are shades.
        scale_range: The range of the zoom. At 1, an image's long side is `size`.
        translate: The largest shift along each axis, as a fraction of `size`.
        rotation: The largest rotation, in degrees.
        shear: The largest shear along each axis, in degrees.
        mirror: The chance of flipping from left to right. Default: 0.5, or 0 if the classes are directions.
        flip_vertical: The chance of flipping upside down.
        matching: Whether batches have `prior_labels` and `prior_offsets`, on priors that fit `size`.
        iou_threshold: The overlap from which a prior is positive.
        variances: Divide the offsets of centre and size.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    size: int = 640
    mosaic: float = 1.0
    mixup: float = 0.0
    mosaic_epochs: int | None = None
    color: float = 1.0
    hue: float = default(5.4, unless=Cue.HUE, then=0)
    saturation: tuple[float, float] = default((0.3, 1.7), unless=Cue.SHADE, then=(1, 1))
    brightness: tuple[float, float] = default((0.6, 1.4), unless=Cue.SHADE, then=(1, 1))
    scale_range: tuple[float, float] = (0.5, 1.5)
    translate: float = 0.1
    rotation: float = 0.0
    shear: float = 0.0
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    flip_vertical: float = 0.0
    matching: bool = False
    iou_threshold: float = 0.5
    variances: tuple[float, float] = VARIANCES
    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)
    without_rgb = {"color": 0}

    def __post_init__(self) -> None:
        require(self.size > 0, "size", self.size, "positive")  # first, since the priors are made from it
        super().__post_init__()
        for name in ("mosaic", "mixup", "color", "mirror", "flip_vertical"):
            require_probability(name, getattr(self, name))
        require((self.mosaic_epochs or 0) >= 0, "mosaic_epochs", self.mosaic_epochs, "0 or more")
        require_range("saturation", self.saturation, lowest=0)
        require_range("brightness", self.brightness)
        require_range("scale_range", self.scale_range)
        require(0 <= self.hue <= 180, "hue", self.hue, "between 0 and 180 degrees")
        require(0 <= self.translate <= 1, "translate", self.translate, "between 0 and 1")
        require(0 <= self.rotation <= 180, "rotation", self.rotation, "between 0 and 180 degrees")
        require(0 <= self.shear < 45, "shear", self.shear, "at least 0 and below 45 degrees")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        """Shrink a large image. A small one is left for the warp to enlarge, which keeps the cache small too."""
        is_large = max(size_of(sample["image"])) > self.size
        return self._fitted(sample) if is_large and not self._tile else sample

    def training_step(self, sample: Sample, context: Context) -> Sample:
        maps = fields_of(self).keys_of(sample, *MAP_KINDS)
        require(not (maps and self.mixup), "mixup", self.mixup, f"0, since the maps {maps} cannot be blended")
        plan = self._plan(context.epoch, context.rng, may_flip(sample))
        sample = self._render(plan.scene, sample, context)
        if plan.mixed_in:
            other = self._render(plan.mixed_in, context.other_sample(), context)
            sample = self._mixed(sample, other, plan.weight)
        if plan.colors:
            sample["image"] = recolored(sample["image"], *plan.colors)
        return sample

    def evaluation_step(self, sample: Sample) -> Sample:
        if self._tile:
            return super().evaluation_step(sample)
        sample = self._fitted(sample)
        place = centered(size_of(sample["image"]), self.size)
        return self.cropped(sample, Window(0, 0, self.size, self.size).within(place))

    def eval_size(self, size: Size) -> Size:
        """The size of an image inside its letterbox."""
        return long_side_to(size, self.size)

    def least_size(self, training: bool) -> Size:
        return self.size, self.size

    @cached_property
    def priors(self) -> Priors:  # type: ignore[override]
        return fitted_priors(self.size)

    @cached_property
    def fill(self) -> Fill:
        return GREY

    def _fixed_settings(self, training: bool) -> object:
        return None if self._tile else ("long side", self.size)

    @property
    def _limits(self) -> Limits:
        return Limits(self.size, LEAST_SIDE, zoom=sum(self.scale_range) / 2)

    def _evaluated_boxes(self, boxes: Array, size: Size) -> Array:
        onto_letterbox = affine.stretching((1, 1), centered(self.eval_size(size), self.size))
        return np.asarray(onto_letterbox.boxes(boxes) / self.size, np.float32)

    def _fitted(self, sample: Sample) -> Sample:
        sample = self._reduced(sample)
        return resized(sample, fields_of(self), self.eval_size(size_of(sample["image"])), bilinear_window)

    def _plan(self, epoch: int, rng: np.random.Generator, may_mirror: bool = True) -> Plan:
        is_open = self.mosaic_epochs is None or epoch < self.mosaic_epochs
        flips = affine.scaling(_sign(self.mirror * may_mirror, rng), _sign(self.flip_vertical * may_mirror, rng))
        scene = self._plan_scene(is_open, flips, rng)
        colors = self._plan_colors(rng) if rng.random() < self.color else None
        if is_open and rng.random() < self.mixup:
            mixed_in = self._plan_scene(is_open, flips, rng)
            return Plan(scene, mixed_in, rng.beta(_MIXUP_ALPHA, _MIXUP_ALPHA), colors)
        return Plan(scene, None, 1.0, colors)

    def _plan_scene(self, is_open: bool, flips: affine.Affine, rng: np.random.Generator) -> Scene:
        half = self.size / 2
        junction = None
        if is_open and rng.random() < self.mosaic:
            junction = int(rng.uniform(half, 3 * half)), int(rng.uniform(half, 3 * half))
        canvas_center = self.size if junction else half
        scale = rng.uniform(*self.scale_range)
        shift = (rng.uniform(-self.translate, self.translate, 2) * self.size).tolist()

        matrix = affine.scaling(scale, scale) @ affine.translation(-canvas_center, -canvas_center)
        matrix = affine.turning(rng.uniform(-self.rotation, self.rotation)) @ matrix
        matrix = affine.shearing(*rng.uniform(-self.shear, self.shear, 2)) @ matrix
        matrix = affine.translation(half, half) @ flips @ affine.translation(*shift) @ matrix
        return Scene(self.size, junction, matrix, scale)

    def _plan_colors(self, rng: np.random.Generator) -> Colors:
        return Colors(rng.uniform(-self.hue, self.hue), rng.uniform(*self.saturation), rng.uniform(*self.brightness))

    def _render(self, scene: Scene, first: Sample, context: Context) -> Sample:
        others = {tile: context.other_sample() for tile in scene.other_tiles()}
        return render(scene, {0: first} | others, fields_of(self), self.fill)

    def _mixed(self, sample: Sample, other: Sample, weight: float) -> Sample:
        fields = fields_of(self)
        mixed = sample | joined_objects([sample, other], fields)
        for key in fields.keys_of(sample, Kind.IMAGE):
            mixed[key] = blended(sample[key], other[key], 1 - weight)
        return mixed


def _sign(chance_of_minus: float, rng: np.random.Generator) -> int:
    return -1 if rng.random() < chance_of_minus else 1
