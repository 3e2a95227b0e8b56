"""RandAugment on whole images, by timm's own operations."""

from unittest import mock

import numpy as np
from PIL import Image
from scipy.ndimage import affine_transform
from timm.data import auto_augment

TIMM_NAMES = {
    "autocontrast": "AutoContrast",
    "equalize": "Equalize",
    "invert": "Invert",
    "rotate": "Rotate",
    "posterize": "PosterizeIncreasing",
    "solarize": "SolarizeIncreasing",
    "solarize_add": "SolarizeAdd",
    "color": "ColorIncreasing",
    "contrast": "ContrastIncreasing",
    "brightness": "BrightnessIncreasing",
    "sharpness": "SharpnessIncreasing",
    "shear_x": "ShearX",
    "shear_y": "ShearY",
    "translate_x": "TranslateXRel",
    "translate_y": "TranslateYRel",
}


def on_image(image, operation, fill, interpolation=Image.Resampling.BILINEAR):
    name, strength = operation
    options = {"img_mean": fill, "interpolation": interpolation}
    timms = auto_augment.AugmentOp(TIMM_NAMES[name], prob=1, magnitude=10 * abs(strength), hparams=options)
    with mock.patch.object(auto_augment, "_randomly_negate", lambda value: np.copysign(value, strength)):
        return np.array(timms(Image.fromarray(image)))


def on_map(labels, operation, fill):
    """Pillow's nearest pixel is found in fixed point, so this takes the same maps to SciPy."""
    name, strength = operation
    size = np.array(labels.shape)
    linear, shift = np.eye(2), np.zeros(2)  # from (y, x) in the result to (y, x) in the input, from the corner
    if name == "rotate":
        cos, sin = np.cos(np.radians(30 * strength)), np.sin(np.radians(30 * strength))
        linear = np.array([[cos, sin], [-sin, cos]])
        shift = size / 2 - linear @ size / 2
    elif name == "shear_y":
        linear[0, 1] = 0.3 * strength
    elif name == "shear_x":
        linear[1, 0] = 0.3 * strength
    elif name == "translate_y":
        shift[0] = round(0.45 * strength * size[0], 6)
    elif name == "translate_x":
        shift[1] = round(0.45 * strength * size[1], 6)
    shift_of_centers = shift + (linear @ (0.5, 0.5) - 0.5)
    return affine_transform(labels, linear, shift_of_centers, order=0, mode="grid-constant", cval=fill)
