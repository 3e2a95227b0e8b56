"""A drawn colour jitter, applied by torchvision."""

import torch
from torchvision.transforms.v2 import functional as F


def jittered(image, jitter):
    """uint8 [H, W, 3], rounded after each change."""
    pixels = torch.from_numpy(image.copy()).permute(2, 0, 1)
    for change in jitter.order:
        changed = getattr(F, f"adjust_{change}")(pixels / 255, getattr(jitter, change))
        pixels = (255 * changed).round().byte()
    return pixels.permute(1, 2, 0).numpy()
