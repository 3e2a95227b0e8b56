"""Array types, and the two memory layouts of an image."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # height, width
Color = tuple[int, int, int]
Fill = tuple[float, ...]  # a value for each channel
Allocate = Callable[[tuple[int, ...], DTypeLike], Array]  # as `np.empty`

IGNORE = 255  # the label of pixels that belong to no class
_MOST_INTERLEAVED = 128  # channels that OpenCV takes


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


def bytes_held(fields: Mapping[str, object]) -> int:
    """By those that are arrays. A view holds the whole array that it is part of."""
    arrays = (value for value in fields.values() if isinstance(value, np.ndarray))
    return sum(getattr(array.base, "nbytes", array.nbytes) for array in arrays)


def has_bands(image: Array) -> bool:
    """Whether it is neither a photo nor a map [H, W]."""
    return image.ndim == 3 and not (image.shape[2] == 3 and image.dtype == np.uint8)


def is_planar(image: Array) -> bool:
    return image.ndim == 3 and abs(image.strides[1]) == image.itemsize


def is_flipped(image: Array) -> bool:
    """Whether this is a view such as `image[:, ::-1]`."""
    return image.strides[1] < 0


def contiguous(image: Array) -> Array:
    """As `np.ascontiguousarray`, which is ten times slower on a flipped view. Bands come out planar."""
    if has_bands(image):
        return planar(image)
    if image.dtype == np.uint8 and image.size and is_flipped(image):
        return cv2.flip(image[:, ::-1], 1)
    return np.ascontiguousarray(image)


def planar(image: Array) -> Array:
    """The same [H, W, C] image with each channel contiguous in memory, so that it enters a batch as a plain copy."""
    planes = image.transpose(2, 0, 1)
    if not (planes.flags.c_contiguous and planes.flags.aligned):
        planes = np.empty(planes.shape, image.dtype)
        copy_planes(image, planes)
    return planes.transpose(1, 2, 0)


def copy_planes(image: Array, planes: Array) -> None:
    """Copy any view of an [H, W, C] image into [C, H, W]. NumPy is ten times slower at mirroring and transposing."""
    mirrored = is_flipped(image)
    if mirrored:
        image = image[:, ::-1]
    if is_planar(image) and mirrored:
        for channel, plane in enumerate(planes):
            cv2.flip(image[..., channel], 1, plane)
        return
    if is_planar(image) or len(planes) > _MOST_INTERLEAVED:
        planes[...] = image.transpose(2, 0, 1)
    else:
        cv2.split(image, list(planes))
    for plane in planes if mirrored else ():
        cv2.flip(plane, 1, plane)


def channels_first(image: Array) -> Array:
    """A view [..., C, H, W] of an image or a stack of images [..., H, W, C]."""
    if image.ndim < 3:
        return image
    if image.ndim == 3:
        return image.transpose(2, 0, 1)
    return image.swapaxes(-1, -2).swapaxes(-2, -3)


def round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def is_rescaled(old: Size, new: Size) -> bool:
    """Whether both sides have changed by one factor, as far as whole pixels allow. A pixel or two are a crop."""
    (old_height, old_width), (height, width) = old, new
    is_crop = max(abs(old_height - height), abs(old_width - width)) <= 2
    return not is_crop and abs(old_height * width - old_width * height) <= max(*old, *new)
