"""A predicted mask, drawn on its photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from visionfeed.drawing.grid import class_colors, shortened
from visionfeed.drawing.photo import Photo
from visionfeed.imaging.arrays import IGNORE, Array

_OPACITY = 0.55
_MOST_NAMES = 12


def draw(image: Array, mask: Array, classes: Sequence[str]) -> Array:
    """Each class tints its pixels, except the background. The legend names the largest classes."""
    mask = mask.astype(np.uint8)
    areas = np.bincount(mask.ravel(), minlength=len(classes))
    present = [label for label, name in enumerate(classes) if areas[label] and name.strip("_").lower() != "background"]
    colors = class_colors(range(len(classes)), len(classes))
    color_table = np.zeros((IGNORE + 1, 3), np.uint8)
    color_table[: len(classes)] = list(colors.values())
    tinted = cv2.addWeighted(color_table[mask], _OPACITY, image, 1 - _OPACITY, 0)

    photo = Photo(np.where(np.isin(mask, present)[..., None], tinted, image))
    named = sorted(present, key=lambda label: -areas[label])[:_MOST_NAMES]
    if named:
        photo.caption([shortened(classes[label]) for label in named], [colors[label] for label in named])
    else:
        photo.caption(["Only background"])
    return photo.pixels()
