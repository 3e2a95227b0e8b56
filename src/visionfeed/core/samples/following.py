"""Learning whether a user's own step or transform has moved the image, and where to. All tasks ask here.

Our recipes and albumentations' own steps record what they do. For other code, a place counts only if marks on the
real image bear it out, since a step may depend on what the image shows.
"""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import cv2
import numpy as np

from visionfeed.core.samples.fields import ORIGINAL_BOX, SHAPE_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.marking import FramesStep, sight_marks
from visionfeed.core.samples.pixel_map import UNKNOWN_PLACE, WHOLE_SAMPLE, Place, nested
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Array, Size, has_bands, size_of

SeededTransform = Callable[[Sample, np.random.Generator], Sample]  # its images have the channels first

# In pixels. Resizing by the nearest pixel shifts an image by up to half of one, and a single point by more.
_MOST_SHIFT = 0.75
_TOLERANCE = 0.9
_RAMP_BLUE = 77  # tells the ramps from padding


class CheckedTransform(Protocol):
    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample: ...

    def is_check_due(self) -> bool: ...


def follow_step(step: Callable[[Sample], Sample], sample: Sample, fields: Fields) -> Sample:
    """The result of a recipe's evaluation step, with an `original_box` even if the step has recorded none."""
    given = dict(sample)
    earlier_place = given.pop(ORIGINAL_BOX, WHOLE_SAMPLE)
    evaluated = step(dict(given))
    key = fields.keys_of(sample, Kind.IMAGE)[0]
    if not isinstance(evaluated, dict) or not _is_like(evaluated.get(key), sample[key]):
        return evaluated  # the caller says what is wrong
    recorded = evaluated.get(ORIGINAL_BOX)
    records_agree = []

    def on_frames(frames: list[Array]) -> list[Array]:
        result = step(given | {key: frames[0]})
        records_agree.append(np.array_equal(result.get(ORIGINAL_BOX, ()), evaluated.get(ORIGINAL_BOX, ())))
        return [np.asarray(result[key])]

    place = _find_place(on_frames, given[key], evaluated[key], recorded)
    if recorded is not None and not (records_agree and all(records_agree)):
        place = recorded  # it follows the content, so no other picture can check it
    return evaluated | {ORIGINAL_BOX: nested(earlier_place, place)}


def follow_transform(
    transform: CheckedTransform,
    sample: Sample,
    fields: Fields,
    rng: np.random.Generator,
    is_mapped_back: bool,
    must_stay: str = "",
) -> tuple[Sample, Place]:
    """The transform's result and, if predictions are mapped back, where the image that it was given lies in that.

    `must_stay` is the error for a transform that moves any image, if that is not allowed.
    """
    looks = is_mapped_back or (must_stay and transform.is_check_due())
    unused_rng = copy.deepcopy(rng) if looks else None
    result = transform(sample, rng)
    keys = fields.keys_of(sample, Kind.IMAGE)
    look = partial(moves_frames, transform, sample, keys, unused_rng) if unused_rng else None
    if must_stay and has_moved(sample, result, fields, look):
        raise BadArgument(must_stay)
    recorded = result.pop(ORIGINAL_BOX, None)
    if not (is_mapped_back and unused_rng):
        return result, WHOLE_SAMPLE
    if recorded is not None:
        return result, tuple(recorded)
    again = _on_frames(transform, sample, keys[:1], unused_rng)
    return result, _find_place(again, _frames(sample, keys)[0], _frames(result, keys)[0])


def has_moved(before: Sample, after: Sample, fields: Fields, look: Callable[[], bool] | None = None) -> bool:
    """By the images' sizes, by the step's own record, by its boxes, or else by a `look` with `moves_frames`."""
    if any(np.shape(after.get(key, ())) != before[key].shape for key in fields.keys_of(before, Kind.IMAGE)):
        return True
    if ORIGINAL_BOX in after and ORIGINAL_BOX not in before:
        return tuple(after[ORIGINAL_BOX]) != WHOLE_SAMPLE
    if (key := fields.main_key(before, Kind.BOXES)) and not np.array_equal(after[key], before[key]):
        return True
    return look is not None and look()


def require_shapes_moved(before: Sample, after: Sample, fields: Fields, origin: str) -> None:
    """A user's own code may have been written for boxes alone, and would leave the shapes behind."""
    left = [key for key in fields.keys_of(before, *SHAPE_KINDS) if after.get(key) is before[key]]
    if left and fields.first_image(after) is not fields.first_image(before) and has_moved(before, after, fields):
        raise BadArgument(
            f"{origin} moves the image and its boxes, but not {left[0]!r}. Move the whole sample, with a recipe's"
            " `resized`, `cropped` and `flipped` in its `training_step`, or with a transform of torchvision's v2 or"
            " of albumentations"
        )


