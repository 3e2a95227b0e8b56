"""The rectangles that the classification recipes crop and erase."""

import math
from collections.abc import Callable

import numpy as np

from visionfeed.core.samples.fields import ORIGINAL_SIZE, Sample
from visionfeed.core.samples.recipe import pick
from visionfeed.imaging.arrays import Size, is_rescaled
from visionfeed.imaging.geometry import Window

Range = tuple[float, float]

_TRIES = 10
_MOST_ELONGATED = 8


def random_shape(size: Size, areas: Range, aspects: Range, rng: np.random.Generator, margin: int = 0) -> Size | None:
    """A rectangle with a random share of the image's area and a random width over height, or None if no try fits.

    It must be smaller than the image by `margin` pixels each way.
    """
    image_height, image_width = size
    for _ in range(_TRIES):
        area = image_height * image_width * rng.uniform(*areas)
        aspect = math.exp(rng.uniform(math.log(aspects[0]), math.log(aspects[1])))
        height = round(math.sqrt(area / aspect))
        width = round(math.sqrt(area * aspect))
        if 0 < height <= image_height - margin and 0 < width <= image_width - margin:
            return height, width
    return None


def largest_shape(size: Size, aspects: Range, to_pixels: Callable[[float], int]) -> Size:
    """As much of the image as has an allowed width over height."""
    height, width = size
    narrowest, widest = aspects
    tallest_allowed = max(1, to_pixels(width / narrowest))
    widest_allowed = max(1, to_pixels(height * widest))
    return min(height, tallest_allowed), min(width, widest_allowed)


def anywhere(shape: Size, size: Size, rng: np.random.Generator) -> Window:
    top = pick(rng, 0, size[0] - shape[0])
    left = pick(rng, 0, size[1] - shape[1])
    return Window(top, left, *shape)


def centered(shape: Size, size: Size) -> Window:
    """Rounded as torchvision's centre crop is."""
    top = round((size[0] - shape[0]) / 2)
    left = round((size[1] - shape[1]) / 2)
    return Window(top, left, *shape)


def middle_of_strip(size: Size) -> Window:
    """All of an ordinary image. Of a long strip, which would be huge once resized, the part around a centre crop."""
    longest = _MOST_ELONGATED * min(size)
    height, width = (min(side, longest + (side - longest) % 2) for side in size)  # as much goes from either end
    return centered((height, width), size)


def whole_size(sample: Sample, size: Size) -> Size:
    """The size on disk, if this is a JPEG's reduced one. That is rounded up, which could shift a centre crop."""
    height, width = sample.get(ORIGINAL_SIZE, size)
    return (height, width) if is_rescaled((height, width), size) else size


def least_size(side: int, smallest_area: float) -> Size:
    """An image size at which even the smallest crop has `side` pixels, and a whole image has twice as many."""
    zoom = max(1 / math.sqrt(smallest_area), 2)
    least_side = math.ceil(side * zoom)
    return least_side, least_side
