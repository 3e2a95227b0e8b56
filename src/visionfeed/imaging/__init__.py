"""Decoding, geometry and colour: plain functions on uint8 arrays of shape [H, W, 3] or [H, W].

The names exported here are those that the built-in recipes are made of. A size is (height, width).
"""

from visionfeed.imaging.boxes import clip_boxes, flip_boxes, resize_boxes
from visionfeed.imaging.color import add_noise, contrast, linear, saturate, shift_hsv
from visionfeed.imaging.geometry import (
    Window,
    antialiased_window,
    bilinear_window,
    nearest_window,
    pad,
    resize,
    short_side_to,
)

__all__ = [
    "Window",
    "add_noise",
    "antialiased_window",
    "bilinear_window",
    "clip_boxes",
    "contrast",
    "flip_boxes",
    "linear",
    "nearest_window",
    "pad",
    "resize",
    "resize_boxes",
    "saturate",
    "shift_hsv",
    "short_side_to",
]
