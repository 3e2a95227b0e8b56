"""The instance masks of one image, kept as outlines, which move exactly and are drawn once.

A pixel is inside a part of an object if the column above its centre crosses an odd number of the part's edges. So edges
need no order, and all objects are moved, cut and drawn at once. The edges of a bitmap are the sides of its pixels.

Drawing gives *runs*, int32 [R, 4]: an object's number, a column, and the top and bottom of a stretch of that column.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from visionfeed.imaging.affine import Affine, Box
from visionfeed.imaging.arrays import Array, Size


@dataclass(eq=False, slots=True)
class Masks:
    """Can be indexed by object as an array [G, H, W] can, and `np.asarray` makes that array."""

    x: Array  # [2, E]: at the start and the end of each edge
    y: Array
    owners: Array  # [E]: the object of each edge, in ascending order
    parts: Array  # [E]: an object is the union of its parts
    count: int
    size: Size
    stride: int = 1  # the side of the square that a drawn pixel stands for
    exact: "Callable[[], Masks] | None" = None  # the pixels that the annotation's tools draw, until a resize or turn

    @staticmethod
    def of_polygons(points: Array, polygons: Sequence[tuple[int, int]], count: int, size: Size) -> "Masks":
        """From all the points [N, 2], and each polygon's object and number of points."""
        owners, lengths = np.array(polygons, np.intp).reshape(-1, 2).T
        ends = np.arange(len(points)) + np.array([[0], [1]])
        ends[1, lengths.cumsum() - 1] -= lengths  # each polygon's last edge leads back to its first point
        parts = np.arange(len(polygons)).repeat(lengths)
        x, y = points.T.take(ends, axis=1)
        return Masks(x, y, owners[parts], parts, count, size)

    @staticmethod
    def of_runs(runs: Array, count: int, size: Size) -> "Masks":
        """An object's runs must not overlap."""
        owners, columns, tops, bottoms = runs.T.astype(np.intp)
        owners, columns, rows = np.tile(owners, 2), np.tile(columns, 2), np.concatenate([tops, bottoms])
        # Sorted along each line between two columns, the runs' corners pair up into the sides that are not shared.
        corners = np.stack([np.tile(owners, 2), np.concatenate([columns, columns + 1]), np.tile(rows, 2)])
        sides = corners[:, np.lexsort(corners[::-1])].reshape(3, -1, 2).transpose(0, 2, 1)
        sides = sides[..., sides[2, 0] != sides[2, 1]]
        lids = np.array([[owners, owners], [columns, columns + 1], [rows, rows]])
        edges = np.concatenate([lids, sides], axis=2)
        (owners, _), x, y = edges[..., edges[0, 0].argsort(kind="stable")]
        return Masks(x.astype(float), y.astype(float), owners, np.zeros_like(owners), count, size)

    @staticmethod
    def of(masks: "Masks | Array") -> "Masks":
        """From an array [G, H, W], in which what is not 0 is inside."""
        if isinstance(masks, Masks):
            return masks
        runs = [runs_of(mask, number) for number, mask in enumerate(masks)]
        return Masks.of_runs(np.concatenate([NO_RUNS, *runs]), len(masks), masks.shape[1:])

    @staticmethod
    def joined(several: Sequence["Masks"]) -> "Masks":
        """The objects of all, which have one size."""
        owners, count = [], 0
        for masks in several:
            owners.append(masks.owners + count)
            count += masks.count
        x = np.concatenate([masks.x for masks in several], axis=1)
        y = np.concatenate([masks.y for masks in several], axis=1)
        parts = np.concatenate([masks.parts for masks in several])
        return Masks(x, y, np.concatenate(owners), parts, count, several[0].size)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.count, math.ceil(self.size[0] / self.stride), math.ceil(self.size[1] / self.stride)

    @property
    def are_given(self) -> Array:
        """bool [G]: False for an object that has no mask."""
        return np.bincount(self.owners, minlength=self.count) > 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Array]:
        return iter(np.asarray(self))

    def __getitem__(self, kept: Any) -> Any:
        """Some objects, by their positions or a flag for each. Any other index is one into the drawn array."""
        if not isinstance(kept, np.ndarray | list | slice):
            return np.asarray(self)[kept]
        numbers = np.arange(self.count)[kept]
        starts = self.owners.searchsorted(numbers)
        owners, edges = _ranges(starts, self.owners.searchsorted(numbers, "right") - starts)
        x, y, exact = self.x.take(edges, axis=1), self.y.take(edges, axis=1), self.exact
        return Masks(x, y, owners, self.parts[edges], len(numbers), self.size, exact=exact and (lambda: exact()[kept]))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        pixels = np.zeros(self.shape, dtype or bool)
        paint(self.runs(), pixels)
        return pixels

    def moved(self, matrix: Affine, size: Size, window: Box | None = None) -> "Masks":
        """What lies inside the window, on an image of another size."""
        masks = self._cut(_sides_in_view(window, matrix, size)) if window else self
        xx, xy, x0, yx, yy, y0 = matrix
        # No product of matrices, which may round one point differently in the two edges that meet there.
        x, y = masks.x * xx + x0, masks.y * yy + y0
        if not matrix.is_upright:
            x += masks.y * xy
            y += masks.x * yx
        keeps_pixels = matrix.is_upright and abs(xx) == abs(yy) == 1 and x0 % 1 == y0 % 1 == 0
        exact = self.exact if keeps_pixels else None
        moved = exact and (lambda: exact().moved(matrix, size, window))
        return Masks(x, y, masks.owners, masks.parts, self.count, size, exact=moved)

    def runs(self) -> Array:
        """In the order of their objects. The runs of an object's parts may overlap."""
        if self.exact and self.stride == 1:
            return self.exact().runs()
        _, height, width = self.shape
        x, y = self.x / self.stride - 0.5, self.y / self.stride - 0.5  # now the pixels' centres are whole numbers
        start, end = _within(np.ceil(x), 0, width).astype(np.intp)
        edges, columns = _ranges(np.minimum(start, end), abs(end - start))
        slopes = (y[1] - y[0]) / np.where(start == end, 1, x[1] - x[0])
        rows = _within(np.ceil((columns - x[0][edges]) * slopes[edges] + y[0][edges]), 0, height).astype(np.intp)

        # One sort of packed numbers brings each part's crossings of a column together, from the top down.
        bits, part_bits = max(height, width).bit_length(), int(self.parts.max(initial=0)).bit_length()
        crossings = (((self.owners << part_bits | self.parts) << bits)[edges] | columns) << bits | rows
        crossings.sort()
        entries, exits = crossings[::2], crossings[1::2]
        has_pixels = entries != exits
        entries, exits, lowest = entries[has_pixels], exits[has_pixels], (1 << bits) - 1
        runs = [entries >> 2 * bits + part_bits, entries >> bits & lowest, entries & lowest, exits & lowest]
        return np.array(runs, np.int32).T

    def bounds(self) -> Array:
        """The box [G, 4] around each object's pixels, or zeros if it has none."""
        owners, columns, tops, bottoms = self.runs().T
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        left, top = np.minimum.reduceat(columns, firsts), np.minimum.reduceat(tops, firsts)
        right, bottom = np.maximum.reduceat(columns, firsts) + 1, np.maximum.reduceat(bottoms, firsts)
        boxes = np.zeros((self.count, 4))
        boxes[owners[firsts]] = np.array([left, top, right, bottom]).T
        return boxes

    def _cut(self, window: Box) -> "Masks":
        """Edges are split where they cross a line of the window, and what is outside is pressed onto its border."""
        left, top, right, bottom = window
        beyond = np.array([self.x < left, self.x > right, self.y < top, self.y > bottom])
        if not beyond.any():
            return self
        crosses = (beyond[:, 0] != beyond[:, 1]).any(axis=0)
        ends = np.array([self.x[:, crosses], self.y[:, crosses]])
        starts, steps = ends[:, :1], ends[:, 1:] - ends[:, :1]
        lines = np.array([[[left], [right]], [[top], [bottom]]])
        fractions = _within((lines - starts) / np.where(steps == 0, 1, steps), 0, 1).reshape(4, -1)
        chains = np.concatenate([starts, starts + np.sort(fractions, axis=0) * steps, ends[:, 1:]], axis=1)

        edges = np.arange(len(crosses)).repeat(1 + 4 * crosses)  # four splits make five pieces
        x, y, is_piece = self.x.take(edges, axis=1), self.y.take(edges, axis=1), crosses[edges]
        pieces = np.array([chains[:, :-1], chains[:, 1:]]).transpose(1, 0, 3, 2).reshape(2, 2, -1)
        x[:, is_piece], y[:, is_piece] = pieces
        x, y = _within(x, left, right), _within(y, top, bottom)
        return replace(self, x=x, y=y, owners=self.owners[edges], parts=self.parts[edges], exact=None)


