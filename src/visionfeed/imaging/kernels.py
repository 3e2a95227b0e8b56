"""OpenCV's operations for images of any bands.

Bands go through OpenCV one at a time. That is up to seven times faster than 13 at once, and avoids its limits: 128
channels, four border values, and the loss of a single channel's axis.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array, Fill, Size, has_bands, planar, size_of

_SIGN_BIT = np.uint16(1 << 15)
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def bandwise(operation: Callable[[Array, Array], Any], image: Array, size: Size) -> Array:
    """A planar image of this size. `operation(band, result)` writes each band's result."""
    planes = np.empty((image.shape[2], *size), image.dtype)
    for band, plane in zip(image.transpose(2, 0, 1), planes, strict=True):
        operation(band, plane)
    return planes.transpose(1, 2, 0)


def warped(image: Array, to_source: Array, size: Size, fill: Fill | None = None, into: Array | None = None) -> Array:
    """Bilinear samples at `to_source @ (x, y, 1)`. Beyond the image lies `fill`, or else its outermost pixels."""
    if not has_bands(image):
        return _warped(image, to_source, size, fill, into)
    if into is None:
        into = np.empty((image.shape[2], *size), image.dtype).transpose(1, 2, 0)
    for band in range(image.shape[2]):
        source, result, value = image[..., band], into[..., band], fill and (fill[band],)
        if image.dtype == np.int16:  # OpenCV is fifteen times faster on the same values in an unsigned type
            unsigned = result.view(np.uint16)
            _warped(source.view(np.uint16) ^ _SIGN_BIT, to_source, size, value and (value[0] + (1 << 15),), unsigned)
            unsigned ^= _SIGN_BIT
        else:
            _warped(source, to_source, size, value, result)
    return into


def warped_as_rgba(photo: Array, to_source: Array, size: Size, into: Array | None = None) -> Array:
    """As `warped`, and quicker where all of the photo is read: the conversion brings it into the processor's cache."""
    rgba = _warped(cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA), to_source, size, fill=None, into=None)
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB, into)


def resized_bands(image: Array, size: Size, is_cubic: bool) -> Array:
    """A side that shrinks is averaged over areas, and one that grows is interpolated."""
    (height, width), (rows, columns) = size_of(image), size
    steps = {
        cv2.INTER_AREA: (min(rows, height), min(columns, width)),
        cv2.INTER_CUBIC if is_cubic else cv2.INTER_LINEAR: size,
    }
    for interpolation, step_size in steps.items():
        if size_of(image) != step_size:
            image = bandwise(_resizing(interpolation), image, step_size)
    return image


def blended(image: Array, other: Array, other_weight: float) -> Array:
    if not has_bands(image):
        return cv2.addWeighted(image, 1 - other_weight, other, other_weight, 0)
    one, another = (planar(each).transpose(2, 0, 1).reshape(-1, image.shape[1]) for each in (image, other))
    return blended(one, another, other_weight).reshape(-1, *size_of(image)).transpose(1, 2, 0)


def filtered(image: Array, kernel: Array) -> Array:
    if not has_bands(image):
        return cv2.filter2D(image, -1, kernel)
    return bandwise(lambda band, result: cv2.filter2D(band, -1, kernel, result), image, size_of(image))


def _warped(image: Array, to_source: Array, size: Size, fill: Fill | None, into: Array | None) -> Array:
    if fill is None:
        return cv2.warpAffine(image, to_source, size[::-1], into, _WARP, cv2.BORDER_REPLICATE)
    return cv2.warpAffine(image, to_source, size[::-1], into, _WARP, cv2.BORDER_CONSTANT, fill)


def _resizing(interpolation: int) -> Callable[[Array, Array], Any]:
    return lambda band, result: cv2.resize(band, result.shape[::-1], result, interpolation=interpolation)
