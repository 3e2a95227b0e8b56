"""Where a source image lands in an output, and its pixels there. No canvas in between is ever made."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.imaging import geometry
from visionfeed.imaging.affine import Affine, Box, box_of, of_pixels, pixels_in, translation
from visionfeed.imaging.arrays import Array, Fill, Size, has_bands
from visionfeed.imaging.geometry import Window, cut, filled, nearest_window, pad, sampled_points
from visionfeed.imaging.kernels import warped

# Gives a window of an image as it would be at another size, and perhaps mirrored.
Resample = Callable[[Array, Size, Window, bool], Array]

_TINY = 1e-9  # of a pixel: decides alike for two images that meet on its centre


class Placement(NamedTuple):
    matrix: Affine  # from the source's pixels to the output's
    source: Size
    size: Size  # of the output
    window: Box | None  # the part of the source that may show. None if it is only resized or flipped.

    @staticmethod
    def of(source: Size, window: Window | None = None, size: Size | None = None, mirror: bool = False) -> "Placement":
        """Crop to a window, which may overhang, resize to `size`, and flip from left to right."""
        top, left, height, width = window or (0, 0, *source)
        size = size or (height, width)
        down, across = size[0] / height, size[1] / width
        if mirror:
            across, left = -across, left + width
        matrix = Affine(across, 0, -left * across, 0, down, -top * down)
        return Placement(matrix, source, size, window and box_of(window.clip(source)))

    @staticmethod
    def of_warp(matrix: Array, source: Size, window: Window) -> "Placement":
        """From OpenCV's matrix that leads from an output's pixels back to the source's, and a window of that output."""
        return Placement(of_pixels(matrix).inverse(), source, window.size, None).framed(window)

    def framed(self, window: Window) -> "Placement":
        """Then crop the output to a window of it."""
        return Placement(translation(-window.left, -window.top) @ self.matrix, self.source, window.size, self.shown)

    @property
    def shown(self) -> Box:
        return self.window or (0, 0, self.source[1], self.source[0])

    @property
    def target(self) -> Box:
        """The upright box around what the output shows of the source."""
        left, top, right, bottom = self.matrix.box(self.shown)
        return max(left, 0), max(top, 0), min(right, self.size[1]), min(bottom, self.size[0])

    def image(self, image: Array, fill: Fill | int, resample: Resample) -> Array:
        """The output for an image [H, W, C]. One that is only cropped or flipped gives a view."""
        return self._output(image, fill, resample, self.paste_image)

    def map(self, values: Array, fill: Fill | int) -> Array:
        """The output for a map [H, W] of any type, by nearest pixel."""
        return self._output(values, fill, _nearest, self.paste_map)

    def paste_image(self, image: Array, output: Array) -> None:
        """With bilinear sampling."""
        target = pixels_in(self.target)
        if min(target.size) <= 0:
            return
        place = output[target.slices]
        inverse = self.matrix.inverse()
        if inverse.is_upright:
            origin = inverse.yy * target.top + inverse.y0, inverse.xx * target.left + inverse.x0
            geometry.resample(image, target.size, origin, (inverse.yy, inverse.xx), into=place)
            return
        turned = warped(image, inverse.between_pixels(target), target.size)
        if has_bands(image):
            np.copyto(place, turned, where=self._covered(target)[..., None])
        else:
            cv2.copyTo(turned, self._covered(target).view(np.uint8), place)

    def paste_map(self, values: Array, output: Array) -> None:
        target = pixels_in(self.target)
        if min(target.size) <= 0:
            return
        x, y = sampled_points(self.matrix.inverse().between_pixels(target), Window(0, 0, *target.size))
        rows = (y + 0.5).clip(0, self.source[0] - 1).astype(np.intp)
        columns = (x + 0.5).clip(0, self.source[1] - 1).astype(np.intp)
        np.copyto(output[target.slices], values[rows, columns], where=self.matrix.is_upright or self._covered(target))

    def _output(
        self, pixels: Array, fill: Fill | int, resample: Resample, paste: Callable[[Array, Array], None]
    ) -> Array:
        part = _whole_pixels(self.shown)
        place = _whole_pixels(self.matrix.box(self.shown))
        if part is None or place is None or not self.matrix.is_upright or self.matrix.yy < 0:
            output = filled(self.size, pixels, fill)
            paste(pixels, output)
            return output
        seen = place.clip(self.size)
        if not all(seen.size):
            return filled(self.size, pixels, fill)
        pixels = pixels[part.slices] if self.window else pixels
        return pad(resample(pixels, place.size, seen.within(place), self.matrix.xx < 0), seen, self.size, fill)

    def _covered(self, target: Window) -> Array:
        """Which of the target's pixels show the source's window. In each row, they are one stretch."""
        xx, xy, x0, yx, yy, y0 = self.matrix.inverse()
        left, top, right, bottom = self.shown
        rows = np.arange(target.top, target.top + target.height)[:, None] + 0.5
        across = np.sort(((left, right) - (xy * rows + x0 + _TINY)) / (xx or _TINY**2))
        down = np.sort(((top, bottom) - (yy * rows + y0 + _TINY)) / (yx or _TINY**2))
        ends = np.array([np.maximum(across, down)[:, :1], np.minimum(across, down)[:, 1:]]) - target.left - 0.5
        first, stop = np.ceil(ends.clip(0, target.width)).astype(np.int32)
        columns = np.arange(target.width, dtype=np.int32)
        return np.asarray((first <= columns) & (columns < stop))


def _whole_pixels(box: Box) -> Window | None:
    """None unless its edges lie between pixels."""
    left, top, right, bottom = rounded = [round(edge) for edge in box]
    return Window(top, left, bottom - top, right - left) if math.dist(box, rounded) < 1e-6 else None


def _nearest(values: Array, size: Size, window: Window, mirror: bool) -> Array:
    if values.shape == size:
        return cut(values, window, mirror)
    return nearest_window(values, size, window, "center", mirror)