def moves_frames(transform: SeededTransform, sample: Sample, keys: list[str], rng: np.random.Generator) -> bool:
    """Whether the transform clearly moves or exchanges any of these images. `rng` is left as it was."""
    again = _on_frames(transform, sample, keys, rng)
    frames = _frames(sample, keys)
    for sightings in sight_marks(again, frames, again(frames), WHOLE_SAMPLE):
        strays = sum(sighting.is_astray for sighting in sightings)
        if strays > max(1, len(sightings) / 2):
            return True
    return False


def _find_place(step: FramesStep, image: Array, result: Array, recorded: Array | None = None) -> Place:
    """A recipe's helpers have `recorded` what they did, but the step may have moved the image by other means too."""

    def error_of(place: Place) -> float:
        (sightings,) = sight_marks(step, [image], [result], place)
        if sightings:  # one of five may be lopsided, where the step hides a part of it
            return float(np.quantile([sighting.offset for sighting in sightings], 0.75, method="nearest"))
        is_blanked = result.shape == image.shape and (result == result[0, 0]).all()
        return 0 if is_blanked else math.inf

    try:
        if recorded is not None and error_of(tuple(recorded)) <= _TOLERANCE:
            return tuple(recorded)
        guess = _guess_by_ramps(_on_rgb(step, image) if has_bands(image) else step, size_of(image))
        if guess == WHOLE_SAMPLE and np.array_equal(image, result):
            return guess
        errors = {place: error_of(place) for place in dict.fromkeys([WHOLE_SAMPLE, guess])}
    except Exception:  # the step works on the real image, so loading must go on
        return UNKNOWN_PLACE
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] <= _TOLERANCE else UNKNOWN_PLACE


def _on_rgb(step: FramesStep, like: Array) -> FramesStep:
    """A step for bands, on a picture: each colour takes its turn, in all bands."""

    def on_color(color: Array) -> Array:
        (result,) = step([np.repeat(color[..., None], like.shape[2], axis=2).astype(like.dtype)])
        return result[..., 0].round()

    return lambda frames: [np.dstack([on_color(color) for color in cv2.split(frames[0])])]


def _guess_by_ramps(step: FramesStep, size: Size) -> Place:
    """From a picture whose red rises to the right, and whose green downwards. Changes of colour spoil the guess."""
    height, width = size
    ramps = np.full((height, width, 3), _RAMP_BLUE, np.uint8)
    ramps[..., 0] = np.rint(255 * (np.arange(width) + 0.5) / width)
    ramps[..., 1] = np.rint(255 * (np.arange(height) + 0.5) / height)[:, None]
    (moved,) = step([ramps])
    is_ramp = moved[..., 2] == _RAMP_BLUE
    x, y, seen_width, seen_height = cv2.boundingRect(is_ramp.view(np.uint8))
    row, column = y + seen_height // 2, x + seen_width // 2
    left, right = _ends_of_ramp(moved[row, :, 0], is_ramp[row], width)
    top, bottom = _ends_of_ramp(moved[:, column, 1], is_ramp[:, column], height)
    return left, top, right, bottom


def _ends_of_ramp(levels: Array, is_ramp: Array, old_length: int) -> tuple[float, float]:
    """Where the image's two ends have gone along one axis, as fractions of the result; 0 and 1 if it does not show."""
    length = len(levels)
    centres, levels = (np.flatnonzero(is_ramp) + 0.5) / length, levels[is_ramp]
    if len(np.unique(levels)) < 2:
        return 0.0, 1.0
    slope, level_at_zero = map(float, np.polyfit(centres, levels, 1))
    if abs(level_at_zero + slope * centres - levels).max() > 1.5 + 255 / old_length:  # rounding, and one pixel's step
        return 0.0, 1.0
    start, stop = -level_at_zero / slope, (255 - level_at_zero) / slope
    is_whole = max(abs(start), abs(stop - 1)) * min(length, old_length) < _MOST_SHIFT
    return (0.0, 1.0) if is_whole else (start, stop)


def _on_frames(transform: SeededTransform, sample: Sample, keys: list[str], rng: np.random.Generator) -> FramesStep:
    """The transform with other frames in the sample, and the same random choices at each call."""

    def step(frames: list[Array]) -> list[Array]:
        remaining = iter(frames)
        given = sample | {key: np.empty_like(sample[key], order="C") for key in keys}
        for frame in _frames(given, keys):
            frame[...] = next(remaining)
        return _frames(transform(given, copy.deepcopy(rng)), keys)

    return step


def _frames(sample: Sample, keys: list[str]) -> list[Array]:
    """Views [H, W, C] of fields that hold a frame [C, H, W] or a stack of them."""
    stacks = [sample[key].reshape(-1, *sample[key].shape[-3:]) for key in keys]
    return [np.moveaxis(frame, 0, -1) for stack in stacks for frame in stack]


def _is_like(result: object, image: Array) -> bool:
    return isinstance(result, np.ndarray) and result.dtype == image.dtype and result.shape[2:] == image.shape[-1:]
