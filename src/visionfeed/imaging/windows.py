"""Overlapping windows that cover an image."""

import math
from collections.abc import Sequence
from itertools import product
from numbers import Integral

from torch import Tensor
from torch.nn import functional as F

from visionfeed.errors import require
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.geometry import Window


def as_sides(name: str, value: int | Sequence[int]) -> Size:
    """An argument that is a square's side, or a height and a width."""
    given = value.tolist() if hasattr(value, "tolist") else value  # such as a row of a batch's `tile_size`
    sides = tuple(given) if isinstance(given, Sequence) else (given, given)
    are_sides = len(sides) == 2 and all(isinstance(side, Integral) and int(side) > 0 for side in sides)
    require(are_sides, name, value, "a positive integer, or (height, width)")
    return sides[0], sides[1]


def covering(size: Size, window: Size, steps: Size) -> list[Window]:
    """Row by row. The last of each is moved back to end at the border."""
    tops, lefts = map(_starts, size, window, steps)
    return [Window(top, left, *window) for top, left in product(tops, lefts)]


def start_within(length: int, side: int, start: int) -> int:
    """Along one axis, a window's start moved into the image. An image that is shorter lies in the window's middle."""
    return min(max(start, 0), length - side) if length >= side else -((side - length) // 2)


def cut(images: Tensor, window: Window) -> Tensor:
    """A copy of that part of images [..., H, W], with zeros where it overhangs."""
    top, left, height, width = window
    return F.pad(images, (-left, left + width - images.shape[-1], -top, top + height - images.shape[-2]))


def _starts(length: int, side: int, step: int) -> list[int]:
    count = math.ceil(max(0, length - side) / step) + 1
    return [start_within(length, side, number * step) for number in range(count)]
