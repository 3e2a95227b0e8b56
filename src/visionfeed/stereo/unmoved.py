"""Refusing a stereo transform that moves pixels, since the camera and the order of the views would not follow."""

import cv2
import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.errors import BadArgument, require
from visionfeed.imaging.arrays import Array

_THUMBNAIL = 48, 48
_FLIPS = {"flipped from left to right": 1, "turned upside down": 0, "turned by 180 degrees": -1}  # OpenCV's codes
_SURE = 0.8  # the likeness from which two thumbnails show one scene
_MARGIN = 0.15  # by which a flip must be more alike than the unmoved view


def require_unmoved(before: Sample, after: Sample, views: list[str]) -> None:
    """Views are [3, H, W]."""
    for view in views:
        size, new_size = before[view].shape[-2:], after[view].shape[-2:]
        require(new_size == size, "the size from a stereo transform", new_size, f"{size}: it may only change colours")
        _require_unflipped(before[view], after[view])
    if "right" in before and np.array_equal(after["left"], before["right"]):
        is_unchanged = np.array_equal(after["left"], before["left"])
        require(is_unchanged, "the left view from a stereo transform", "the right one", "the left one")


def _require_unflipped(before: Array, after: Array) -> None:
    old, new = _outlines(before), _outlines(after)
    least_likeness = max(_SURE, _likeness(old, new) + _MARGIN)
    for movement, code in _FLIPS.items():
        if _likeness(cv2.flip(old, code), new) > least_likeness:
            raise BadArgument(
                f"a stereo transform may only change colours, and this one has {movement} a view; the recipe's"
                " `mirror` flips a pair, swaps its views and keeps its camera true"
            )


def _outlines(view: Array) -> Array:
    """Where a thumbnail has detail, which a change of colours leaves in place."""
    grey = cv2.resize(np.ascontiguousarray(view[1]), _THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.abs(cv2.Laplacian(grey, cv2.CV_32F))


def _likeness(one: Array, other: Array) -> float:
    """Their correlation; 0 if either is flat."""
    one, other = one - one.mean(), other - other.mean()
    scale = np.linalg.norm(one) * np.linalg.norm(other)
    return float((one * other).sum() / scale) if scale else 0.0
