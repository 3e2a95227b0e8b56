"""The Monodepth2 recipe (Godard et al., 2019): a frame with its neighbours in time, clean and recoloured."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Kind, Sample
from visionfeed.core.samples.recipe import Channels
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging.arrays import Array
from visionfeed.stereo.recipes.base import READ_NEIGHBORS, TWINS, StereoRecipe
from visionfeed.stereo.recipes.jitter import Jitter, draw_jitter, sampled


class Plan(NamedTuple):
    mirror: bool
    jitter: Jitter | None


@dataclass(frozen=True, kw_only=True)
class Monodepth2(StereoRecipe):
    """Resize; flip; recolour a twin of each frame, all alike. One camera's video trains too. Evaluation only resizes.

    Args:
        frames: The neighbours, as offsets from a frame's number. Empty for stereo pairs alone.
        stereo: Whether to use the right views, where the data has them.
        size: The height and width of all frames.
        mirror: The chance of flipping all frames, and swapping the views of a pair; 0 switches it off.
        color: The chance of recolouring the twins; 0 switches it off.
        brightness: The range of the brightness factor.
        contrast: The range of the contrast factor.
        saturation: The range of the saturation factor.
        hue: The largest turn of the hue, in degrees.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    frames: tuple[int, ...] = (-1, 1)
    stereo: bool = True
    size: tuple[int, int] = (192, 640)
    mirror: float = 0.5
    color: float = 0.5
    brightness: tuple[float, float] = (0.8, 1.2)
    contrast: tuple[float, float] = (0.8, 1.2)
    saturation: tuple[float, float] = (0.8, 1.2)
    hue: float = 36.0
    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)

    field_kinds = dict.fromkeys([*TWINS, *TWINS.values()], Kind.IMAGE)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(_are_offsets(self.frames), "frames", self.frames, "different whole numbers other than 0, as in (-1, 1)")
        require(bool(self.frames) or self.stereo, "stereo", self.stereo, "True if `frames` is empty")
        for name in ("mirror", "color"):
            require_probability(name, getattr(self, name))
        for name in ("brightness", "contrast", "saturation"):
            require_range(name, getattr(self, name), lowest=0)
        require(0 <= self.hue <= 180, "hue", self.hue, "between 0 and 180 degrees")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        height, width = self.size
        return self.resized(sample, (height, width))

    def training_step(self, sample: Sample, context: Context) -> Sample:
        return self._render(sample, self._plan(context.rng))

    def evaluation_step(self, sample: Sample) -> Sample:
        return self._render(sample, Plan(mirror=False, jitter=None))

    @property
    def _neighbor_offsets(self) -> tuple[int, ...]:
        return tuple(self.frames)

    @property
    def _uses_right_views(self) -> bool:
        return self.stereo

    def _plan(self, rng: np.random.Generator) -> Plan:
        mirror = rng.random() < self.mirror
        if rng.random() >= self.color:
            return Plan(mirror, None)
        return Plan(mirror, draw_jitter(rng, self.brightness, self.contrast, self.saturation, self.hue / 360))

    def _render(self, sample: Sample, plan: Plan) -> Sample:
        """Frames are recoloured first, so that flipping stays a view until they are copied into the batch."""
        swaps_views = plan.mirror and "right" in sample
        left, right = ("right", "left") if swaps_views else ("left", "right")
        clean = {"left": sample[left]}
        if right in sample:
            clean["right"] = sample[right]
        if READ_NEIGHBORS in sample:
            clean["neighbors"] = sample[READ_NEIGHBORS](left)
        images = clean | {TWINS[key]: _recolored(frames, plan.jitter) for key, frames in clean.items()}
        if not plan.mirror:
            return sample | images
        return self.flipped(sample) | {key: frames[..., ::-1, :] for key, frames in images.items()}


def _are_offsets(frames: object) -> bool:
    if not isinstance(frames, tuple | list):
        return False
    return all(isinstance(offset, int) and offset != 0 for offset in frames) and len(set(frames)) == len(frames)


def _recolored(frames: Array, jitter: Jitter | None) -> Array:
    """An image, or a stack of them. Each one's contrast pivots on its own mean."""
    if jitter is None:
        return frames
    if frames.ndim == 4:
        return np.stack([_recolored(frame, jitter) for frame in frames])
    return jitter.apply(frames, jitter.mean_grey(sampled(frames)))
