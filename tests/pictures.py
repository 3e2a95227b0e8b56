"""Random pictures for property tests."""

import cv2
import numpy as np


def picture(rng, size=None):
    """Smooth colour with sharp-edged blocks, so that both a shift and a wrong filter show."""
    size = size or tuple(rng.integers(24, 130, 2).tolist())
    image = cv2.resize(rng.integers(0, 256, (5, 6, 3), np.uint8), size[::-1], interpolation=cv2.INTER_CUBIC)
    for _ in range(4):
        top, left = rng.integers(size)
        image[top : top + 12, left : left + 15] = rng.integers(0, 256, 3)
    return image


def label_map(rng, size):
    cells = rng.choice(np.uint8([0, 1, 2, 7, 18, 255]), (size[0] // 9 + 1, size[1] // 7 + 1))
    mask = cv2.resize(cells, size[::-1], interpolation=cv2.INTER_NEAREST)
    mask[rng.random(size) < 0.003] = 5
    return mask


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other)
