"""torchvision's ColorJitter, with the draw apart from its use, so that several frames or a crop can share it."""

from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array, size_of
from visionfeed.imaging.color import linear, saturate, shift_hsv

Range = tuple[float, float]

_CHANGES = "brightness", "contrast", "saturation", "hue"
_SAMPLED_SIDE = 64  # this many rows and columns give an image's mean to about a grey level


class Jitter(NamedTuple):
    brightness: float
    contrast: float
    saturation: float
    hue: float  # in turns
    order: tuple[str, ...]

    def mean_grey(self, pixels: Array) -> float:
        """What contrast pivots on: the mean of these pixels after the changes that come before it."""
        earlier = self._replace(order=self.order[: self.order.index("contrast")])
        return float(cv2.mean(cv2.cvtColor(earlier.apply(pixels, 0), cv2.COLOR_RGB2GRAY))[0])

    def apply(self, image: Array, mean_grey: float) -> Array:
        for change in self.order:
            if change == "brightness":
                image = linear(image, self.brightness)
            elif change == "contrast":
                image = linear(image, self.contrast, (1 - self.contrast) * mean_grey)
            elif change == "saturation":
                image = saturate(image, self.saturation)
            else:
                image = shift_hsv(image, degrees=360 * self.hue)
        return image


def draw_jitter(rng: np.random.Generator, brightness: Range, contrast: Range, saturation: Range, hue: float) -> Jitter:
    return Jitter(
        brightness=rng.uniform(*brightness),
        contrast=rng.uniform(*contrast),
        saturation=rng.uniform(*saturation),
        hue=rng.uniform(-hue, hue),
        order=tuple(_CHANGES[position] for position in rng.permutation(len(_CHANGES))),
    )


def sampled(image: Array) -> Array:
    """Evenly spread pixels, which stand for the whole image in a mean."""
    height, width = size_of(image)
    size = min(width, _SAMPLED_SIDE), min(height, _SAMPLED_SIDE)
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
