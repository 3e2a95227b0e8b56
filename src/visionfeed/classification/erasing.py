"""Random erasing (Zhong et al., 2020), as timm's `pixel` mode has it."""

import cv2
import numpy as np

from visionfeed.classification import crops
from visionfeed.core.samples.recipe import Channels
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.color import to_uint8
from visionfeed.imaging.geometry import Window

_AREAS = 0.02, 1 / 3
_ASPECTS = 0.3, 1 / 0.3


def draw_erased_window(size: Size, rng: np.random.Generator) -> Window | None:
    shape = crops.random_shape(size, _AREAS, _ASPECTS, rng, margin=1)
    return crops.anywhere(shape, size, rng) if shape else None


def erase(image: Array, window: Window, mean: Channels, std: Channels, rng: np.random.Generator) -> Array:
    """Fill the window with noise that is standard normal after normalising, as far as uint8 holds it."""
    noise = rng.standard_normal((*window.size, 3), np.float32)
    unnormalize = 255 * np.column_stack([np.diag(std), mean])
    erased = image.copy()
    erased[window.slices] = to_uint8(cv2.transform(noise, unnormalize))
    return erased
