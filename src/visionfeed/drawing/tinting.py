"""Objects' masks on a picture."""

from collections.abc import Iterable

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array, Color


def tinted(image: Array, masks: Iterable[Array], colors: Iterable[Color]) -> Array:
    """Each mask is half transparent, with a solid edge that sets it off from its neighbours of the same colour."""
    picture = image.copy()
    for mask, color in zip(masks, colors, strict=True):
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        if width:
            window = slice(top, top + height), slice(left, left + width)
            inside = mask[window].astype(np.uint8)
            inner = cv2.erode(inside, np.ones((3, 3), np.uint8), borderValue=(0,)) > 0
            picture[window][inside > 0] = color
            picture[window][inner] = image[window][inner] // 2 + np.array(color, np.uint8) // 2
    return picture
