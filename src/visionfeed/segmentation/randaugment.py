"""RandAugment (Cubuk et al., 2020), with the operations and ranges that torchvision gives it."""

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array, Color, size_of
from visionfeed.imaging.geometry import Window, warp

GEOMETRIC = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
PHOTOMETRIC = ("brightness", "color", "contrast", "sharpness", "posterize", "solarize", "autocontrast", "equalize")
OPERATIONS = ("identity", *GEOMETRIC, *PHOTOMETRIC)


def apply(operation: str, amount: float, image: Array, labels: list[Array], fill: Color) -> tuple[Array, list[Array]]:
    """`amount` is in -1..1. Geometric operations move the labels too, and fill them with 255."""
    if operation in GEOMETRIC:
        return warp(image, labels, _matrix(operation, amount, *size_of(image)), Window(0, 0, *size_of(image)), fill)
    return _recolor(operation, amount, image), labels


def _matrix(operation: str, amount: float, height: int, width: int) -> Array:
    if operation == "rotate":
        return cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 30 * amount, 1)
    matrix, axis = np.eye(2, 3), int(operation.endswith("y"))
    if operation.startswith("shear"):
        matrix[axis, 1 - axis] = 0.3 * amount
    else:
        matrix[axis, 2] = int(150 / 331 * (width, height)[axis] * amount)
    return matrix


def _recolor(operation: str, amount: float, image: Array) -> Array:
    factor = 1 + 0.9 * amount
    match operation:
        case "brightness":
            return color.linear(image, factor)
        case "color":
            return color.saturate(image, factor)
        case "contrast":
            return color.contrast(image, factor)
        case "sharpness":
            return np.array(ImageEnhance.Sharpness(Image.fromarray(image)).enhance(factor))
        case "posterize":
            return image & np.uint8(256 - 2 ** round(4 * abs(amount)))
        case "solarize":
            return np.where(image >= round(255 * (1 - abs(amount))), 255 - image, image)
        case "autocontrast":
            return np.array(ImageOps.autocontrast(Image.fromarray(image)))
        case "equalize":
            return np.array(ImageOps.equalize(Image.fromarray(image)))
    return image
