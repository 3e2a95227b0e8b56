"""Overlapping windows that cover an image."""

import math
from collections.abc import Sequence
from numbers import Integral

from visionfeed.errors import require
from visionfeed.imaging.arrays import Size


def as_sides(name: str, value: int | Sequence[int]) -> Size:
    given = value.tolist() if hasattr(value, "tolist") else value  # such as a row of a batch's `tile_size`
    sides = tuple(given) if isinstance(given, Sequence) else (given, given)
    are_sides = len(sides) == 2 and all(isinstance(side, Integral) and int(side) > 0 for side in sides)
    require(are_sides, name, value, "a positive integer, or (height, width)")
    return sides[0], sides[1]


def spans(length: int, side: int, step: int) -> list[slice]:
    """The windows along one axis. The last one is moved back to end at the border."""
    last_start = max(0, length - side)
    count = math.ceil(last_start / step) + 1
    starts = [min(number * step, last_start) for number in range(count)]
    return [slice(start, start + side) for start in starts]
