"""Saving a picture of what the model gets."""

from typing import TYPE_CHECKING, Any

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.errors import StrPath
from visionfeed.tools.output import picture_path, save

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def preview(
    dm: DataModule[Any], output: StrPath | None = None, count: int = 6, split: str = "train", seed: int = 0
) -> "Figure":
    """`dm.preview`, saved in the format that the output's suffix names."""
    path = None if output is None else picture_path(output, dm)
    figure = dm.preview(count, split, seed)
    if path:
        save(figure, path)
    return figure
