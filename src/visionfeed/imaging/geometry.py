"""Resampling. The window functions compute only the pixels that a crop keeps."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
import torch

from visionfeed.imaging.arrays import Array, Fill, Size, contiguous, copy_planes, has_bands, is_flipped, size_of
from visionfeed.imaging.kernels import resized_bands, warped, warped_as_rgba

Rounding = Literal["floor", "center"]
Interpolation = Literal["bicubic", "bilinear"]


class Window(NamedTuple):
    """A rectangle of whole pixels."""

    top: int
    left: int
    height: int
    width: int

    @property
    def size(self) -> Size:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def clip(self, size: Size) -> "Window":
        """The part that lies inside an image of this size."""
        top, left = max(self.top, 0), max(self.left, 0)
        bottom, right = min(self.top + self.height, size[0]), min(self.left + self.width, size[1])
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def grow(self, margin: int) -> "Window":
        """The rectangle with this many more pixels on every side."""
        return Window(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def within(self, outer: "Window") -> "Window":
        """The same rectangle, measured from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, self.height, self.width)


def resize(image: Array, size: Size) -> Array:
    """Antialiased bilinear resizing: within one grey level of Pillow's, and several times faster."""
    return interpolated(image, size, "bilinear")


def interpolated(image: Array, size: Size, mode: Interpolation) -> Array:
    """As `resize`, with a choice of filter."""
    if size_of(image) == size:
        return image
    if has_bands(image):
        return resized_bands(image, size, is_cubic=mode == "bicubic")
    # `image[None]` would have a stride of 0, and torch would not see that this is channels-last: 40% slower.
    batch = np.require(image, requirements=["C", "W"]).reshape(1, *image.shape)
    channels_last = torch.from_numpy(batch.transpose(0, 3, 1, 2))
    resized: Array = torch.nn.functional.interpolate(channels_last, size, mode=mode, antialias=True).numpy()
    return np.asarray(resized[0].transpose(1, 2, 0))


def block_means(image: Array, factor: int) -> Array:
    """Smaller by a power of two, as a JPEG's decoder makes it. A block that overhangs repeats the last pixel."""
    height, width = size_of(image)
    if height % factor or width % factor:
        image = cv2.copyMakeBorder(image, 0, -height % factor, 0, -width % factor, cv2.BORDER_REPLICATE)
    for _ in range(factor.bit_length() - 1):  # OpenCV is quickest at halving
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def short_side_to(size: Size, short_side: int) -> Size:
    height, width = size
    if height <= width:
        return short_side, int(short_side * width / height)
    return int(short_side * height / width), short_side


def resample(
    image: Array, size: Size, origin: tuple[float, float], step: tuple[float, float], into: Array | None = None
) -> Array:
    """Bilinear samples of the cells of a grid that starts at `origin` (y, x) and has `size` cells of `step` pixels."""
    (top, left), (down, across) = origin, step
    y, x = top + (down - 1) / 2, left + (across - 1) / 2  # of the first cell's centre
    read = pixels_around((y, y + down * (size[0] - 1)), (x, x + across * (size[1] - 1)), size_of(image))
    matrix = np.array([[across, 0, x - read.left], [0, down, y - read.top]])
    part = image[read.slices]
    if part.ndim == 2 or has_bands(part):
        return warped(part, matrix, size, into=into)
    return warped_as_rgba(part, matrix, size, into)


def pixels_around(ys: Sequence[float], xs: Sequence[float], size: Size) -> Window:
    """The pixels of an image that lie around these points. Where there are none, the nearest at its border."""
    (top, height), (left, width) = _span(ys, size[0]), _span(xs, size[1])
    return Window(top, left, height, width)


def _span(positions: Sequence[float], length: int) -> tuple[int, int]:
    first = min(max(math.floor(min(positions)), 0), length - 1)
    last = min(max(math.ceil(max(positions)), 0), length - 1)
    return first, last - first + 1


def cut(image: Array, window: Window, mirror: bool) -> Array:
    """A view of a window of the image, or of its mirror image."""
    return (image[:, ::-1] if mirror else image)[window.slices]


def bilinear_window(image: Array, size: Size, window: Window, mirror: bool = False) -> Array:
    """A window of the image as it would be after mirroring it and resizing it to `size` with `cv2.resize`."""
    if size_of(image) == size:
        return cut(image, window, mirror)
    height, width = size_of(image)
    down, across = height / size[0], width / size[1]
    left, across = (width - window.left * across, -across) if mirror else (window.left * across, across)
    return resample(image, (window.height, window.width), (window.top * down, left), (down, across))


