"""The RAFT-Stereo recipe (Lipson et al., 2021): crops with their true disparity. This file draws the plan."""

from dataclasses import dataclass

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import Channels, pick
from visionfeed.errors import require, require_probability, require_range
from visionfeed.imaging.arrays import Size, contiguous, size_of
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.placement import Placement
from visionfeed.stereo.recipes.base import RIGHT_DISPARITY, StereoRecipe
from visionfeed.stereo.recipes.jitter import Jitter, draw_jitter
from visionfeed.stereo.recipes.raft_rendering import Plan, render

_STRETCH = 0.2  # each axis's own factor is up to 2 to the power of this
_SPARSE_SCALE_CHANCE = 0.8
_SPARSE_OVERHANG = 20, 50  # a sparse crop is drawn this far beyond the bottom and the sides, and then pushed inside
_ERASED_SIDES = 50, 99


@dataclass(frozen=True, kw_only=True)
class RAFTStereo(StereoRecipe):
    """Recolour, erase patches of the right view, scale and crop, with true `disparity`. Evaluation takes whole images.

    Args:
        crop: The height and width of a training sample.
        sparse: Whether to use the variant for disparity with gaps. Default: for each map that has an unknown pixel.
        log2_scale: The range of the scale, as a power of 2. An image is always scaled enough to hold the crop.
        stretch: The chance that each axis gets a further factor of its own. Dense only.
        vertical_jitter: The most rows by which the right view's crop is moved up or down. Dense only.
        color: The chance of recolouring; 0 switches it off.
        separate_color: The chance that recolouring draws for each view separately. Dense only.
        saturation: The range of the saturation factor.
        eraser: The chance of filling one or two rectangles of the right view with its mean colour.
        mirror: The chance of flipping and swapping the views, which needs the right view's disparity.
        max_disparity: Disparity from this value upwards becomes unknown. Dense only.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    crop: tuple[int, int] = (320, 720)
    sparse: bool | None = None
    log2_scale: tuple[float, float] = (-0.2, 0.4)
    stretch: float = 0.8
    vertical_jitter: int = 2
    color: float = 1.0
    separate_color: float = 0.2
    saturation: tuple[float, float] = (0.0, 1.4)
    eraser: float = 0.5
    mirror: float = 0.0
    max_disparity: float = 512.0
    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)

    _trains_on_disparity = True

    def __post_init__(self) -> None:
        super().__post_init__()
        is_size = isinstance(self.crop, tuple | list) and len(self.crop) == 2 and min(self.crop) > 0
        require(is_size, "crop", self.crop, "(height, width)")
        for name in ("stretch", "color", "separate_color", "eraser", "mirror"):
            require_probability(name, getattr(self, name))
        require_range("log2_scale", self.log2_scale, lowest=-8)
        require_range("saturation", self.saturation, lowest=0)
        require(self.vertical_jitter >= 0, "vertical_jitter", self.vertical_jitter, "0 or more")
        require(self.max_disparity > 0, "max_disparity", self.max_disparity, "positive")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        return sample

    def least_size(self, training: bool) -> Size | None:
        return None

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if context.rng.random() < self.mirror:
            sample = self._mirrored(sample)
        size = size_of(sample["left"])
        has_gaps = not sample["disparity"].min() > 0
        plan = self._plan(context.rng, size, sparse=has_gaps if self.sparse is None else self.sparse)
        placement = Placement.of(size, size=plan.size).framed(plan.window)
        return self._moved(sample, placement, **render(sample, plan, self.max_disparity, has_gaps))

    @property
    def _needs_right_disparity(self) -> bool:
        return self.mirror > 0

    def _fixed_settings(self, training: bool) -> object:
        return None

    def _mirrored(self, sample: Sample) -> Sample:
        flipped = self.flipped(sample)
        views = {view: contiguous(flipped[view]) for view in ("left", "right")}
        return flipped | views | {"disparity": sample[RIGHT_DISPARITY][:, ::-1]}

    def _plan(self, rng: np.random.Generator, size: Size, sparse: bool) -> Plan:
        jitters = self._draw_jitters(rng, sparse)
        erased = self._draw_erased(rng, size)
        if sparse:
            scaled = self._draw_sparse_size(rng, size)
            return Plan(sparse, jitters, erased, scaled, self._draw_sparse_window(rng, scaled))
        scaled = self._draw_dense_size(rng, size)
        window = self._draw_dense_window(rng, scaled)
        return Plan(sparse, jitters, erased, scaled, window, pick(rng, -self.vertical_jitter, self.vertical_jitter))

    def _draw_jitters(self, rng: np.random.Generator, sparse: bool) -> list[Jitter]:
        if rng.random() >= self.color:
            return []
        factors, hue = ((0.7, 1.3), 0.3 / 3.14) if sparse else ((0.6, 1.4), 0.5 / 3.14)
        count = 2 if not sparse and rng.random() < self.separate_color else 1
        return [draw_jitter(rng, factors, factors, self.saturation, hue) for _ in range(count)]

    def _draw_erased(self, rng: np.random.Generator, size: Size) -> list[Window]:
        if rng.random() >= self.eraser:
            return []
        erased = []
        for _ in range(pick(rng, 1, 2)):
            top, left = pick(rng, 0, size[0] - 1), pick(rng, 0, size[1] - 1)
            erased.append(Window(top, left, pick(rng, *_ERASED_SIDES), pick(rng, *_ERASED_SIDES)))
        return erased

    def _draw_dense_size(self, rng: np.random.Generator, size: Size) -> Size:
        scales = np.full(2, 2 ** rng.uniform(*self.log2_scale))
        if rng.random() < self.stretch:
            scales *= 2 ** rng.uniform(-_STRETCH, _STRETCH, 2)
        least = self._least_scale(size, margin=max(8, 2 * self.vertical_jitter + 1))
        down, across = np.maximum(scales, least).tolist()
        return round(size[0] * down), round(size[1] * across)

    def _draw_sparse_size(self, rng: np.random.Generator, size: Size) -> Size:
        is_scaled = rng.random() < _SPARSE_SCALE_CHANCE
        if not is_scaled and self._least_scale(size, margin=0) <= 1:
            return size
        scale = 2 ** rng.uniform(*self.log2_scale) if is_scaled else 1
        scale = max(scale, self._least_scale(size, margin=1))
        return round(size[0] * scale), round(size[1] * scale)

    def _least_scale(self, size: Size, margin: int) -> float:
        return max((self.crop[0] + margin) / size[0], (self.crop[1] + margin) / size[1])

    def _draw_dense_window(self, rng: np.random.Generator, size: Size) -> Window:
        height, width = self.crop
        margin = self.vertical_jitter
        top = pick(rng, margin, size[0] - height - margin - 1)
        left = pick(rng, margin, size[1] - width - margin - 1)
        return Window(top, left, height, width)

    def _draw_sparse_window(self, rng: np.random.Generator, size: Size) -> Window:
        height, width = self.crop
        spare_rows, spare_columns = size[0] - height, size[1] - width
        below, beside = _SPARSE_OVERHANG
        top = pick(rng, 0, spare_rows + below - 1)
        left = pick(rng, -beside, spare_columns + beside - 1)
        return Window(min(top, spare_rows), min(max(left, 0), spare_columns), height, width)
