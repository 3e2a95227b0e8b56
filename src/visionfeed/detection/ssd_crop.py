"""SSD's random crop. All tries for one overlap are made at once, as arrays with a row for each try."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.recipe import pick
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.geometry import Window

_TRIES = 50
_PICKS = 100  # the original picks for ever, and "no crop" comes up long before this


class Crop(NamedTuple):
    window: Window
    kept: Array  # the positions of the boxes that stay


class Tries(NamedTuple):
    """Candidate crops in whole pixels. Each array is [try, 1], so that it combines with one of [box]."""

    left: Array
    top: Array
    right: Array
    bottom: Array
    aspect: Array  # width over height, before rounding

    def window(self, number: int) -> Window:
        left, top = int(self.left[number, 0]), int(self.top[number, 0])
        right, bottom = int(self.right[number, 0]), int(self.bottom[number, 0])
        return Window(top, left, bottom - top, right - left)

    def hold_centers(self, boxes: Array) -> Array:
        """bool [try, box]: whether the box's centre is strictly inside."""
        x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
        return np.asarray((self.left < x) & (x < self.right) & (self.top < y) & (y < self.bottom))

    def overlaps(self, boxes: Array) -> Array:
        """[try, box]: the IoU."""
        x1, y1, x2, y2 = boxes.T
        shared_width = np.maximum(np.minimum(self.right, x2) - np.maximum(self.left, x1), 0)
        shared_height = np.maximum(np.minimum(self.bottom, y2) - np.maximum(self.top, y1), 0)
        shared = shared_width * shared_height
        crop_areas = (self.right - self.left) * (self.bottom - self.top)
        box_areas = (x2 - x1) * (y2 - y1)
        return np.asarray(shared / (crop_areas + box_areas - shared))


@dataclass(frozen=True)
class CropSampler:
    """The arguments are SSD's `crop_ious`, `crop_scale` and `crop_aspect`."""

    ious: tuple[float, ...]
    scale: tuple[float, float]
    aspect: tuple[float, float]

    def draw(self, canvas: Window, boxes: Array, rng: np.random.Generator) -> Crop:
        """Pick an overlap, or no crop. If no try reaches that overlap, pick again."""
        for _ in range(_PICKS):
            choice = pick(rng, 0, len(self.ious))
            if choice == len(self.ious) or not len(boxes):
                break
            if crop := self._first_good(self._tries(canvas, rng), boxes, self.ious[choice]):
                return crop
        return Crop(canvas, np.arange(len(boxes)))

    def _tries(self, canvas: Window, rng: np.random.Generator) -> Tries:
        width_shares, height_shares = rng.uniform(*self.scale, (2, _TRIES, 1))
        across, down = rng.random((2, _TRIES, 1))
        widths = width_shares * canvas.width
        heights = height_shares * canvas.height
        lefts = across * (canvas.width - widths) + canvas.left
        tops = down * (canvas.height - heights) + canvas.top
        return Tries(
            np.floor(lefts), np.floor(tops), np.floor(lefts + widths), np.floor(tops + heights), widths / heights
        )

    def _first_good(self, tries: Tries, boxes: Array, least_overlap: float) -> Crop | None:
        """A try is good if its shape is allowed, its best box overlaps enough, and it holds some box's centre."""
        aspects = tries.aspect[:, 0]
        good = (self.aspect[0] <= aspects) & (aspects <= self.aspect[1])
        good &= tries.overlaps(boxes).max(axis=1) >= least_overlap
        if not good.any():
            return None
        holds_center = tries.hold_centers(boxes)
        good &= holds_center.any(axis=1)
        first = int(good.argmax())
        return Crop(tries.window(first), np.flatnonzero(holds_center[first])) if good[first] else None