def antialiased_window(image: Array, size: Size, window: Window, mirror: bool = False) -> Array:
    """A window of `resize(image, size)`, or of its mirror image."""
    if size[0] >= image.shape[0] and size[1] >= image.shape[1]:  # enlarging needs no antialiasing
        return bilinear_window(image, size, window, mirror)
    return cut(resize(image, size), window, mirror)


def nearest_window(labels: Array, size: Size, window: Window, rounding: Rounding, mirror: bool = False) -> Array:
    """A window of a map [H, W] as it would be after flipping it and resizing it to `size` by nearest pixel."""
    if size_of(labels) == size:
        return contiguous(cut(labels, window, mirror))
    rows = nearest_sources(labels.shape[0], size[0], rounding)[window.slices[0]]
    columns = nearest_sources(labels.shape[1], size[1], rounding)[window.slices[1]]
    if mirror:
        columns = labels.shape[1] - 1 - columns
    top, left = rows[0], min(columns[0], columns[-1])
    source = labels[top : rows[-1] + 1, left : max(columns[0], columns[-1]) + 1]
    if len(rows) < len(source):  # the dearer step, on columns, gets the fewer rows
        return _take_columns(source.take(rows - top, axis=0), columns - left)
    return np.asarray(_take_columns(source, columns - left).take(rows - top, axis=0))


def _take_columns(labels: Array, columns: Array) -> Array:
    """For bytes, this is four times faster than NumPy's own, which moves one at a time."""
    if labels.dtype != np.uint8:
        return np.asarray(labels.take(columns, axis=1))
    return np.asarray(cv2.transpose(cv2.transpose(labels).take(columns, axis=0)))


def nearest_sources(source: int, target: int, rounding: Rounding) -> Array:
    """The source of each target pixel, by OpenCV's or Pillow's very arithmetic, so that ties round alike."""
    if rounding == "floor":
        positions = np.arange(target) * (1 / (target / source))
    else:
        steps = np.full(target, source / target)
        steps[0] /= 2
        positions = steps.cumsum()
    return np.minimum(positions.astype(np.intp), source - 1)


def pad(content: Array, place: Window, size: Size, fill: Fill | int) -> Array:
    """The content at its place in a canvas of this size."""
    if size_of(content) == size:
        return content
    if content.dtype == np.uint8 and content.size and content.shape[2:] in ((), (3,)):
        return _with_border(content, place, size, fill)
    canvas = filled(size, content, fill)
    if has_bands(content) and content.size:
        copy_planes(content, canvas[place.slices].transpose(2, 0, 1))
    else:
        canvas[place.slices] = content
    return canvas


def filled(size: Size, like: Array, fill: Fill | int) -> Array:
    """A canvas with the type and the channels of an image or a map."""
    if has_bands(like):
        planes = np.empty((like.shape[2], *size), like.dtype)
        planes[...] = np.reshape(fill, (-1, 1, 1))
        return planes.transpose(1, 2, 0)
    canvas = np.empty((*size, *like.shape[2:]), like.dtype)
    canvas[:] = np.full(canvas.shape[1:], fill, like.dtype)  # by rows, which is far faster than by pixels
    return canvas


def _with_border(content: Array, place: Window, size: Size, fill: Fill | int) -> Array:
    """`pad` for images and label maps. OpenCV writes each pixel once."""
    below = size[0] - place.top - place.height
    after = size[1] - place.left - place.width
    color = fill if isinstance(fill, Sequence) else (fill, fill, fill)
    if is_flipped(content):
        content = contiguous(content)
    return cv2.copyMakeBorder(content, place.top, below, place.left, after, cv2.BORDER_CONSTANT, value=color)


def rotation(size: Size, degrees: float) -> tuple[Array, Size]:
    """The canvas that holds an image turned anticlockwise, and the matrix from its (x, y, 1) to the image's (x, y)."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cos, -sin], [sin, cos]])
    extent = np.array(size[::-1])
    canvas = np.ceil(np.abs(turn) @ extent - 1e-6)
    shift = (extent - 1) / 2 - turn @ (canvas - 1) / 2
    return np.column_stack([turn, shift]), (int(canvas[1]), int(canvas[0]))


def warp(image: Array, matrix: Array, window: Window, fill: Fill) -> Array:
    """Bilinear samples at `matrix @ (x, y, 1)` for each pixel of the window."""
    to_source = np.column_stack([matrix[:, :2], matrix @ (window.left, window.top, 1)])
    return warped(image, to_source, window.size, fill)


def sampled_points(matrix: Array, window: Window) -> tuple[Array, Array]:
    ys, xs = np.ogrid[window.slices]
    x, y = (row[0] * xs + row[1] * ys + row[2] for row in matrix)
    return x, y
