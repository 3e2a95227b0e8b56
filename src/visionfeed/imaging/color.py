"""Colour changes on uint8 images. Every result is rounded and clipped."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array, has_bands

LEVELS = np.arange(256, dtype=np.float32)


def to_uint8(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)


def linear(image: Array, gain: float = 1, offset: float = 0) -> Array:
    if image.ndim == 3 and not has_bands(image):  # twice as fast
        return cv2.transform(image, np.array([[gain, 0, 0, offset], [0, gain, 0, offset], [0, 0, gain, offset]], float))
    return cv2.addWeighted(image, gain, image, 0, offset)


def look_up(image: Array, tables: Array) -> Array:
    """Map each channel through its row of `tables` [3, 256]. Fastest on a planar image, and returns one."""
    planes = np.empty((3, *image.shape[:2]), np.uint8)
    for channel in range(3):
        cv2.LUT(image[..., channel], tables[channel], planes[channel])
    return planes.transpose(1, 2, 0)


def shift_hsv(image: Array, saturation: float = 1, degrees: float = 0) -> Array:
    """Scale the saturation and turn the hue. Staying in RGB is quicker than going through HSV, and rounds less."""
    if saturation == 1 and degrees == 0:
        return image
    planes: Sequence[Array] = cv2.split(image)
    highest = reduce(cv2.max, planes)
    lowest = reduce(cv2.min, planes)
    if degrees:
        planes = _turned(planes, lowest, highest, degrees)
    if saturation < 1:
        planes = [cv2.addWeighted(plane, saturation, highest, 1 - saturation, 0) for plane in planes]
    elif saturation > 1:
        # The share of the factor, in 255ths, that a pixel can take before its lowest channel reaches 0.
        share = cv2.divide(highest, highest - lowest, scale=255 / saturation)
        gaps = (cv2.multiply(highest - plane, share, scale=saturation / 255) for plane in planes)
        planes = [cv2.subtract(highest, gap) for gap in gaps]
    return cv2.merge(planes)


def _turned(planes: Sequence[Array], lowest: Array, highest: Array, degrees: float) -> list[Array]:
    """As the hue turns, the channels take turns to cross between the lowest and the highest, each in 60 degrees.

    One rises once the channel ahead of it has reached the lowest, and falls once that has reached the highest.
    """
    thirds = round(degrees / 120)  # which only reorder the channels
    rest = degrees - 120 * thirds
    distance = cv2.convertScaleAbs(highest - lowest, alpha=abs(rest) / 60)
    near_lowest, near_highest = lowest + distance, highest - distance
    turned = []
    for channel in range(-thirds, 3 - thirds):
        plane, ahead = planes[channel % 3], planes[(channel + (1 if rest > 0 else -1)) % 3]
        risen = cv2.min(cv2.add(plane, cv2.subtract(near_lowest, ahead)), highest)
        fall = cv2.min(cv2.subtract(ahead, near_highest), plane - lowest)
        turned.append(risen - fall)
    return turned


def contrast(image: Array, factor: float) -> Array:
    """Move towards or away from the image's mean grey."""
    return linear(image, factor, (1 - factor) * float(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).mean()))


def saturate(image: Array, factor: float) -> Array:
    """Move each pixel towards or away from its own grey."""
    return cv2.transform(image, factor * np.eye(3) + (1 - factor) * np.array([0.299, 0.587, 0.114]))


def add_noise(image: Array, sigma: float, rng: np.random.Generator) -> Array:
    return to_uint8(image + sigma * rng.standard_normal(image.shape, np.float32))
