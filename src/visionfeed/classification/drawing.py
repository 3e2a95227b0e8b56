"""Classification samples as a picture: each image under the names of its classes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.core.samples.fields import Sample
from visionfeed.drawing.grid import Grid, shortened
from visionfeed.imaging.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LETTERS_PER_INCH = 11
_MOST_LISTED = 3
_LEAST_SHOWN = 0.1  # more than smoothing usually gives


def draw(samples: list[Sample], classes: Sequence[str], recipe: ClassificationRecipe) -> "Figure":
    grid = Grid([sample["image"] for sample in samples], 1)
    room = max(4, int(grid.panel_size[0] * _LETTERS_PER_INCH))
    for number, sample in enumerate(samples):
        grid.show(number, 0, sample["image"], _title(sample, classes, room))
    return grid.figure


def _title(sample: Sample, classes: Sequence[str], room: int) -> str:
    if "label" not in sample:
        return _listed(sample["target"], classes, room) if "target" in sample else ""
    shares = _class_shares(sample)
    if len(shares) < 2:
        return shortened(classes[sample["label"]], room)
    room_for_name = max(4, room // len(shares) - len("100% , "))
    return ", ".join(f"{share:.0%} {shortened(classes[label], room_for_name)}" for label, share in shares.items())


def _listed(target: Array, classes: Sequence[str], room: int) -> str:
    """The classes of a multi-label target. A mixed or smoothed one shows its values."""
    labels = [label for label in np.argsort(-target, kind="stable") if target[label] > _LEAST_SHOWN]
    shown = labels[:_MOST_LISTED]
    room_for_name = max(8, room // max(len(shown), 1) - len(", "))
    shares = ["" if target[label] == 1 else f"{target[label]:.0%} " for label in shown]
    names = [share + shortened(classes[label], room_for_name) for share, label in zip(shares, shown, strict=True)]
    more = f" +{len(labels) - len(shown)}" if len(labels) > len(shown) else ""
    return ", ".join(names) + more or "no class"


def _class_shares(sample: Sample) -> dict[int, float]:
    """The two likeliest classes of the target, without what smoothing gives to all."""
    if "target" not in sample:
        return {}
    target = sample["target"]
    if len(target) > 2:  # with two classes, smoothing cannot be told from mixing
        target = target - target.min()
    likeliest = np.argsort(-target)[:2]
    return {label: target[label] / target.sum() for label in likeliest if target[label] > 0}
