"""Learning what a user's step has done to an image's geometry, by letting it move a few marked points.

The step runs again, with the same random choices, on the image with five small marks on it. Its two results differ
where the marks have gone. Noise, blurring and changes of colour act on both alike, and so do not disturb this.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.core.samples.pixel_map import Place
from visionfeed.imaging.arrays import Array, planar

FramesStep = Callable[[list[Array]], list[Array]]  # [H, W, C] in and out

# Fractions of the part of the image that the result shows. No flip takes one mark onto another.
_ACROSS = np.array([0.15, 0.7, 0.42, 0.88, 0.22])
_DOWN = np.array([0.2, 0.12, 0.58, 0.68, 0.87])
_FAINT = 0.3  # of the largest change. Through the image's histogram, marks can change every pixel a little.
_MOST_SPREAD = 6  # pixels: the standard deviation of a mark after blurring
_MOST_SMEAR = 3  # pixels by which JPEG's blocks can move a mark


class Sighting(NamedTuple):
    """The changed pixels around the point where a mark is expected."""

    offset: float  # from that point to their centre, less what blurring or erasing explains
    is_astray: bool  # whether the point is unchanged, and they lie mostly outside the mark


def sight_marks(step: FramesStep, frames: list[Array], results: list[Array], place: Place) -> list[list[Sighting]]:
    """For each frame, the marks that show in its result, if the step is expected to put the frame at this place."""
    marks = [_Marks(*pair, place, number) for number, pair in enumerate(zip(frames, results, strict=True))]
    for in_own_colors in (True, False):
        marked_results = step([each.drawn(in_own_colors) for each in marks])
        sightings = [list(each.sightings(marked)) for each, marked in zip(marks, marked_results, strict=True)]
        if any(sightings):
            break
    return sightings


def _channels(image: Array) -> Array:
    return planar(image).transpose(2, 0, 1)


class _Marks:
    """Each number gives another pattern, by which frames are told apart. Points and lengths are x, y."""

    def __init__(self, image: Array, result: Array, place: Place, number: int) -> None:
        self._image, self._result = image, result
        sides, result_sides = np.array(image.shape[1::-1]), np.array(result.shape[1::-1])
        origin, far_corner = np.reshape(place, (2, 2)) * result_sides
        scale = (far_corner - origin) / sides  # negative after a flip
        low, high = np.sort([origin, far_corner], axis=0).clip(0, result_sides)
        in_result = low + np.column_stack([_ACROSS, np.roll(_DOWN, number)]) * (high - low)
        self._points = ((in_result - origin) / scale).astype(int).clip(0, sides - 1)
        self._expected = origin + (self._points + 0.5) * scale
        self._pixel = np.maximum(1, abs(scale))  # the unit of lengths: the image's pixel or the result's, if larger
        self._radius = 2 if min((high - low) / self._pixel) >= 48 else 1  # a median filter removes a small mark
        self._reach = (self._radius * self._pixel / abs(scale)).astype(int)  # the same, in the image

    def drawn(self, in_own_colors: bool) -> Array:
        """The image's own extremes leave automatic contrast as it was. Black and white show on a plain image too."""
        marked = self._image.copy()
        extremes = [cv2.minMaxLoc(channel)[:2] if in_own_colors else (0, 255) for channel in _channels(marked)]
        darkest, brightest = np.transpose(extremes)
        for point in self._points:
            (left, top), (right, bottom) = (point - self._reach).clip(0), point + self._reach + 1
            patch = marked[top:bottom, left:right]
            patch[...] = darkest if patch.mean() > np.mean(extremes) else brightest
        return marked

    def sightings(self, marked_result: Array) -> Iterator[Sighting]:
        """Each changed pixel belongs to the nearest mark. Erasing or cropping may have hidden some marks."""
        if marked_result.shape != self._result.shape:
            yield Sighting(np.inf, is_astray=True)
            return
        change = np.maximum.reduce(list(map(cv2.absdiff, _channels(marked_result), _channels(self._result))))
        rows, columns = np.nonzero(change > _FAINT * change.max())
        changed = np.column_stack([columns, rows]) + 0.5
        owners = np.argmin([np.square(changed - point).sum(axis=1) for point in self._expected], axis=0)
        most_smear = np.clip(min(change.shape) / 80, 1, _MOST_SMEAR)  # in a small result, anything is near a mark
        sharp_spread = np.arange(2 * self._radius + 1).std()
        for mark in np.unique(owners):
            distances = (changed[owners == mark] - self._expected[mark]) / self._pixel
            spread = distances.std(axis=0)
            smear = np.minimum(2 * abs(spread - sharp_spread), most_smear)
            offset = (abs(distances.mean(axis=0)) - smear).max()
            steps = abs(distances).max(axis=1).round()
            is_astray = steps.min() > 0 and np.median(steps) > self._radius
            yield Sighting(offset if spread.max() <= _MOST_SPREAD else np.inf, is_astray)
