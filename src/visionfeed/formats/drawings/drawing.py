"""What LabelMe and CVAT both save: images with shapes of many kinds drawn on them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from visionfeed.errors import Problem
from visionfeed.formats.shapes import Box, Shape, bounds
from visionfeed.imaging.arrays import Size

IGNORED = "__ignore__"  # LabelMe's name for pixels of no class


class NamedShape(NamedTuple):
    name: str  # of its class
    shape: Shape
    box: Box | None  # None for a line or a point, which has no area
    group: str | None = None  # shared by the parts of one object


class Drawing(NamedTuple):
    image: str
    size: Size | None  # as the file declares it
    shapes: list[NamedShape] | None  # from the bottom to the top; None if the image was not annotated
    file: str  # that holds the shapes


class Drawings(NamedTuple):
    listed_classes: list[str]  # empty if the dataset has no list of them
    splits: dict[str, list[Drawing | Problem]]
    without_area: Sequence[str] = ()  # the listed classes that are only for lines or points

    def shapes(self) -> Iterator[NamedShape]:
        for items in self.splits.values():
            for item in items:
                if isinstance(item, Drawing):
                    yield from item.shapes or ()


def is_background(name: str) -> bool:
    return name.strip("_").lower() == "background"


def objects(shapes: Iterable[NamedShape]) -> list[tuple[str, Box]]:
    """The class and the box of each object. Shapes of one class and one group are the parts of one object."""
    corners: dict[tuple[str, str | int], list[float]] = defaultdict(list)
    for position, item in enumerate(shapes):
        if item.box is not None:
            corners[item.name, position if item.group is None else item.group] += item.box
    return [(name, tuple(points) if len(points) == 4 else bounds(points)) for (name, _), points in corners.items()]


def finite_numbers(values: Iterable[str | float]) -> list[float]:
    numbers = list(map(float, values))
    if not math.isfinite(sum(numbers)):
        raise ValueError("a coordinate is not finite")
    return numbers


def declared_size(height: str | float | None, width: str | float | None) -> Size | None:
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None
