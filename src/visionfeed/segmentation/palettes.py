"""Palette masks. Their indices are labels only if an index has the same colour in every mask of the dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.image_file import ImageFile, opened

_SAMPLED_MASKS = 9
_BLACK = bytes(3)


class Palette(NamedTuple):
    colors: bytes  # red, green and blue of each index
    path: str  # of a mask that has it

    def color(self, index: int) -> tuple[int, ...]:
        """Empty for an index past the palette's end."""
        return tuple(self.colors[3 * index : 3 * index + 3])

    def up_to(self, index: int) -> "Palette":
        return self._replace(colors=self.colors[: 3 * index + 3])


@dataclass(frozen=True)
class PaletteValues(Mapping[int, int]):
    """A record's `values`, which hold only for masks that have the dataset's palette."""

    labels: Mapping[int, int]  # empty if the indices are the labels
    palette: Palette

    def __getitem__(self, index: int) -> int:
        return self.labels[index]

    def __iter__(self) -> Iterator[int]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)


def usual_palette(masks: Sequence[str]) -> Palette | None:
    """The commonest palette in a few of the masks, or else the longest. Listing must not open them all."""
    step = max(1, len(masks) // _SAMPLED_MASKS)
    palettes = []
    for path in masks[::step]:
        with suppress(DatasetError), opened(path) as file:  # a damaged mask is reported when it is read
            palettes.append(Palette(_without_padding(_colors(file)), path))
    palettes = [palette for palette in palettes if palette.colors]
    votes = Counter(palette.colors for palette in palettes)

    def support(palette: Palette) -> tuple[int, int]:
        """A truncated palette votes for the longer ones that start with it."""
        agreeing = sum(count for colors, count in votes.items() if palette.colors.startswith(colors))
        return agreeing, len(palette.colors)

    return max(palettes, key=support, default=None)


def check_palette(file: ImageFile, indices: Array, usual: Palette) -> None:
    """Refuse a mask in which an index that it uses has another colour than usual."""
    own = Palette(_colors(file), file.path)
    if own.colors.startswith(usual.colors) or usual.colors.startswith(own.colors):
        return
    for index in np.flatnonzero(np.bincount(indices.ravel())).tolist():
        color, usual_color = own.color(index), usual.color(index)
        if color and usual_color and color != usual_color:
            cause = f"has a palette of its own: index {index} is {color} here and {usual_color} in {usual.path}"
            remedy = (
                f"If the colours tell the classes, list them by label, as in colors=[{usual.color(0)}, ...]; "
                "if the indices do, map them, as in values={0: 0, 1: 1, ...}"
            )
            raise DatasetError(file.path, cause, remedy, "unknown mask value")


def _colors(file: ImageFile) -> bytes:
    """Empty if the file has no palette."""
    if file.header is None or file.header.mode != "P" or file.header.palette is None:
        return b""
    stored_mode, stored = file.header.palette.getdata()
    holder = Image.new("P", (1, 1))  # the file's own `getpalette` would decode its pixels
    holder.putpalette(stored, stored_mode)
    return bytes(holder.getpalette() or ())


def _without_padding(colors: bytes) -> bytes:
    """Writers fill a short palette up with black."""
    while len(colors) > 3 and colors.endswith(_BLACK):
        colors = colors[:-3]
    return colors
