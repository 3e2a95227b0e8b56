"""What a cell of a row may hold, and how it becomes a file's content or a plain label."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.transforms.v2.functional import convert_bounding_box_format
from torchvision.tv_tensors import BoundingBoxes, BoundingBoxFormat

from visionfeed.formats.entries import BadEntry
from visionfeed.formats.files.names import is_image
from visionfeed.formats.regions import packed_mask
from visionfeed.formats.shapes import COCORuns
from visionfeed.imaging import alpha
from visionfeed.imaging.arrays import Array
from visionfeed.storage.memory import Content

Kind = Literal["photo", "mask", "map"]  # a map has depth or disparity
Picture = Content | str  # or the path of a file

MOST_COLORS = 4  # a longer axis of an array is a side, or has bands

_OVERSHOOT = 0.25
_MOST_NORMALISED = 20  # standard deviations
_WITHOUT_TRANSFORMS = "Make the dataset without its transforms, since the recipe converts and normalises the images"


def is_picture(value: object) -> bool:
    if isinstance(value, np.ndarray | torch.Tensor):
        return value.ndim in (2, 3)
    if isinstance(value, str | os.PathLike):
        return is_image(os.fspath(value)) or os.fspath(value).lower().endswith((".npy", ".pfm"))
    return isinstance(value, bytes | bytearray | Image.Image) or is_undecoded(value)


def is_undecoded(value: object) -> bool:
    """Hugging Face's form of an image."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def picture(value: Any, kind: Kind) -> Picture | None:
    """An array has its channels last, if they can be told. It may share its memory with the value."""
    if is_undecoded(value):
        value = value["bytes"] or value["path"]
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, Image.Image):
        return _pixels_of(value, kind)
    pixels = _channels_last(_array(value), first_is_usual=isinstance(value, torch.Tensor))
    if kind == "photo" and isinstance(value, torch.Tensor) and pixels.dtype.kind == "f" and _is_grey_or_rgb(pixels):
        return _of_float_tensor(pixels)
    return _as_labels(pixels) if kind == "mask" else pixels


def scale_to_bytes(photos: Sequence[Picture | None]) -> int | None:
    """What these photos' values are multiplied by, if they are 8-bit pictures in a wider type."""
    arrays = [photo for photo in photos if isinstance(photo, np.ndarray)]
    if not arrays or not all(_is_grey_or_rgb(array) and _is_wide(array) for array in arrays):
        return None
    scales = (255, 1) if arrays[0].dtype.kind == "f" else (1,)
    return next((scale for scale in scales if all(_are_levels(array * scale) for array in arrays)), None)


def as_bytes(photo: Array, scale: int) -> Array:
    if not _is_wide(photo):
        return photo
    levels = photo * scale
    if not (levels.min() >= 0 and levels.max() < 255.5):
        cause = f"has values from {photo.min():g} to {photo.max():g}, and the other images from 0 to {255 // scale}"
        raise BadEntry(cause, "Give all images one range")
    return np.asarray(np.rint(levels) if levels.dtype.kind == "f" else levels).astype(np.uint8)


def plain(value: Any) -> Any:
    """A label as Python's own numbers and lists."""
    if isinstance(value, BoundingBoxes):
        value = convert_bounding_box_format(value, new_format=BoundingBoxFormat.XYXY)
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def is_object_mask(value: object) -> bool:
    """As opposed to an object's points, or the few parts of its polygon."""
    shape = getattr(value, "shape", ())
    return isinstance(value, Image.Image) or (len(shape) in (2, 3) and min(shape[-2:]) > MOST_COLORS)


def as_runs(mask: Any) -> COCORuns:
    """Of one object's mask, [H, W] or [1, H, W]."""
    inside = np.asarray(mask).squeeze() != 0
    return {"size": inside.shape, "counts": packed_mask(inside)}


def _array(value: Any) -> Array:
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        value = value.float() if value.dtype == torch.bfloat16 else value
    array = np.asarray(value)
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or not array.size:
        cause = f"has a {type(value).__name__} of shape {array.shape} in the place of a picture"
        raise BadEntry(cause, "Give an array [H, W], [H, W, C] or [C, H, W], a PIL image, a file's bytes or its path")
    return array


def _channels_last(array: Array, first_is_usual: bool) -> Array:
    """An array of many bands stays as it is, to be read as a .npy file would be."""
    if array.ndim == 3:
        may_be_first, may_be_last = array.shape[0] <= MOST_COLORS, array.shape[2] <= MOST_COLORS
        if may_be_first and (first_is_usual or not may_be_last):
            is_rgb = len(array) == 3 and array.dtype in (np.uint8, np.float32)  # OpenCV is several times as fast
            array = cv2.merge(list(array)) if is_rgb else array.transpose(1, 2, 0)
    return array[..., 0] if array.shape[2:] == (1,) else array


def _pixels_of(image: Image.Image, kind: Kind) -> Array:
    if image.mode == "1":
        return np.asarray(np.asarray(image) * np.uint8(255 if kind == "photo" else 1))
    is_indexed = image.mode == "P" and kind != "photo"
    if is_indexed or image.mode in ("RGB", "L", "F") or image.mode.startswith("I"):
        return np.asarray(image)
    colors = np.asarray((image.convert("RGBA") if image.has_transparency_data else image).convert("RGB"))
    drawing = alpha.lone_drawing(image, colors)
    if drawing is not None and kind != "photo":
        raise BadEntry("has a mask whose shapes are in its transparency", "Give its alpha channel as the mask")
    return colors if drawing is None else alpha.on_background(colors, drawing)


def _as_labels(mask: Array) -> Array:
    if mask.dtype == np.uint8:
        return mask
    if mask.dtype.kind == "f" and (mask != np.floor(mask)).any():
        remedy = "Give each pixel's label. ToTensor divides them by 255, so make the dataset without it"
        raise BadEntry("has a mask whose values are not whole numbers", remedy)
    return mask.astype(np.uint8 if mask.min() >= 0 and mask.max() <= 255 else np.int32)


def _of_float_tensor(photo: Array) -> Array:
    """In torchvision, such a picture has values from 0 to 1, which resampling may overshoot."""
    low, high = photo.min(), photo.max()
    if -_MOST_NORMALISED < low < -_OVERSHOOT:
        cause = f"has a tensor with values from {low:.2f} to {high:.2f}, as a normalised image has"
        raise BadEntry(cause, f"{_WITHOUT_TRANSFORMS}. If they are measurements, give them as NumPy arrays")
    if low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return np.asarray(cv2.convertScaleAbs(np.maximum(photo, 0, dtype=np.float32), alpha=255))
    return photo


def _is_grey_or_rgb(array: Array) -> bool:
    return array.shape[2:] in ((), (3,))


def _is_wide(array: Array) -> bool:
    """16-bit integers are a camera's own type."""
    return array.dtype.kind == "f" or array.dtype.itemsize > 2


def _are_levels(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() < 255.5 and np.abs(values - np.rint(values)).max() < 1e-3)
