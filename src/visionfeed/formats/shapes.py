"""The shapes that annotation files outline objects with. They are small, and are drawn only when a sample is loaded."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, TypedDict

Box = tuple[float, ...]  # x1, y1, x2, y2
Points = Sequence[float]  # x and y in turn

FORMS = "corners", "xywh", "cxcywh"  # in which boxes are written

_ELLIPSE_ANGLES = [math.radians(degrees) for degrees in range(0, 360, 3)]  # which stay within 0.04% of the radius


class COCORuns(TypedDict):
    """COCO's RLE: runs of outside and inside take turns down the columns of the whole image."""

    size: Sequence[int]
    counts: str | bytes | list[int]


class Polygons(NamedTuple):
    """The parts of one object, filled as pycocotools fills them: a pixel is inside if its centre is."""

    parts: Sequence[Points]
    relative: bool = False  # whether the points are fractions of the image's sides


class Figure(NamedTuple):
    """A shape that is drawn by Pillow, as LabelMe draws it: the pixels under its outline are inside."""

    kind: Literal["polygon", "rectangle", "ellipse", "line", "points"]
    points: Points  # of a rectangle or an ellipse, its box
    width: int = 0  # of a line, or of the dot at each point


class RowRuns(NamedTuple):
    """CVAT's mask: runs of outside and inside take turns along the rows of a rectangle."""

    left: int
    top: int
    width: int
    height: int
    counts: str  # between commas


class Bitmap(NamedTuple):
    """LabelMe's mask: a picture of a rectangle, in which what is not 0 is inside."""

    left: int
    top: int
    png: bytes


class Parts(NamedTuple):
    """One object of several shapes, which are not all polygons."""

    shapes: Sequence["Shape"]


COCOShape = str | list[list[float]] | COCORuns  # polygons, still as JSON or parsed, or an RLE
Shape = COCOShape | Polygons | Figure | RowRuns | Bitmap | Parts


def finite_numbers(values: Iterable[str | float]) -> list[float]:
    numbers = list(map(float, values))
    if not math.isfinite(sum(numbers)):
        raise ValueError("a coordinate is not finite")
    return numbers


def polygons_in(lists: list[Any]) -> list[list[float]] | None:
    """From one polygon or several. None if there is no point, and an empty list if no polygon has three."""
    is_one_polygon = not lists or not isinstance(lists[0], list) or all(map(_is_point, lists))
    polygons = [coordinates(part) for part in ([lists] if is_one_polygon else lists)]
    return [polygon for polygon in polygons if len(polygon) >= 6] if any(polygons) else None


def coordinates(points: list[Any], per_point: int = 2) -> list[float]:
    """COCO has the points' numbers in turn. Some scripts write a list for each point."""
    values = chain.from_iterable(points) if all(_is_point(it, per_point) for it in points) else points
    return [float(value) for value in values]


def _is_point(value: object, length: int = 2) -> bool:
    return isinstance(value, list) and len(value) == length


def bounds(points: Points) -> Box:
    xs, ys = sorted(points[::2]), sorted(points[1::2])  # faster than min and max, for the few points that most have
    return xs[0], ys[0], xs[-1], ys[-1]


def as_corners(form: str, numbers: Iterable[float]) -> Box:
    """A box from four numbers in one of the `FORMS`."""
    x, y, third, fourth = numbers
    if form == "corners":
        return x, y, third, fourth
    if form == "xywh":
        return x, y, x + third, y + fourth
    return x - third / 2, y - fourth / 2, x + third / 2, y + fourth / 2


def corners(box: Box) -> list[float]:
    """A box as a polygon."""
    x1, y1, x2, y2 = box
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> list[float]:
    """An ellipse as a polygon."""
    upright = [(x + radius_x * math.cos(angle), y + radius_y * math.sin(angle)) for angle in _ELLIPSE_ANGLES]
    return rotated([value for point in upright for value in point], (x, y), degrees)


def rotated_corners(box: Box, degrees: float) -> list[float]:
    """Of a box that is turned about its centre."""
    x1, y1, x2, y2 = box
    return rotated(corners(box), ((x1 + x2) / 2, (y1 + y2) / 2), degrees) if degrees else corners(box)


def rotated(points: Points, centre: tuple[float, float], degrees: float) -> list[float]:
    """The points turned clockwise, as seen on the screen."""
    centre_x, centre_y = centre
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    turned = []
    for x, y in zip(points[::2], points[1::2], strict=True):
        right, down = x - centre_x, y - centre_y
        turned += [centre_x + right * cos - down * sin, centre_y + right * sin + down * cos]
    return turned
