"""Stereo samples as a picture: both views, then the truth or, without any, the views over each other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.drawing.grid import Grid
from visionfeed.imaging.arrays import Array
from visionfeed.stereo.recipe import StereoRecipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = {"depth": "m", "disparity": "px"}


def draw(samples: list[Sample], classes: Sequence[str], recipe: StereoRecipe) -> "Figure":
    views = [key for key in ("left", "right") if key in samples[0]]
    kind = next((key for key in _UNITS if key in samples[0] and any(it[key].any() for it in samples)), None)
    grid = Grid([sample["left"] for sample in samples], len(views) + (kind is not None or len(views) == 2))
    for number, sample in enumerate(samples):
        for panel, view in enumerate(views):
            grid.show(number, panel, sample[view], _title(view, sample))
        if kind is None and len(views) == 2:
            left, right = _grey(sample["left"]), _grey(sample["right"])
            grid.show(number, 2, np.dstack([left, right, right]), "left in red, right in cyan")
    if kind:
        _draw_truth(grid, samples, kind, len(views))
    return grid.figure


def _draw_truth(grid: Grid, samples: list[Sample], kind: str, panel: int) -> None:
    low, high = np.percentile(np.concatenate([sample[kind][sample[kind] > 0] for sample in samples]), [1, 99])
    colors = "turbo_r" if kind == "depth" else "turbo"  # near is red in both
    for number, sample in enumerate(samples):
        title = f"true {kind}" if sample[kind].any() else f"no true {kind}"
        axes = grid.show(number, panel, np.dstack([_grey(sample["left"]) // 2] * 3), title)
        height, width = sample["original_size"]
        # A lidar point is one pixel, which would vanish in a picture of this size.
        truth = sample[kind][:height, :width]
        truth = np.where(truth > 0, truth, cv2.dilate(truth, np.ones((1 + height // 100,) * 2, np.uint8)))
        extent = axes.images[0].get_extent()
        shown = axes.imshow(
            np.ma.masked_equal(truth, 0), colors, "log", vmin=low, vmax=high, extent=extent, interpolation_stage="rgba"
        )
    grid.colorbar(shown, f"{kind} ({_UNITS[kind]})")


def _title(view: str, sample: Sample) -> str:
    if "baseline" not in sample:
        return view
    if view == "left":
        return f"left, fx {sample['intrinsics'][0, 0]:.0f} px"
    return f"right, baseline {sample['baseline']:.2f} m"


def _grey(image: Array) -> Array:
    return cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)
