"""Affine maps of points and boxes. The image's top left corner is (0, 0), so its first pixel's centre is (0.5, 0.5)."""

import math
from typing import NamedTuple

import numpy as np

from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.geometry import Window

Box = tuple[float, float, float, float]  # x1, y1, x2, y2


class Affine(NamedTuple):
    """Takes (x, y) to (xx x + xy y + x0, yx x + yy y + y0). Plain numbers are many times quicker than a small array."""

    xx: float
    xy: float
    x0: float
    yx: float
    yy: float
    y0: float

    def __matmul__(self, first: "Affine") -> "Affine":
        xx, xy, x0, yx, yy, y0 = self
        a, b, c, d, e, f = first
        to_x = xx * a + xy * d, xx * b + xy * e, xx * c + xy * f + x0
        to_y = yx * a + yy * d, yx * b + yy * e, yx * c + yy * f + y0
        return Affine(*to_x, *to_y)

    @property
    def determinant(self) -> float:
        """The factor on areas, which is negative for a flip."""
        return self.xx * self.yy - self.xy * self.yx

    @property
    def is_upright(self) -> bool:
        return self.xy == self.yx == 0

    def inverse(self) -> "Affine":
        factor = 1 / self.determinant
        xx, xy, yx, yy = self.yy * factor, -self.xy * factor, -self.yx * factor, self.xx * factor
        return Affine(xx, xy, -xx * self.x0 - xy * self.y0, yx, yy, -yx * self.x0 - yy * self.y0)

    def points(self, points: Array) -> Array:
        """For x and y in the last dimension."""
        xx, xy, x0, yx, yy, y0 = self
        return np.asarray(points @ np.array([[xx, yx], [xy, yy]]) + (x0, y0))

    def boxes(self, boxes: Array) -> Array:
        """The upright box around the four mapped corners of each of the boxes [G, 4]."""
        xx, xy, x0, yx, yy, y0 = self
        (a, e), (b, f), (c, g), (d, h) = [(gain, 0.0) if gain > 0 else (0.0, gain) for gain in (xx, yx, xy, yy)]
        # A positive gain takes a low edge to a low one, and a negative gain to a high one.
        terms = np.array([a, b, e, f, c, d, g, h, e, f, a, b, g, h, c, d, x0, y0, x0, y0]).reshape(5, 4)
        return np.asarray(boxes @ terms[:4] + terms[4])

    def box(self, box: Box) -> Box:
        """As `boxes`, for one."""
        xx, xy, x0, yx, yy, y0 = self
        left, top, right, bottom = box
        a, e = (left, right) if xx > 0 else (right, left)
        b, f = (top, bottom) if xy > 0 else (bottom, top)
        c, g = (left, right) if yx > 0 else (right, left)
        d, h = (top, bottom) if yy > 0 else (bottom, top)
        return xx * a + xy * b + x0, yx * c + yy * d + y0, xx * e + xy * f + x0, yx * g + yy * h + y0

    def between_pixels(self, origin: Window) -> Array:
        """The 2 x 3 matrix between columns and rows that OpenCV takes, for the pixels of a window."""
        xx, xy, x0, yx, yy, y0 = self
        x, y = origin.left + 0.5, origin.top + 0.5
        return np.array([[xx, xy, xx * x + xy * y + x0 - 0.5], [yx, yy, yx * x + yy * y + y0 - 0.5]])


IDENTITY = Affine(1, 0, 0, 0, 1, 0)


def of_pixels(matrix: Array) -> Affine:
    """From one of OpenCV's 2 x 3 matrices."""
    return translation(0.5, 0.5) @ Affine(*matrix.ravel().tolist()) @ translation(-0.5, -0.5)


def translation(x: float, y: float) -> Affine:
    return Affine(1, 0, x, 0, 1, y)


def scaling(x: float, y: float) -> Affine:
    return Affine(x, 0, 0, 0, y, 0)


def turning(degrees: float) -> Affine:
    """Anticlockwise, as seen in a picture."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return Affine(cos, sin, 0, -sin, cos, 0)


def shearing(x_degrees: float, y_degrees: float) -> Affine:
    return Affine(1, math.tan(math.radians(x_degrees)), 0, math.tan(math.radians(y_degrees)), 1, 0)


def stretching(size: Size, place: Window) -> Affine:
    """Lays an image of this size over a window."""
    height, width = size
    return Affine(place.width / width, 0, place.left, 0, place.height / height, place.top)


def box_of(window: Window) -> Box:
    top, left, height, width = window
    return left, top, left + width, top + height


def pixels_in(box: Box) -> Window:
    """Those whose centres lie in the box. Of two boxes that meet on a centre, one gets it, despite rounding errors."""
    left, top, right, bottom = [math.ceil(edge - 0.500001) for edge in box]
    return Window(top, left, bottom - top, right - left)
