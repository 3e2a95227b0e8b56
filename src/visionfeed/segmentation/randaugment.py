"""RandAugment (Cubuk et al., 2020), with the operations and ranges that torchvision gives it."""

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array

GEOMETRIC = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
PHOTOMETRIC = ("brightness", "color", "contrast", "sharpness", "posterize", "solarize", "autocontrast", "equalize")
OPERATIONS = ("identity", *GEOMETRIC, *PHOTOMETRIC)


def matrix(operation: str, amount: float, height: int, width: int) -> Array:
    if operation == "rotate":
        return cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 30 * amount, 1)
    matrix, axis = np.eye(2, 3), int(operation.endswith("y"))
    if operation.startswith("shear"):
        matrix[axis, 1 - axis] = 0.3 * amount
    else:
        matrix[axis, 2] = int(150 / 331 * (width, height)[axis] * amount)
    return matrix


def recolor(operation: str, amount: float, image: Array) -> Array:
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
