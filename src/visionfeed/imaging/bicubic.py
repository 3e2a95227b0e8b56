"""Bicubic resizing, with which most ImageNet models are trained and scored."""

import numpy as np
import torch

from visionfeed.imaging.arrays import Array, Size


def resize_bicubic(image: Array, size: Size) -> Array:
    """Antialiased, as Pillow's is, and several times faster."""
    pixels = torch.from_numpy(np.require(image, requirements=["C", "W"]))
    channels_last = pixels.unsqueeze(0).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(channels_last, size, mode="bicubic", antialias=True)
    return resized[0].permute(1, 2, 0).numpy()
