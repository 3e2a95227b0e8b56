"""Detection samples as a picture: the named boxes with their shapes, and the priors that they match."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.recipes.priors import resolve_priors
from visionfeed.drawing.grid import PLAIN, Grid, class_colors, is_light, shortened
from visionfeed.drawing.tinting import tinted
from visionfeed.imaging.arrays import Array, Color

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CROWD = 6  # with more boxes than this, the names would hide the picture


def draw(samples: list[Sample], classes: Sequence[str], recipe: DetectionRecipe) -> "Figure":
    matched = "prior_labels" in samples[0]
    grid = Grid([sample["image"] for sample in samples], 1 + matched)
    present = sorted({int(label) for sample in samples for label in sample.get("labels", ()) if label > 0})
    colors = class_colors(present, len(classes))
    for number, sample in enumerate(samples):
        image = _with_masks(sample, colors) if "masks" in sample else sample["image"]
        axes = grid.show(number, 0, image, _counted(sample.get("labels"), "box", "boxes"))
        if "labels" in sample:
            _draw_boxes(axes, sample, classes, colors)
        if matched:
            title = _counted(sample["prior_labels"], "matched prior", "matched priors")
            axes = grid.show(number, 1, sample["image"] // 2, title)
            _draw_priors(axes, sample, resolve_priors(recipe.priors).boxes, colors)
    return grid.figure


def _draw_boxes(axes: "Axes", sample: Sample, classes: Sequence[str], colors: dict[int, Color]) -> None:
    """Difficult boxes are dashed. In a crowd, only the largest box of each class is named."""
    boxes, labels = sample["boxes"], sample["labels"]
    places = sorted(np.flatnonzero(labels), key=lambda place: np.prod(boxes[place, 2:] - boxes[place, :2]))
    crowded, largest = len(places) > _CROWD, {labels[place]: place for place in places}
    for place in places:
        color, difficult = colors[labels[place]], "difficult" in sample and sample["difficult"][place]
        style: dict[str, Any] = {"linewidth": 1.2 if crowded else 2, "linestyle": "--" if difficult else "-"}
        if "oriented_boxes" in sample and (corners := sample["oriented_boxes"][place]).any():
            axes.plot(*corners[[0, 1, 2, 3, 0]].T, color=np.divide(color, 255), **style)
        else:
            _outline(axes, boxes[place], color, **style)
        if "keypoints" in sample:
            _draw_keypoints(axes, sample["keypoints"][place], color)
        if not crowded or largest[labels[place]] == place:
            _name(axes, boxes[place], shortened(classes[labels[place]], 20), color)


def _with_masks(sample: Sample, colors: dict[int, Color]) -> Array:
    height, width = sample["image"].shape[:2]
    stride = int(sample.get("mask_stride", 1))
    places = np.flatnonzero(sample["labels"])
    masks = (sample["masks"][place].repeat(stride, axis=0).repeat(stride, axis=1)[:height, :width] for place in places)
    return tinted(sample["image"], masks, [colors[label] for label in sample["labels"][places]])


def _draw_keypoints(axes: "Axes", points: Array, color: Color) -> None:
    """Those that are labelled but hidden are hollow."""
    x, y, visibility = points[points[:, 2] > 0].T
    shade = (*np.divide(color, 255), 1)
    faces = [shade if value > 1 else (0, 0, 0, 0) for value in visibility]
    axes.scatter(x, y, s=16, facecolors=faces or "none", edgecolors="white", linewidths=0.7, zorder=3)


def _draw_priors(axes: "Axes", sample: Sample, priors: Array, colors: dict[int, Color]) -> None:
    for place in np.flatnonzero(sample["prior_labels"]):
        center, sides = priors[place].reshape(2, 2) * sample["image"].shape[1::-1]
        box = np.hstack([center - sides / 2, center + sides / 2])
        _outline(axes, box, _lighter(colors[sample["prior_labels"][place]]), linewidth=0.8)


def _outline(axes: "Axes", box: Array, color: Color, **style: Any) -> None:
    axes.plot(box[[0, 2, 2, 0, 0]], box[[1, 1, 3, 3, 1]], color=np.divide(color, 255), **style)


def _name(axes: "Axes", box: Array, name: str, color: Color) -> None:
    """Above the box, so as not to hide a small object; inside it at the image's top; never past the right side."""
    width, height = axes.get_xlim()[1], axes.get_ylim()[0]
    at_top, at_right = box[1] < 0.08 * height, box[0] > 0.7 * width
    axes.annotate(
        name,
        (box[2] if at_right else box[0], box[1]),
        xytext=(-0.5 if at_right else 0.5, -1.5 if at_top else 1.5),
        textcoords="offset points",
        ha="right" if at_right else "left",
        va="top" if at_top else "bottom",
        fontsize=8.5,
        color="black" if is_light(color) else "white",
        bbox={"facecolor": np.divide(color, 255), "linewidth": 0, "pad": 1.5},
        annotation_clip=False,
        **PLAIN,
    )


def _lighter(color: Color) -> Color:
    red, green, blue = ((2 * channel + 255) // 3 for channel in color)
    return red, green, blue


def _counted(labels: Array | None, one: str, several: str) -> str:
    if labels is None:
        return ""
    count = np.count_nonzero(labels)
    return f"{count} {one if count == 1 else several}"
