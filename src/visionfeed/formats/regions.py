"""From a shape to its pixels. Each is worked out in a window around the shape, not in the whole image.

pycocotools and Pillow trust the numbers that they are given, so these are checked. A bad one is a ValueError.
"""

import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from PIL import Image, ImageDraw

from visionfeed.formats.shapes import Bitmap, COCORuns, Figure, Parts, Points, Polygons, RowRuns, Shape
from visionfeed.imaging.arrays import Array, Size

_LONGEST_OUTLINE = 2_000_000  # pixels; memory is allocated for each
_FARTHEST_POINT = 10  # in sides of the image
_PACKED_COUNTS = re.compile("(?:[P-o]{0,5}[0-O])++")


class Region(NamedTuple):
    """A rectangle of the image, and which of its pixels are inside a shape."""

    top: int
    left: int
    inside: Array

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.inside.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def column_runs(self, size: Size) -> Array:
        """The lengths of the runs outside and inside, in turn, down the columns of an image of this size."""
        height, width = self.inside.shape
        framed = np.zeros((width, height + 2), bool)
        framed[:, 1:-1] = self.inside.T
        columns, rows = np.nonzero(framed[:, 1:] != framed[:, :-1])
        places, counts = np.unique((columns + self.left) * size[0] + rows + self.top, return_counts=True)
        changes = places[(counts == 1) & (places < size[0] * size[1])]  # a run may go on in the next column
        return _lengths(np.append(changes, size[0] * size[1]))


def region_of(shape: Shape, size: Size) -> Region:
    if isinstance(shape, Figure):
        return _from_figure(shape, size)
    if isinstance(shape, RowRuns):
        return _from_row_runs(shape, size)
    if isinstance(shape, Bitmap):
        return _from_bitmap(shape, size)
    if isinstance(shape, Parts):
        return _united([region_of(part, size) for part in shape.shapes])
    return from_column_runs(column_runs(shape, size), size)


def column_runs(shape: Shape, size: Size) -> Array:
    """The lengths of the runs outside and inside a shape, in turn, down the image's columns."""
    if isinstance(shape, Figure | RowRuns | Bitmap | Parts):
        return region_of(shape, size).column_runs(size)
    coco: Any = parsed(shape)
    return _polygon_runs(polygon_points(coco, size), size) if isinstance(coco, Polygons) else _checked_runs(coco, size)


def parsed(shape: Shape | None) -> Shape | None:
    """COCO's polygons, as JSON or as lists, become `Polygons`."""
    try:
        shape = msgspec.json.decode(shape) if isinstance(shape, str) else shape
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    return Polygons(shape) if isinstance(shape, list) else shape


def polygon_points(shape: Polygons, size: Size) -> list[Array]:
    """[N, 2] in pixels, for each polygon that has three points or more."""
    parts, relative = shape
    polygons = [_pairs(part) * size[::-1] if relative else _pairs(part) for part in parts if len(part) >= 6]
    for points in polygons:
        _check_reach(points, size)
    return polygons


def packed_runs(counts: Array, size: Size) -> str:
    """The `counts` of COCO's compressed RLE."""
    from pycocotools import mask as rle

    return str(rle.frPyObjects({"size": size, "counts": counts.tolist()}, *size)["counts"].decode())


def packed_mask(mask: Array) -> str:
    """As `packed_runs`, for a bool mask [H, W]."""
    height, width = mask.shape
    return packed_runs(trimmed(Region(0, 0, mask)).column_runs((height, width)), (height, width))


def bbox_of_runs(shape: COCORuns) -> tuple[float, ...]:
    """Left, top, width and height, without drawing it."""
    from pycocotools import mask as rle

    height, width = map(int, shape["size"])
    counts = packed_runs(_checked_runs(shape, (height, width)), (height, width))
    return tuple(rle.toBbox({"size": [height, width], "counts": counts}).tolist())


def trimmed(region: Region) -> Region:
    """Without the empty rows and columns around it."""
    rows, columns = np.flatnonzero(region.inside.any(axis=1)), np.flatnonzero(region.inside.any(axis=0))
    if not len(rows):
        return Region(0, 0, np.zeros((0, 0), bool))
    inside = region.inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return Region(region.top + int(rows[0]), region.left + int(columns[0]), inside.copy())


def from_column_runs(counts: Array, size: Size) -> Region:
    """The window is the columns that the shape touches."""
    height = size[0]
    ends = counts.cumsum()
    last_inside = ends[1::2][-1] if len(counts) > 1 else 0
    left = int(min(ends[0], last_inside)) // height
    right = (int(last_inside) + height - 1) // height
    ends_in_window = ends.clip(left * height, right * height) - left * height
    columns = _alternate(_lengths(ends_in_window)).reshape(right - left, height)
    return Region(0, left, columns.T)


def _united(regions: list[Region]) -> Region:
    top, left = min(region.top for region in regions), min(region.left for region in regions)
    moved = [Region(region.top - top, region.left - left, region.inside) for region in regions]
    inside = np.zeros([max(region.window[axis].stop for region in moved) for axis in (0, 1)], bool)
    for region in moved:
        inside[region.window] |= region.inside
    return Region(top, left, inside)


