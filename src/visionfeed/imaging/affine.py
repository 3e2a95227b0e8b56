"""Affine maps of boxes and pixels.

A matrix is 3 x 3 and acts on (x, y, 1), where the image's top left corner is (0, 0), as it is for boxes.
"""

import math

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array, Color, Size, size_of
from visionfeed.imaging.geometry import Window, nearest_warp


def translation(x: float, y: float) -> Array:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def scaling(x: float, y: float) -> Array:
    return np.array([[x, 0, 0], [0, y, 0], [0, 0, 1.0]])


def turning(degrees: float) -> Array:
    """Anticlockwise, as seen in a picture."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def shearing(x_degrees: float, y_degrees: float) -> Array:
    return np.array([[1, math.tan(math.radians(x_degrees)), 0], [math.tan(math.radians(y_degrees)), 1, 0], [0, 0, 1]])


def stretching(size: Size, place: Window) -> Array:
    """The matrix that lays an image of this size over a window."""
    height, width = size
    return np.array([[place.width / width, 0, place.left], [0, place.height / height, place.top], [0, 0, 1]])


def mapped_boxes(boxes: Array, matrix: Array) -> Array:
    """The upright box around the four mapped corners of each box."""
    corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]]
    mapped = corners @ matrix[:2, :2].T + matrix[:2, 2]
    return np.concatenate([mapped.min(axis=1), mapped.max(axis=1)], axis=1)


def mapped_window(window: Window, matrix: Array) -> Window:
    """The pixels whose centres lie in the upright box around a mapped window."""
    to_x, to_y, _ = matrix.tolist()  # plain numbers, which are many times quicker than such small arrays
    left, right = _mapped_span(window, *to_x)
    top, bottom = _mapped_span(window, *to_y)
    return Window(top, left, bottom - top, right - left)


def _mapped_span(window: Window, per_x: float, per_y: float, offset: float) -> tuple[int, int]:
    from_x = per_x * window.left, per_x * (window.left + window.width)
    from_y = per_y * window.top, per_y * (window.top + window.height)
    low = min(from_x) + min(from_y) + offset
    high = max(from_x) + max(from_y) + offset
    return math.ceil(low - 0.5), math.ceil(high - 0.5)


class Paste:
    """Pastes what lies at a place on a canvas straight into an output, so that the canvas itself is never made.

    Args:
        place: Where on the canvas the pasted array is stretched to.
        canvas_size: Cuts the place off.
        matrix: From the canvas to the output.
        output_size: The height and width of the arrays that are pasted into.
    """

    def __init__(self, place: Window, canvas_size: Size, matrix: Array, output_size: Size) -> None:
        self._place = place
        self._on_canvas = place.clip(canvas_size)
        self._matrix = matrix
        self._target = mapped_window(self._on_canvas, matrix).clip(output_size)

    def image(self, image: Array, output: Array) -> None:
        """With bilinear sampling."""
        if not all(self._target.size):
            return
        target = output[self._target.slices]
        if self._is_upright:
            self._warped(image, self._place, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE, into=target)
        else:
            pixels = self._warped(image, self._place, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
            cv2.copyTo(pixels, self._covered(), target)

    def map(self, values: Array, output: Array, fill: Color | int) -> None:
        """A map [H, W] of any type, by nearest pixel. A pixel exactly on the place's edge may get `fill`."""
        if not all(self._target.size):
            return
        to_source = self._to_source(size_of(values), self._place)
        pixels = nearest_warp(values, to_source, Window(0, 0, *self._target.size), fill)
        np.copyto(output[self._target.slices], pixels, where=self._is_upright or self._covered() > 0)

    @property
    def _is_upright(self) -> bool:
        """Whether the place fills its target, which it does unless it is turned or sheared."""
        return bool(self._matrix[0, 1] == self._matrix[1, 0] == 0)

    def _covered(self) -> Array:
        """1 at the target's pixels that show the place, and 0 at the others."""
        ones = np.ones(self._on_canvas.size, np.uint8)
        return self._warped(ones, self._on_canvas, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)

    def _warped(self, source: Array, place: Window, sampling: int, border: int, into: Array | None = None) -> Array:
        to_source = self._to_source(size_of(source), place)
        return cv2.warpAffine(source, to_source, self._target.size[::-1], into, sampling | cv2.WARP_INVERSE_MAP, border)

    def _to_source(self, size: Size, place: Window) -> Array:
        """The 2 x 3 matrix from a column and row of the target to those of an array that is stretched over a place."""
        to_centers = translation(self._target.left + 0.5, self._target.top + 0.5)
        from_output = np.linalg.inv(self._matrix @ stretching(size, place))
        return np.asarray(translation(-0.5, -0.5) @ from_output @ to_centers)[:2]
