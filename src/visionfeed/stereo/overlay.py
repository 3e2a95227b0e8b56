"""Predicted disparity or depth, drawn on its left view."""

from collections.abc import Mapping

import cv2
import numpy as np

from visionfeed.drawing.photo import Photo
from visionfeed.imaging.arrays import Array

_OPACITY = 0.7


def draw(image: Array, prediction: Mapping[str, Array]) -> Array:
    """Near is red and far is blue. The caption gives the values at both ends of the colours."""
    has_depth = "depth" in prediction
    values = prediction["depth" if has_depth else "disparity"].clip(1e-6)
    nearness = np.nan_to_num(1 / values if has_depth else values)
    far, near = np.percentile(nearness, [1, 99]).clip(1e-6)
    shades = np.interp(nearness, [far, near], [0, 255]).astype(np.uint8)
    colors = cv2.cvtColor(cv2.applyColorMap(shades, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)

    photo = Photo(cv2.addWeighted(colors, _OPACITY, grey, 1 - _OPACITY, 0))
    if has_depth:
        photo.caption([f"Depth from {1 / near:.1f} m (red) to {1 / far:.1f} m (blue)"])
    else:
        photo.caption([f"Disparity from {near:.1f} px (red) to {far:.1f} px (blue)"])
    return photo.pixels()
