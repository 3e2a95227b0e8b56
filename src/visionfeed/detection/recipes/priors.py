"""SSD's default boxes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from visionfeed.errors import require
from visionfeed.imaging.arrays import Array

_FINEST_STRIDE = 8
_STRIDES_PER_BOX = 3  # a square of this side overlaps a prior by more than a half, wherever it lies


class Grids(NamedTuple):
    """Where the priors of each of S shapes lie. Lengths are fractions of the image, and centres stop at 1."""

    sides: Array  # [2, 1, S]: width and height
    cells: Array  # along each side of the map
    stride: Array
    first: Array  # the number of the prior in the first cell
    per_cell: Array  # the priors of all shapes

    def center_near(self, positions: Array) -> Array:
        """On each grid, that of the cell that has the position."""
        cell = np.minimum(np.floor(positions / self.stride), self.cells - 1)
        return np.asarray(np.minimum((cell + 0.5) * self.stride, 1))

    def priors_within(self, shapes: Array, points: Array, reach: Array) -> tuple[Array, Array]:
        """Each of N blocks has the priors of one shape whose centres are within a reach [2, N] of a point [2, N].

        Returns the block and the number of each such prior.
        """
        cells, stride = self.cells[shapes], self.stride[shapes]
        starts = np.ceil((points - reach) / stride - 0.5)
        stops = np.where(points + reach >= 1, cells, np.floor((points + reach) / stride + 0.5))
        (left, top), (right, bottom) = np.clip([starts, stops], 0, cells).astype(int)
        counts = (right - left) * (bottom - top)
        blocks = np.repeat(np.arange(len(shapes)), counts)
        in_block = np.arange(len(blocks)) - (counts.cumsum() - counts)[blocks]
        rows, columns = np.divmod(in_block, (right - left)[blocks])
        cell = (top * cells + left)[blocks] + rows * cells[blocks] + columns
        return blocks, self.first[shapes][blocks] + cell * self.per_cell[shapes][blocks]


@dataclass(frozen=True, kw_only=True)
class Priors:
    """A set of default boxes. Each sequence has one entry per feature map.

    Args:
        size: The side of the input image, in pixels.
        maps: The side of each feature map, in cells.
        strides: The pixels from one cell's centre to the next.
        min_sizes: The side of each map's small square, in pixels.
        max_sizes: With the small side, gives that of the large square as their geometric mean.
        ratios: The aspect ratios; each adds a wide and a tall box.
    """

    size: int
    maps: tuple[int, ...]
    strides: tuple[float, ...]
    min_sizes: tuple[float, ...]
    max_sizes: tuple[float, ...]
    ratios: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        require(self.size > 0, "size", self.size, "positive")
        require(len(self.ratios) == len(self.maps) > 0, "ratios", self.ratios, "one list for each map")
        require(all(ratio > 0 for ratios in self.ratios for ratio in ratios), "ratios", self.ratios, "positive")
        for name in ("maps", "strides", "min_sizes", "max_sizes"):
            values = getattr(self, name)
            require(len(values) == len(self.maps) and min(values) > 0, name, values, "one positive number for each map")

    @property
    def per_cell(self) -> list[int]:
        """The number of boxes at each cell of each map."""
        return [2 + 2 * len(ratios) for ratios in self.ratios]

    @cached_property
    def boxes(self) -> Array:
        """float32 [P, 4] as (cx, cy, w, h) in 0..1, ordered by map, row, column and shape."""
        boxes = []
        for cells, stride, small, large, ratios in zip(
            self.maps, self.strides, self.min_sizes, self.max_sizes, self.ratios, strict=True
        ):
            shapes = [(small, small), (math.sqrt(small * large),) * 2]
            for root in map(math.sqrt, ratios):
                shapes += [(small * root, small / root), (small / root, small * root)]
            centers = (np.arange(cells) + 0.5) * stride
            boxes += [(x, y, *shape) for y in centers for x in centers for shape in shapes]
        return np.asarray((np.array(boxes) / self.size).clip(0, 1), np.float32)

    @cached_property
    def _grids(self) -> Grids:
        shapes, start = [], 0
        for cells, stride, count in zip(self.maps, self.strides, self.per_cell, strict=True):
            shapes += [(cells, stride / self.size, first, count) for first in range(start, start + count)]
            start += cells * cells * count
        cells_of, strides, firsts, counts = map(np.array, zip(*shapes, strict=True))
        return Grids(self.boxes[firsts, 2:].T[:, None].astype(float, order="C"), cells_of, strides, firsts, counts)


def _preset(size: int, sides: tuple[float, ...]) -> Priors:
    maps = (38, 19, 10, 5, 3, 1) if size == 300 else (64, 32, 16, 8, 4, 2, 1)
    strides = (8, 16, 32, 64, 100, 300) if size == 300 else (8, 16, 32, 64, 128, 256, 512)
    ratios = ((2,), *[(2, 3)] * (len(maps) - 3), (2,), (2,))
    return Priors(size=size, maps=maps, strides=strides, min_sizes=sides[:-1], max_sizes=sides[1:], ratios=ratios)


PRESETS = {
    "ssd300_voc": _preset(300, (30, 60, 111, 162, 213, 264, 315)),
    "ssd300_coco": _preset(300, (21, 45, 99, 153, 207, 261, 315)),
    "ssd512_voc": _preset(512, (35.84, 76.8, 153.6, 230.4, 307.2, 384, 460.8, 537.65)),
    "ssd512_coco": _preset(512, (20.48, 51.2, 133.12, 215.04, 296.96, 378.88, 460.8, 542.72)),
}


def fitted_priors(size: int) -> Priors:
    """Priors for any size of image: a map at each stride from 8 pixels, for as long as its boxes fit the image."""
    strides = [_FINEST_STRIDE]
    while 2 * strides[-1] * _STRIDES_PER_BOX <= size:
        strides.append(2 * strides[-1])
    return Priors(
        size=size,
        maps=tuple(math.ceil(size / stride) for stride in strides),
        strides=tuple(strides),
        min_sizes=tuple(_STRIDES_PER_BOX * stride for stride in strides),
        max_sizes=tuple(2 * _STRIDES_PER_BOX * stride for stride in strides),
        ratios=((2,), *[(2, 3)] * (len(strides) - 1)),
    )


def resolve_priors(priors: str | Priors | Mapping[str, Any]) -> Priors:
    """From a preset's name, or from the fields of a Priors."""
    if isinstance(priors, str):
        require(priors in PRESETS, "priors", priors, f"a Priors or one of {', '.join(PRESETS)}")
        return PRESETS[priors]
    return priors if isinstance(priors, Priors) else Priors(**priors)
