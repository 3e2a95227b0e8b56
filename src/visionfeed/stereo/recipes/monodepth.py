"""The Monodepth recipe (Godard et al., 2017), as MonoDepth-PyTorch has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import Channels, is_users_own
from visionfeed.errors import require_probability, require_range
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.camera import Camera
from visionfeed.imaging.color import LEVELS, look_up, to_uint8
from visionfeed.stereo.recipes.base import StereoRecipe


class Plan(NamedTuple):
    mirror: bool
    gamma: float = 1
    gains: Array | None = None  # brightness times each channel's factor; None leaves the colours alone


@dataclass(frozen=True, kw_only=True)
class Monodepth(StereoRecipe):
    """Resize; mirror and swap the views; recolour both alike. Evaluation only resizes.

    Args:
        size: The height and width of both views.
        mirror: The chance of mirroring and swapping the views; 0 switches it off.
        color: The chance of recolouring; 0 switches it off.
        gamma: The range of the gamma.
        brightness: The range of the brightness factor.
        channel_gain: The range of each channel's own factor.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    size: tuple[int, int] = (256, 512)
    mirror: float = 0.5
    color: float = 0.5
    gamma: tuple[float, float] = (0.8, 1.2)
    brightness: tuple[float, float] = (0.5, 2.0)
    channel_gain: tuple[float, float] = (0.8, 1.2)
    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("mirror", "color"):
            require_probability(name, getattr(self, name))
        for name in ("gamma", "brightness", "channel_gain"):
            require_range(name, getattr(self, name))

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)
        return self._augmented(sample, context.rng)

    def augment(
        self, left: Array, right: Array, camera: Camera | None, rng: np.random.Generator
    ) -> tuple[Array, Array, Camera | None]:
        sample = self._augmented({"left": left, "right": right, "camera": camera}, rng)
        return sample["left"], sample["right"], sample["camera"]

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        plan = self._plan(rng)
        if plan.gains is not None:
            tables = to_uint8(255 * (LEVELS / 255) ** plan.gamma * plan.gains[:, None])
            sample = sample | {view: look_up(sample[view], tables) for view in ("left", "right")}
        return self.flipped(sample) if plan.mirror else sample

    def _plan(self, rng: np.random.Generator) -> Plan:
        mirror = rng.random() < self.mirror
        if rng.random() >= self.color:
            return Plan(mirror)
        return Plan(
            mirror, rng.uniform(*self.gamma), rng.uniform(*self.brightness) * rng.uniform(*self.channel_gain, 3)
        )
