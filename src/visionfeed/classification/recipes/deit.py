"""The ImageNet recipe of DeiT (Touvron et al., 2021), as timm has it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from visionfeed.classification.recipes import crops, mixing
from visionfeed.classification.recipes.base import SMOOTHING, ClassificationRecipe
from visionfeed.classification.recipes.erasing import draw_erased_window, erase
from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_BOX, PIXEL_KINDS, Sample
from visionfeed.core.samples.moving import moved, resized
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, fields_of, is_users_own
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.errors import BadArgument, require, require_probability, require_range
from visionfeed.imaging.arrays import Array, Size, contiguous, size_of
from visionfeed.imaging.geometry import Interpolation, Window, cut, interpolated, short_side_to
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.randaugment import Operation, draw_operation, operation_names, whole_stage


class Plan(NamedTuple):
    """What happens to one sample before it is mixed."""

    window: Window
    mirror: bool
    operations: list[Operation]
    erased: Window | None


@dataclass(frozen=True, kw_only=True)
class DeiT(ClassificationRecipe, SafeDefaults):
    """Random resized crop, mirror, RandAugment, erasing, then mixup or CutMix. Evaluation crops the centre.

    Training batches also have `target`, the mixed and smoothed labels. With `randaugment`, `erasing`, both alphas and
    `smoothing` at 0, this is the plain ImageNet recipe.

    Args:
        size: The side of the images in a batch.
        crop_area: The range of a crop's share of the image.
        crop_aspect: The range of a crop's width over its height.
        interpolation: How images are resized: bicubic or bilinear.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        randaugment: The number of RandAugment operations that are drawn, from timm's 15.
        color_operations: Whether they include the 9 that change colours. Default: yes, unless the classes are colours.
        turning_operations: Whether they include rotation and shear. Default: yes, unless the classes are directions.
        operation_chance: The chance that each drawn operation runs.
        magnitude: The strength of RandAugment, in 0..1, which is a tenth of timm's.
        magnitude_std: The standard deviation of each operation's magnitude.
        erasing: The chance of filling a rectangle with noise.
        mixup_alpha: Mixup's weight is drawn from Beta(alpha, alpha). 0 turns mixup off.
        cutmix_alpha: The same for the area of CutMix's box.
        mix_chance: The chance that a step's samples are mixed.
        cutmix_chance: The chance that a mixed step uses CutMix, if both kinds are on.
        smoothing: The share of `target` that is spread over all classes.
        eval_crop: The centre crop's share of the short side in evaluation; timm's `crop_pct`.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    size: int = 224
    crop_area: tuple[float, float] = (0.08, 1.0)
    crop_aspect: tuple[float, float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bicubic"
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    randaugment: int = 2
    color_operations: bool = default(True, unless=Cue.HUE, then=False)
    turning_operations: bool = default(True, unless=Cue.DIRECTION, then=False)
    operation_chance: float = 0.5
    magnitude: float = 0.9
    magnitude_std: float = 0.05
    erasing: float = 0.25
    mixup_alpha: float = 0.8
    cutmix_alpha: float = 1.0
    mix_chance: float = 1.0
    cutmix_chance: float = 0.5
    smoothing: float = 0.1
    eval_crop: float = 0.875
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD
    without_rgb = {"color_operations": False}

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size > 0, "size", self.size, "positive")
        require_range("crop_area", self.crop_area)
        require_range("crop_aspect", self.crop_aspect)
        is_known = self.interpolation in get_args(Interpolation)
        require(is_known, "interpolation", self.interpolation, "'bicubic' or 'bilinear'")
        require(0 < self.eval_crop <= 1, "eval_crop", self.eval_crop, "above 0 and at most 1")
        for name in ("mirror", "operation_chance", "magnitude", "erasing", "mix_chance", "cutmix_chance", "smoothing"):
            require_probability(name, getattr(self, name))
        for name in ("randaugment", "magnitude_std", "mixup_alpha", "cutmix_alpha"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        sample = super().fixed_step(sample, path, training)
        if training:
            return sample
        sample = self.cropped(sample, crops.middle_of_strip(size_of(sample["image"])))
        del sample[ORIGINAL_BOX]
        size = short_side_to(crops.whole_size(sample, size_of(sample["image"])), self._eval_side)
        return resized(sample, fields_of(self), size, self._interpolated)

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if self._mixes and context.step_rng.random() < self.mix_chance:
            own, partner = context.with_partner(self._unmixed)
            mix = self._plan_mix(size_of(own["image"]), context.step_rng)
            sample = mixing.mixed(own, partner, mix, fields_of(self))
        else:
            sample = self._unmixed(sample, context)
        return sample | {SMOOTHING: self.smoothing}

    def evaluation_step(self, sample: Sample) -> Sample:
        sample = self.cropped(sample, crops.centered(self._square, size_of(sample["image"])))
        del sample[ORIGINAL_BOX]  # a class has no pixels to take back to the file
        return sample

    def augment(self, image: Array, rng: np.random.Generator) -> Array:
        """All of training but the mixing."""
        plan = self._plan(size_of(image), rng)
        return np.asarray(self._render({"image": image}, plan, rng)["image"])

    def least_size(self, training: bool) -> Size:
        if training:
            return crops.least_size(self.size, self.crop_area[0])
        return crops.least_size(self._eval_side, smallest_area=1)

    def _fixed_settings(self, training: bool) -> object:
        return None if training else (self._eval_side, self.interpolation)

    def _check_data(self, dataset: object, global_batch_size: int) -> None:
        if self._mixes and global_batch_size < 2:
            raise BadArgument(
                "DeiT mixes each sample with another of its global batch, which has only one."
                " Give batch_size=2 or more, or turn mixing off with DeiT(mix_chance=0)"
            )

    @property
    def _square(self) -> Size:
        return self.size, self.size

    @property
    def _eval_side(self) -> int:
        return math.floor(self.size / self.eval_crop)

    @property
    def _mixes(self) -> bool:
        return self.mix_chance > 0 and (self.mixup_alpha > 0 or self.cutmix_alpha > 0)

    @property
    def _operation_names(self) -> tuple[str, ...]:
        return operation_names(self.color_operations, self.turning_operations)

    def _plan_mix(self, size: Size, rng: np.random.Generator) -> mixing.Mix:
        has_both = self.mixup_alpha > 0 and self.cutmix_alpha > 0
        cuts = rng.random() < self.cutmix_chance if has_both else self.cutmix_alpha > 0
        if cuts:
            return mixing.draw_cutmix(self.cutmix_alpha, size, rng)
        return mixing.draw_mixup(self.mixup_alpha, rng)

    def _unmixed(self, sample: Sample, context: Context) -> Sample:
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)
        return self._render(sample, self._plan(size_of(sample["image"]), context.rng), context.rng)

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        shape = crops.random_shape(size, self.crop_area, self.crop_aspect, rng)
        if shape:
            window = crops.anywhere(shape, size, rng)
        else:
            window = crops.centered(crops.largest_shape(size, self.crop_aspect, round), size)
        mirror = rng.random() < self.mirror
        operations = self._plan_operations(rng)
        erased = draw_erased_window(self._square, rng) if rng.random() < self.erasing else None
        return Plan(window, mirror, operations, erased)

    def _plan_operations(self, rng: np.random.Generator) -> list[Operation]:
        operations = []
        for _ in range(self.randaugment):
            if rng.random() < self.operation_chance:
                magnitude = min(max(rng.normal(self.magnitude, self.magnitude_std), 0), 1)
                operations.append(draw_operation(magnitude, rng, self._operation_names))
        return operations

    def _render(self, sample: Sample, plan: Plan, rng: np.random.Generator) -> Sample:
        fields = fields_of(self)
        placement = Placement.of(size_of(sample["image"]), plan.window, self._square, plan.mirror)
        sample = moved(sample, fields, placement, resample=self._interpolated)
        for key in fields.keys_of(sample, *PIXEL_KINDS):
            sample[key] = contiguous(sample[key])
        for operation in plan.operations:
            stage = whole_stage(operation, self._square)
            sample = self._moved(sample, stage.placement, image=stage.on_image(sample["image"], self.fill))
        if plan.erased:
            sample["image"] = erase(sample["image"], plan.erased, self, rng)
        return sample

    def _interpolated(self, image: Array, size: Size, window: Window, mirror: bool) -> Array:
        return cut(interpolated(image, size, self.interpolation), window, mirror)
