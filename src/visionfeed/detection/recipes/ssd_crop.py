"""SSD's random crop. Most tries are decided by their sides alone, so plain numbers are quicker than arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.recipe import pick
from visionfeed.imaging.affine import Box
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.geometry import Window

_TRIES = 50
_PICKS = 100  # the original picks for ever, and "no crop" comes up long before this


class Crop(NamedTuple):
    window: Window
    kept: Array  # the positions of the boxes that stay


@dataclass(frozen=True)
class CropSampler:
    """The arguments are SSD's `crop_ious`, `crop_scale` and `crop_aspect`."""

    ious: tuple[float, ...]
    scale: tuple[float, float]
    aspect: tuple[float, float]

    def draw(self, canvas: Window, boxes: Array, rng: np.random.Generator) -> Crop:
        """Pick an overlap, or no crop. If no try reaches that overlap and holds some box's centre, pick again."""
        corners = boxes.tolist()
        by_area = sorted(corners, key=_area, reverse=True)
        for _ in range(_PICKS):
            choice = pick(rng, 0, len(self.ious))
            if choice == len(self.ious) or not corners:
                break
            least_overlap = self.ious[choice]
            largest_crop = _area(by_area[0]) / least_overlap if least_overlap > 0 else math.inf
            for left, top, right, bottom in self._tries(canvas, largest_crop, rng):
                crop = left, top, right, bottom
                if _reaches(crop, by_area, least_overlap) and (kept := _centered_in(crop, corners)):
                    return Crop(Window(top, left, bottom - top, right - left), np.array(kept))
        return Crop(canvas, np.arange(len(boxes)))

    def _tries(self, canvas: Window, most_area: float, rng: np.random.Generator) -> Iterator[tuple[int, int, int, int]]:
        """The corners of those that have an allowed shape, but for some that exceed an area."""
        (smallest, largest), (tallest, widest) = self.scale, self.aspect
        top, left, rows, columns = canvas
        if max(smallest * rows - 1, 0) * max(smallest * columns - 1, 0) > most_area:
            return
        for across, down, x, y in rng.random((_TRIES, 4)).tolist():
            width = (smallest + across * (largest - smallest)) * columns
            height = (smallest + down * (largest - smallest)) * rows
            if tallest * height <= width <= widest * height and int(width) * int(height) <= most_area:
                x, y = left + x * (columns - width), top + y * (rows - height)
                yield math.floor(x), math.floor(y), math.floor(x + width), math.floor(y + height)


def _reaches(crop: Box, by_area: Sequence[Box], least_overlap: float) -> bool:
    """Whether it has this IoU with any of the boxes, of which the largest come first."""
    left, top, right, bottom = crop
    crop_area = _area(crop)
    for x1, y1, x2, y2 in by_area:
        area = (x2 - x1) * (y2 - y1)
        if area < least_overlap * crop_area:
            break
        shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        if shared >= least_overlap * (crop_area + area - shared):
            return True
    return False


def _centered_in(crop: Box, boxes: Sequence[Box]) -> list[int]:
    """The positions of the boxes whose centres are strictly inside."""
    left, top, right, bottom = crop
    return [
        number
        for number, (x1, y1, x2, y2) in enumerate(boxes)
        if left < (x1 + x2) / 2 < right and top < (y1 + y2) / 2 < bottom
    ]


def _area(box: Box) -> float:
    left, top, right, bottom = box
    return (right - left) * (bottom - top)
