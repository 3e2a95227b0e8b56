"""RandAugment (Cubuk et al., 2020), with the 15 operations and the ranges of timm's increasing set."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.imaging import color
from visionfeed.imaging.arrays import Array, Fill, Size, contiguous, size_of
from visionfeed.imaging.geometry import Window, pixels_around
from visionfeed.imaging.kernels import filtered, warped
from visionfeed.imaging.placement import Placement

GEOMETRIC = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y")
PHOTOMETRIC = (
    *("autocontrast", "equalize", "invert", "posterize", "solarize", "solarize_add"),
    *("color", "contrast", "brightness", "sharpness"),
)
NAMES = GEOMETRIC + PHOTOMETRIC

# What a strength of 1 means.
_ROTATION = 30  # degrees
_SHEAR = 0.3
_TRANSLATION = 0.45  # of the side
_ENHANCEMENT = 0.9  # the factor's distance from 1
_SOLARIZE_ADD = 110  # grey levels

_LEVELS: Array = np.arange(256, dtype=np.uint8)


class Operation(NamedTuple):
    name: str
    strength: float  # -1..1. The sign is the direction, for an operation that has two.


class Stage(NamedTuple):
    """An operation on an image of `size`, which makes the `target` window of its result from the `source` window."""

    operation: Operation
    size: Size
    source: Window
    target: Window

    def on_image(self, image: Array, fill: Fill) -> Array:
        image = contiguous(image)
        if self.operation.name not in GEOMETRIC:
            return recolored(image, self.operation)
        return warped(image, self._target_to_source(), self.target.size, fill)

    @property
    def placement(self) -> Placement:
        if self.operation.name not in GEOMETRIC:
            return Placement.of(self.source.size)
        return Placement.of_warp(self._target_to_source(), self.source.size, Window(0, 0, *self.target.size))

    def _target_to_source(self) -> Array:
        matrix = inverse_map(self.operation, self.size)
        matrix[:, 2] = matrix @ (self.target.left, self.target.top, 1) - (self.source.left, self.source.top)
        return matrix


@cache
def operation_names(may_recolor: bool, may_turn: bool) -> tuple[str, ...]:
    geometric = GEOMETRIC if may_turn else ("translate_x", "translate_y")
    photometric = PHOTOMETRIC if may_recolor else ("sharpness",)
    return geometric + photometric


def draw_operation(magnitude: float, rng: np.random.Generator, names: Sequence[str] = NAMES) -> Operation:
    """Any of the operations, in either direction. The magnitude is in 0..1, a tenth of timm's."""
    name = names[int(rng.random() * len(names))]
    return Operation(name, magnitude if rng.random() < 0.5 else -magnitude)


def whole_stage(operation: Operation, size: Size) -> Stage:
    whole = Window(0, 0, *size)
    return Stage(operation, size, whole, whole)


def stages(operations: Sequence[Operation], size: Size, wanted: Window) -> list[Stage]:
    """The operations in order, each on no more of the image than the `wanted` window of the last result needs."""
    backwards = []
    target = wanted
    for operation in reversed(operations):
        source = _source_of(target, operation, size) if operation.name in GEOMETRIC else target
        backwards.append(Stage(operation, size, source, target))
        target = source
    return backwards[::-1]


def inverse_map(operation: Operation, size: Size) -> Array:
    """The matrix from (x, y, 1) in the result of a geometric operation to (x, y) in its input."""
    name, strength = operation
    height, width = size
    if name == "rotate":
        center = (width - 1) / 2, (height - 1) / 2
        return cv2.getRotationMatrix2D(center, -_ROTATION * strength, 1)
    matrix = np.eye(2, 3)
    axis = 0 if name.endswith("x") else 1
    if name.startswith("shear"):
        matrix[axis, 1 - axis] = _SHEAR * strength
        matrix[axis, 2] = _SHEAR * strength / 2  # the image's corner stays, half a pixel from the first centre
    else:
        side = width if axis == 0 else height
        matrix[axis, 2] = round(_TRANSLATION * strength * side, 6)  # so that a half rounds alike in every window
    return matrix


def recolored(image: Array, operation: Operation) -> Array:
    factor = 1 + _ENHANCEMENT * operation.strength
    match operation.name:
        case "autocontrast":
            return _by_histogram(image, _stretching_table)
        case "equalize":
            return _by_histogram(image, _equalizing_table)
        case "color":
            return color.saturate(image, factor)
        case "contrast":
            return color.contrast(image, factor)
        case "brightness":
            return color.linear(image, factor)
        case "sharpness":
            return _sharpened(image, factor)
    return cv2.LUT(image, _table(operation.name, abs(operation.strength)))


def _table(name: str, magnitude: float) -> Array:
    """What becomes of each grey level."""
    if name == "posterize":
        lost_bits = 4 + int(4 * magnitude)
        return _LEVELS & (256 - (1 << lost_bits))
    if name == "solarize":
        return np.where(256 - int(256 * magnitude) <= _LEVELS, 255 - _LEVELS, _LEVELS)
    if name == "solarize_add":
        return np.where(_LEVELS < 128, _LEVELS + int(_SOLARIZE_ADD * magnitude), _LEVELS)
    return 255 - _LEVELS


def _by_histogram(image: Array, table_of: Callable[[Array], Array]) -> Array:
    """Map each channel through a table that is made from its own counts of the grey levels."""
    planes = cv2.split(image)
    for plane in planes:
        counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        cv2.LUT(plane, table_of(counts).clip(0, 255).astype(np.uint8), plane)
    return cv2.merge(planes)


def _stretching_table(counts: Array) -> Array:
    """The darkest level becomes 0 and the brightest 255, rounded as in Pillow."""
    darkest, brightest = np.flatnonzero(counts)[[0, -1]]
    if darkest == brightest:
        return _LEVELS
    gain = 255 / (brightest - darkest)
    return np.asarray(_LEVELS * gain - darkest * gain)


def _equalizing_table(counts: Array) -> Array:
    """Each level goes by the number of darker pixels. As in Pillow, the brightest level's pixels do not count."""
    pixels_per_level = counts[counts > 0][:-1].sum() // 255
    if pixels_per_level == 0:
        return _LEVELS
    darker = counts.cumsum() - counts
    return np.asarray((darker + pixels_per_level // 2) // pixels_per_level)


def _sharpened(image: Array, factor: float) -> Array:
    """Move towards or away from a smoothed image. As in Pillow, the outermost pixels stay."""
    smoothing = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13
    kernel = (1 - factor) * smoothing
    kernel[1, 1] += factor
    sharpened = filtered(image, kernel)
    height, width = size_of(image)
    sharpened[[0, height - 1]] = image[[0, height - 1]]
    sharpened[:, [0, width - 1]] = image[:, [0, width - 1]]
    return sharpened


def _source_of(target: Window, operation: Operation, size: Size) -> Window:
    """The pixels that a geometric operation reads for the target. Where it reads none, one at the border."""
    left, right = target.left, target.left + target.width - 1
    top, bottom = target.top, target.top + target.height - 1
    xs, ys = inverse_map(operation, size) @ [[left, right, left, right], [top, top, bottom, bottom], [1, 1, 1, 1]]
    return pixels_around(ys.tolist(), xs.tolist(), size)