def _polygon_runs(polygons: Sequence[Array], size: Size) -> Array:
    from pycocotools import mask as rle  # slow to import, and only polygons need it

    if not polygons:
        return np.array([size[0] * size[1]])
    encoded = rle.frPyObjects([points.ravel().tolist() for points in polygons], *size)
    whole = encoded[0] if len(encoded) == 1 else rle.merge(encoded)
    return _unpack(whole["counts"])


def _checked_runs(shape: COCORuns, size: Size) -> Array:
    given = shape["counts"]
    given = given.decode() if isinstance(given, bytes) else given
    if isinstance(given, str) and not _PACKED_COUNTS.fullmatch(given):
        raise ValueError("its run lengths are damaged")
    counts = _unpack(given.encode()) if isinstance(given, str) else np.array([int(it) for it in given], np.int64)
    if tuple(map(int, shape["size"])) != size or not _add_up_to(counts, size[0] * size[1]):
        raise ValueError("its run lengths do not fit the image")
    return counts


def _unpack(packed: bytes) -> Array:
    """COCO's compressed counts. A character holds 5 bits of a number, the lowest first, and a bit for "continued"."""
    codes = np.frombuffer(packed, np.uint8).astype(np.int64) - ord("0")
    lasts = np.flatnonzero(codes < 32)
    lengths = _lengths(lasts + 1)
    firsts = lasts + 1 - lengths
    places = np.arange(len(codes)) - firsts.repeat(lengths)
    numbers = np.add.reduceat((codes & 31) << (5 * places), firsts)
    is_negative = codes[lasts] >= 16
    numbers[is_negative] -= 1 << (5 * lengths[is_negative])
    # From the fourth on, each number is the step from the last but one.
    numbers[1::2] = numbers[1::2].cumsum()
    numbers[2::2] = numbers[2::2].cumsum()
    return numbers


def _from_figure(figure: Figure, size: Size) -> Region:
    points = _pairs(figure.points)
    _check_reach(points, size)
    margin = figure.width + 2
    image_corner = size[1], size[0]
    left, top = np.clip(points.min(axis=0) - margin, 0, image_corner).astype(int).tolist()
    right, bottom = np.clip(points.max(axis=0) + margin, 0, image_corner).astype(int).tolist()
    canvas = Image.new("L", (right - left, bottom - top))
    pen = ImageDraw.Draw(canvas)
    moved = [(x - left, y - top) for x, y in points.tolist()]
    if figure.kind == "line":
        pen.line(moved, fill=1, width=figure.width, joint="curve")
    elif figure.kind == "points":
        for point in moved:
            pen.circle(point, figure.width / 2, fill=1, outline=1)
    else:
        getattr(pen, figure.kind)(moved, fill=1, outline=1)
    return Region(top, left, np.array(canvas).reshape(canvas.height, canvas.width) != 0)


def _from_row_runs(shape: RowRuns, size: Size) -> Region:
    counts = np.array([int(count) for count in shape.counts.split(",")], np.int64)
    _check_patch((shape.height, shape.width), size)
    for extra in (0, 1):  # the first versions of CVAT that had masks wrote each side one pixel short
        height, width = shape.height + extra, shape.width + extra
        if _add_up_to(counts, height * width):
            return _placed(_alternate(counts).reshape(height, width), shape.top, shape.left, size)
    raise ValueError("its run lengths do not fit its width and height")


def _from_bitmap(shape: Bitmap, size: Size) -> Region:
    try:
        picture = Image.open(io.BytesIO(shape.png), formats=["PNG"])
        _check_patch((picture.height, picture.width), size)
        values = picture if len(picture.getbands()) == 1 else picture.convert("L")
        return _placed(np.array(values) != 0, shape.top, shape.left, size)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("its mask is no PNG image, or is damaged") from None


def _placed(inside: Array, top: int, left: int, size: Size) -> Region:
    """The part of a patch that lies in the image."""
    rows = slice(max(-top, 0), max(size[0] - top, 0))
    columns = slice(max(-left, 0), max(size[1] - left, 0))
    return Region(max(top, 0), max(left, 0), inside[rows, columns])


def _alternate(counts: Array) -> Array:
    is_inside = np.zeros(len(counts), bool)
    is_inside[1::2] = True
    return is_inside.repeat(counts)


def _lengths(ends: Array) -> Array:
    """Of runs that follow one another from 0."""
    lengths = ends.copy()
    lengths[1:] -= ends[:-1]
    return lengths


def _add_up_to(counts: Array, pixels: int) -> bool:
    return bool(counts.sum() == pixels and counts.min() >= 0 and counts.max() <= pixels)


def _pairs(points: Points) -> Array:
    if len(points) % 2:
        raise ValueError("it has an odd number of coordinates")
    return np.array(points, np.float64).reshape(-1, 2)


def _check_reach(points: Array, size: Size) -> None:
    is_near = np.abs(points).max() < _FARTHEST_POINT * max(size)  # which is false for NaN
    if not is_near or np.abs(points[1:] - points[:-1]).sum() > _LONGEST_OUTLINE:
        raise ValueError(f"it leads far outside the image, or is over {_LONGEST_OUTLINE:,} pixels long")


def _check_patch(patch: Size, size: Size) -> None:
    if not (0 <= patch[0] <= 2 * size[0] and 0 <= patch[1] <= 2 * size[1]):
        raise ValueError(f"its mask of {patch[1]}x{patch[0]} pixels does not fit the image")
