"""Array types, and the two memory layouts of an image."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # height, width
Color = tuple[int, int, int]

IGNORE = 255  # the label of pixels that belong to no class


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


def is_planar(image: Array) -> bool:
    return image.ndim == 3 and abs(image.strides[1]) == 1


def planar(image: Array) -> Array:
    """The same [H, W, 3] image with each channel contiguous in memory, so that it enters a batch as a plain copy."""
    planes = np.empty((3, *size_of(image)), np.uint8)
    copy_planes(image, planes)
    return planes.transpose(1, 2, 0)


def copy_planes(image: Array, planes: Array) -> None:
    """Copy any view of an [H, W, 3] image into [3, H, W]. NumPy is ten times slower at mirroring and transposing."""
    mirrored = image.strides[1] < 0
    if mirrored:
        image = image[:, ::-1]
    if not is_planar(image):
        cv2.split(image, list(planes))
        for plane in planes if mirrored else ():
            cv2.flip(plane, 1, plane)
    elif mirrored:
        for channel in range(3):
            cv2.flip(image[..., channel], 1, planes[channel])
    else:
        planes[...] = image.transpose(2, 0, 1)