NO_RUNS: Array = np.zeros((0, 4), np.int32)


def runs_of(inside: Array, owner: int, top: int = 0, left: int = 0) -> Array:
    """Of one object's patch [h, w], which lies at this row and column."""
    used = np.flatnonzero(inside.any(axis=0))
    bordered = np.zeros((len(used), len(inside) + 2), bool)
    bordered[:, 1:-1] = inside.T[used]
    columns, rows = np.divmod(np.flatnonzero(bordered[:, 1:] != bordered[:, :-1]), len(inside) + 1)
    columns = used[columns[::2]] + left
    return np.array([np.full_like(columns, owner), columns, rows[::2] + top, rows[1::2] + top], np.int32).T


def paint(runs: Array, pixels: Array) -> None:
    """Set the runs' pixels in a contiguous array [G, H, W]."""
    _, height, width = pixels.shape
    owners, columns, tops, bottoms = runs.T.astype(np.intp)
    lengths = bottoms - tops
    starts = (owners * height + tops - (lengths.cumsum() - lengths)) * width + columns
    positions = starts.repeat(lengths)
    positions += np.arange(0, len(positions) * width, width)
    pixels.reshape(-1)[positions] = True


def _sides_in_view(window: Box, matrix: Affine, size: Size) -> Box:
    """Drawing cuts at the image's border anyway, so a side of the window that lies beyond it needs no cut."""
    left, top, right, bottom = window
    x1, y1, x2, y2 = matrix.inverse().box((0, 0, size[1], size[0]))
    low = left if left > x1 else -math.inf, top if top > y1 else -math.inf
    high = right if right < x2 else math.inf, bottom if bottom < y2 else math.inf
    return *low, *high


def _ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """For all the numbers of several ranges: which range each is in, and the number."""
    which = np.arange(len(lengths)).repeat(lengths)
    return which, np.arange(len(which)) + (starts + lengths - lengths.cumsum())[which]


def _within(values: Array, low: float, high: float) -> Array:
    """As `np.clip`, which takes three times as long on a small array."""
    return np.asarray(np.minimum(np.maximum(values, low), high))
