"""Classification samples as a picture: each image under its class's name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.core.samples.fields import Sample
from visionfeed.drawing.grid import Grid, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LETTERS_PER_INCH = 11


def draw(samples: list[Sample], classes: Sequence[str], recipe: ClassificationRecipe) -> "Figure":
    grid = Grid([sample["image"] for sample in samples], 1)
    room = max(4, int(grid.panel_size[0] * _LETTERS_PER_INCH))
    for number, sample in enumerate(samples):
        grid.show(number, 0, sample["image"], shortened(classes[sample["label"]], room) if "label" in sample else "")
    return grid.figure
