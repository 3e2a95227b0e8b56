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


class Boxes:
    """What every try is compared with. Points are [2, 1, box] with x before y."""

    def __init__(self, corners: Array) -> None:
        self.low = corners.T[:2, None]
        self.high = corners.T[2:, None]
        self.centers = (self.low + self.high) / 2
        self.areas = _area(self.high - self.low)


class Tries(NamedTuple):
    """Candidate crops in whole pixels. Corners are [2, try, 1] with x before y, so that they combine with boxes'."""

    low: Array
    high: Array
    aspect: Array  # [try]: width over height, before rounding

    def window(self, number: int) -> Window:
        left, top = map(int, self.low[:, number, 0].tolist())
        right, bottom = map(int, self.high[:, number, 0].tolist())
        return Window(top, left, bottom - top, right - left)

    def hold_centers(self, boxes: Boxes) -> Array:
        """bool [try, box]: whether the box's centre is strictly inside."""
        is_between = (self.low < boxes.centers) & (boxes.centers < self.high)
        return np.asarray(is_between[0] & is_between[1])

    def overlaps(self, boxes: Boxes) -> Array:
        """[try, box]: the IoU."""
        shared = _area(np.maximum(np.minimum(self.high, boxes.high) - np.maximum(self.low, boxes.low), 0))
        return np.asarray(shared / (_area(self.high - self.low) + boxes.areas - shared))


def _area(sides: Array) -> Array:
    return np.asarray(sides[0] * sides[1])


@dataclass(frozen=True)
class CropSampler:
    """The arguments are SSD's `crop_ious`, `crop_scale` and `crop_aspect`."""

    ious: tuple[float, ...]
    scale: tuple[float, float]
    aspect: tuple[float, float]

    def draw(self, canvas: Window, boxes: Array, rng: np.random.Generator) -> Crop:
        """Pick an overlap, or no crop. If no try reaches that overlap, pick again."""
        compared = Boxes(boxes)
        smallest_crop = max(self.scale[0] * canvas.height - 1, 0) * max(self.scale[0] * canvas.width - 1, 0)
        largest_box = max(compared.areas[0].tolist(), default=0)
        for _ in range(_PICKS):
            choice = pick(rng, 0, len(self.ious))
            if choice == len(self.ious) or not len(boxes):
                break
            if largest_box < self.ious[choice] * smallest_crop:  # no try could reach it
                continue
            if crop := self._first_good(self._tries(canvas, rng), compared, self.ious[choice]):
                return crop
        return Crop(canvas, np.arange(len(boxes)))

    def _tries(self, canvas: Window, rng: np.random.Generator) -> Tries:
        extent, origin = np.array([[canvas.width, canvas.height], [canvas.left, canvas.top]], float)[..., None, None]
        sides = rng.uniform(*self.scale, (2, _TRIES, 1)) * extent
        starts = rng.random((2, _TRIES, 1)) * (extent - sides) + origin
        return Tries(np.floor(starts), np.floor(starts + sides), sides[0, :, 0] / sides[1, :, 0])

    def _first_good(self, tries: Tries, boxes: Boxes, least_overlap: float) -> Crop | None:
        """A try is good if its shape is allowed, its best box overlaps enough, and it holds some box's centre."""
        good = (self.aspect[0] <= tries.aspect) & (tries.aspect <= self.aspect[1])
        if least_overlap > 0:
            good &= tries.overlaps(boxes).max(axis=1) >= least_overlap
        candidates = good.nonzero()[0].tolist()
        if not candidates:
            return None
        holds_center = tries.hold_centers(boxes)
        for number in candidates:
            (kept,) = holds_center[number].nonzero()
            if len(kept):
                return Crop(tries.window(number), kept)
        return None
