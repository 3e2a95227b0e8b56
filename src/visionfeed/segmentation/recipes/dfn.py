"""The recipe of the Discriminative Feature Network (Yu et al., 2018), as TorchSeg has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, pick
from visionfeed.core.samples.safe_defaults import SafeDefaults, default
from visionfeed.errors import require, require_probability
from visionfeed.imaging.arrays import Size, size_of
from visionfeed.imaging.geometry import Window, bilinear_window
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.windows import as_sides
from visionfeed.segmentation.recipes.planned import PlannedRecipe


class Plan(NamedTuple):
    mirror: bool
    size: Size  # after scaling
    window: Window  # of the scaled image; it overhangs one that is smaller than the crop


@dataclass(frozen=True, kw_only=True)
class DFN(PlannedRecipe, SafeDefaults):
    """Mirror, scale, find edges, crop. Evaluation takes whole images.

    Args:
        crop: The side, or height and width, of a training crop. A smaller image is centred in it.
        scales: The factors to choose from.
        mirror: The chance of flipping. Default: 0.5, or 0 if the classes are directions.
        edges: Whether batches have Canny edge labels.
        edge_width: The width of an edge, in pixels.
        ignore_aware_edges: Mark as 255 the edges that exist only because of an ignored region.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int | tuple[int, int] = 800
    scales: tuple[float, ...] = (0.5, 0.75, 1.0, 1.5, 1.75, 2.0)
    mirror: float = default(0.5, unless=Cue.DIRECTION, then=0)
    edges: bool = True
    edge_width: int = 7
    ignore_aware_edges: bool = False
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD

    def __post_init__(self) -> None:
        super().__post_init__()
        as_sides("crop", self.crop)
        require(min(self.scales, default=0) > 0, "scales", self.scales, "one or more positive factors")
        require_probability("mirror", self.mirror)

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return self._render(sample, self._plan(size_of(sample["image"]), rng))

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        mirror = rng.random() < self.mirror
        scale = self.scales[pick(rng, 0, len(self.scales) - 1)]
        height, width = (max(1, int(side * scale)) for side in size)
        crop_height, crop_width = as_sides("crop", self.crop)
        top = _crop_start(height - crop_height, rng)
        left = _crop_start(width - crop_width, rng)
        return Plan(mirror, (height, width), Window(top, left, crop_height, crop_width))

    def _render(self, sample: Sample, plan: Plan) -> Sample:
        seen = plan.window.clip(plan.size)
        image = bilinear_window(sample["image"], plan.size, seen, plan.mirror)
        maps = self._window_of_maps(sample, plan.size, seen, "floor", plan.mirror)
        placement = Placement.of(size_of(sample["image"]), size=plan.size, mirror=plan.mirror).framed(seen)
        sample = self._moved(sample, placement, image=image, **maps)
        return self._padded(sample, seen.within(plan.window), plan.window.size)


def _crop_start(room: int, rng: np.random.Generator) -> int:
    """Anywhere in a larger image. A smaller one is centred, with the odd pixel of padding after it."""
    return pick(rng, 0, room) if room >= 0 else -(abs(room) // 2)
