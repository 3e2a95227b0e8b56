"""Where a network for disparity or depth goes wrong."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from visionfeed.imaging.arrays import Array, Color
from visionfeed.report.findings import Findings, Gallery, Panel, Photos
from visionfeed.report.notes import Note, Notes
from visionfeed.report.pictures import dimmed, shrunk

_HEADLINE = "epe", "d1", "abs_rel", "rmse", "delta1"
_MOST_SAMPLES = 4096  # of an image's pixels, from which its scale is judged
_LEAST_GAIN = 0.5  # the fraction of the pixels that another scale has to put right
_ERROR_COLORS: list[Color] = [(40, 80, 190), (110, 180, 235), (250, 225, 130), (245, 135, 50), (210, 30, 45)]


class Scale(NamedTuple):
    unit: str
    main_score: str
    error_name: str
    steps: tuple[float, ...]  # at which the error map changes its colour
    step_format: str


_SCALES = {
    "disparity": Scale("px", "epe", "Error", (1, 3, 6, 12), "{:g} px"),
    "depth": Scale("m", "abs_rel", "Relative error", (0.05, 0.1, 0.25, 0.5), "{:.0%}"),
}


class Maps(NamedTuple):
    """An image's maps at the size of a picture, in float16. NaN is unknown."""

    predicted: Array
    truth: Array
    error: Array


def take_note(
    notes: Notes, index: int, kind: str, scores: Mapping[str, float], maps: Callable[[], tuple[Tensor, Tensor]]
) -> None:
    """`maps` gives the prediction and the truth as they were scored, with 0 wherever a pixel did not count."""
    if not scores:
        return
    main_score = scores[_SCALES[kind].main_score]
    is_mostly_wrong = scores["d1"] >= _LEAST_GAIN if kind == "disparity" else scores["delta1"] <= 1 - _LEAST_GAIN
    gain, factor = _gain_by_scaling(kind, *(it.numpy() for it in maps())) if is_mostly_wrong else (0, 1)
    doubt = gain if gain >= _LEAST_GAIN else 0
    facts = dict(scores) | ({"factor": factor, "right_if_scaled": gain} if doubt else {})
    note = Note(math.inf if math.isnan(main_score) else main_score, doubt, facts, kind)
    notes.add(index, note, lambda: _small_maps(kind, *(it.numpy() for it in maps())))


def findings(notes: Notes, photo: Photos) -> Findings:
    kind = notes.by_index[min(notes.by_index)].details
    scale = _SCALES[kind]
    steps = [scale.step_format.format(step) for step in scale.steps]
    legend = list(zip([*(f"error up to {step}" for step in steps), "more"], _ERROR_COLORS, strict=True))

    def describe(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        return {name: f"{facts[name]:.3f}" for name in _HEADLINE if name in facts}

    def describe_doubt(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        return {"truth / prediction": f"{facts['factor']:.3g}", "put right by that": f"{facts['right_if_scaled']:.0%}"}

    def draw(index: int) -> list[Panel]:
        return _panels(photo(index), notes.kept[index], notes.by_index[index].details) if index in notes.kept else []

    return Findings(
        task="stereo",
        headline=_HEADLINE,
        notes=notes,
        spread=scale.main_score,
        worst=Gallery(f"By their {scale.main_score}. In the maps of {kind}, near is red.", describe, draw, legend),
        suspects=Gallery(
            "The prediction has the shape of the ground truth, at another scale. Where few images are listed, look"
            " for files in other units, or maps that were resized. Where most are, the model's own scale is off.",
            describe_doubt,
            draw,
            legend,
        ),
    )


def _gain_by_scaling(kind: str, predicted: Array, truth: Array) -> tuple[float, float]:
    """The fraction of the pixels that are wrong, and right once the prediction is scaled; and that factor."""
    known = np.flatnonzero(truth > 0)
    known = known[:: math.ceil(len(known) / _MOST_SAMPLES)]
    predicted, truth = predicted.flat[known], truth.flat[known]
    with np.errstate(all="ignore"):
        factor = float(np.median(truth / predicted))
        was_right = _errors(kind, predicted, truth) <= (3 if kind == "disparity" else 0.2)
        is_right = np.abs(predicted * factor / truth - 1) <= 0.05
    return float(np.mean(is_right & ~was_right)), factor


def _errors(kind: str, predicted: Array, truth: Array) -> Array:
    error = np.abs(predicted - truth)
    return np.asarray(error / truth if kind == "depth" else error)


def _small_maps(kind: str, predicted: Array, truth: Array) -> Maps:
    """The errors are taken at the full size, since shrinking would make new ones along the edges."""
    is_known = truth > 0
    weight = shrunk(is_known.astype(np.float32))
    with np.errstate(all="ignore"):
        error = np.nan_to_num(_errors(kind, predicted, truth), nan=1e4, posinf=1e4)
        means = [shrunk(np.where(is_known, values, np.float32(0))) / weight for values in (truth, error)]
        return Maps(*(values.astype(np.float16) for values in (shrunk(predicted), *means)))


def _panels(image: Array, maps: Maps, kind: str) -> list[Panel]:
    """The truth and the prediction have the same colours for the same values."""
    scale = _SCALES[kind]
    image = shrunk(image)
    predicted, truth, error = (values.astype(np.float32) for values in maps)
    low, high = np.nanpercentile(truth.clip(1e-3, 6e4), [1, 99])

    def colors(values: Array) -> Array:
        shades = np.interp(np.log(np.nan_to_num(values).clip(1e-3)), np.log([0.9 * low, 1.1 * high]), [10, 245])
        shades = (255 - shades if kind == "depth" else shades).astype(np.uint8)
        return np.asarray(cv2.applyColorMap(shades, cv2.COLORMAP_TURBO))[..., ::-1]

    def over_image(pixels: Array, values: Array) -> Array:
        return np.where(np.isnan(values)[..., None], dimmed(image), pixels)

    truth, error = _widened(truth), _widened(error)
    error_colors = np.array(_ERROR_COLORS, np.uint8)[np.searchsorted(scale.steps, error)]
    return [
        Panel("Left view", image),
        Panel(scale.error_name, over_image(error_colors, error)),
        Panel(f"Ground truth, {low:.1f} to {high:.1f} {scale.unit}", over_image(colors(truth), truth)),
        Panel("Prediction", over_image(colors(predicted), predicted)),
    ]


def _widened(values: Array) -> Array:
    """A lidar point is one pixel, which would be hard to see."""
    around = cv2.dilate(np.nan_to_num(values, nan=-1), np.ones((2, 2), np.uint8))
    return np.asarray(np.where(np.isnan(values) & (around >= 0), around, values))
