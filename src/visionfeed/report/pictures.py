"""The page's pictures, which are small whatever the size of the images."""

import base64
import io

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from visionfeed.imaging.arrays import Array, Size, size_of

SIDE = 640  # the longest that a picture has


def fitted(size: Size, side: int = SIDE) -> Size:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk(image: Array, side: int = SIDE) -> Array:
    """By the mean of the pixels."""
    return cv2.resize(image, fitted(size_of(image), side)[::-1], interpolation=cv2.INTER_AREA)


def sampled(values: Tensor, side: int = SIDE) -> Array:
    """A map [H, W] by its nearest pixels, which alone leave its device."""
    size = values.shape[0], values.shape[1]
    for axis, (old, new) in enumerate(zip(size, fitted(size, side), strict=True)):
        centers = (2 * torch.arange(new, device=values.device) + 1) * old // (2 * new)
        values = values.index_select(axis, centers)
    return values.cpu().numpy()


def dimmed(image: Array) -> Array:
    """In dark grey, as a ground for colours."""
    return np.dstack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) // 2] * 3)


def data_url(pixels: Array) -> str:
    """Without subsampling, which would blur thin coloured lines."""
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "jpeg", quality=80, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
