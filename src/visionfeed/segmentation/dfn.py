"""The recipe of the Discriminative Feature Network (Yu et al., 2018), as TorchSeg has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, pick
from visionfeed.errors import require, require_probability
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, bilinear_window
from visionfeed.segmentation.recipe import SegmentationRecipe, Segmented, as_size


class Plan(NamedTuple):
    mirror: bool
    size: Size  # after scaling
    window: Window  # of the scaled image; it overhangs one that is smaller than the crop


@dataclass(frozen=True, kw_only=True)
class DFN(SegmentationRecipe):
    """Mirror, scale, find edges, crop. Evaluation takes whole images.

    Args:
        crop: The side, or height and width, of a training crop. A smaller image is centred in it.
        scales: The factors to choose from.
        mirror: The chance of mirroring.
        edges: Whether batches have Canny edge labels.
        edge_width: The width of an edge, in pixels.
        ignore_aware_edges: Mark as 255 the edges that exist only because of an ignored region.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: int | tuple[int, int] = 800
    scales: tuple[float, ...] = (0.5, 0.75, 1.0, 1.5, 1.75, 2.0)
    mirror: float = 0.5
    edges: bool = True
    edge_width: int = 7
    ignore_aware_edges: bool = False
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD

    def __post_init__(self) -> None:
        super().__post_init__()
        as_size(self.crop)
        require(min(self.scales, default=0) > 0, "scales", self.scales, "one or more positive factors")
        require_probability("mirror", self.mirror)

    def augment(self, image: Array, mask: Array, rng: np.random.Generator) -> Segmented:
        return self._render(image, mask, self._plan(size_of(image), rng))

    def _plan(self, size: Size, rng: np.random.Generator) -> Plan:
        mirror, scale = rng.random() < self.mirror, self.scales[pick(rng, 0, len(self.scales) - 1)]
        scaled, crop = (max(1, int(size[0] * scale)), max(1, int(size[1] * scale))), as_size(self.crop)
        spare = scaled[0] - crop[0], scaled[1] - crop[1]
        top, left = (pick(rng, 0, room) if room >= 0 else -(-room // 2) for room in spare)
        return Plan(mirror, scaled, Window(top, left, *crop))

    def _render(self, image: Array, mask: Array, plan: Plan) -> Segmented:
        seen = plan.window.clip(plan.size)
        image = bilinear_window(image, plan.size, seen, plan.mirror)
        labels = self._labels(mask, plan.size, seen, "floor", plan.mirror)
        return self._padded(image, labels, seen.within(plan.window), as_size(self.crop))
