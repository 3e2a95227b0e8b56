"""Colour changes on uint8 images. Every result is rounded and clipped."""

import cv2
import numpy as np

from visionfeed.imaging.arrays import Array

LEVELS = np.arange(256, dtype=np.float32)


def to_uint8(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)


def linear(image: Array, gain: float = 1, offset: float = 0) -> Array:
    return cv2.addWeighted(image, gain, image, 0, offset)


def look_up(image: Array, tables: Array) -> Array:
    """Map each channel through its row of `tables` [3, 256]. Fastest on a planar image, and returns one."""
    planes = np.empty((3, *image.shape[:2]), np.uint8)
    for channel in range(3):
        cv2.LUT(image[..., channel], tables[channel], planes[channel])
    return planes.transpose(1, 2, 0)


def shift_hsv(image: Array, saturation: float = 1, degrees: float = 0) -> Array:
    """Scale the saturation and turn the hue."""
    if saturation == 1 and degrees == 0:
        return image
    hsv: Array = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
    if saturation != 1:
        hsv = cv2.transform(hsv, np.array([[1, 0, 0], [0, saturation, 0], [0, 0, 1]], float))
    if degrees:
        turn = np.zeros(hsv.shape[1:], np.uint8)  # a whole row, which NumPy adds far faster than one pixel
        turn[:, 0] = round(degrees * 256 / 360) % 256
        hsv += turn  # wraps around, as hue does
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL, hsv)


def contrast(image: Array, factor: float) -> Array:
    """Move towards or away from the image's mean grey."""
    return linear(image, factor, (1 - factor) * float(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).mean()))


def saturate(image: Array, factor: float) -> Array:
    """Move each pixel towards or away from its own grey."""
    return cv2.transform(image, factor * np.eye(3) + (1 - factor) * np.array([0.299, 0.587, 0.114]))


def add_noise(image: Array, sigma: float, rng: np.random.Generator) -> Array:
    return to_uint8(image + sigma * rng.standard_normal(image.shape, np.float32))
