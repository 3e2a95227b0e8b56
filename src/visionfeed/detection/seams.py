"""Which of the detections in overlapping windows are of one object.

Non-maximum suppression cannot tell: it would take ships that lie side by side for one, and the two halves of a long one
for two. So two detections of one window are never joined, and those of two windows are compared only where both look.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visionfeed.detection.oriented import shared_areas
from visionfeed.imaging.arrays import Array, Size

_MARGIN = 0.01  # of a window's side: a box that ends this near to its edge may have been cut by it
_LEAST_MARGIN = 2  # pixels
_SAME = 0.4  # the IoU above which two windows have found one object
_SAME_IF_CUT = 0.1  # the boxes around two pieces of a slanted object share little
_CLEARLY_BETTER = 0.2  # in IoU: a detection that has such a partner takes no other
_FAR_WEAKER = 0.1  # of a score: such a detection may be a spare copy, and should not take its original's partner
_DOUBT = 0.75  # the factor on the IoU of a less likely match
_OUTWARDS = np.array([-1, -1, 1, 1])


class Sightings(NamedTuple):
    """What all windows have detected, in the image's pixels."""

    windows: Array  # [N]: the number of each one's window
    boxes: Array  # [N, 4]
    labels: Array
    scores: Array
    corners: Array | None  # [N, 4, 2]


class Seen(NamedTuple):
    """An object, by the numbers of its sightings."""

    pieces: list[int]  # that with the best view of it, and then any that show more of it
    surest: int


def objects_among(sightings: Sightings, windows: Array, size: Size) -> list[Seen]:
    """Best first.

    Args:
        sightings: Of one image.
        windows: Boxes [W, 4].
        size: The image's.
    """
    seams = _Seams(sightings, windows, size)
    groups = {number: [number] for number in range(len(sightings.boxes))}
    window_of = sightings.windows.tolist()
    for _, one, other in sorted(seams.matches(), reverse=True):  # the clear cases then settle the doubtful ones
        joined = groups[one] + groups[other]
        if len({window_of[number] for number in joined}) == len(joined):
            groups |= dict.fromkeys(joined, joined)
    needed = ([it for it in group if seams.is_needed[it]] for number, group in groups.items() if number == group[0])
    objects = [Seen(seams.pieces(group), max(group, key=sightings.scores.item)) for group in needed if group]
    return sorted(objects, key=lambda seen: -sightings.scores[seen.surest])


class _Seams:
    def __init__(self, sightings: Sightings, windows: Array, size: Size) -> None:
        self.found = sightings
        self.windows = windows
        self.margin = max(_LEAST_MARGIN, _MARGIN * float((windows[0, 2:] - windows[0, :2]).min()))
        is_seam = _room(windows, np.array([0, 0, size[1], size[0]])) > 0
        self.views = np.where(is_seam, windows, _OUTWARDS * np.inf)  # the image's own border cuts nothing
        self.seen = _clipped(sightings.boxes, windows[sightings.windows])
        self.room = _room(self.seen, self.views[sightings.windows])
        self.is_cut = self.room < self.margin  # [N, 4]

    @cached_property
    def is_needed(self) -> Array:
        """Not a piece of which another window shows all and more. So a small object is only ever taken whole."""
        cut = np.flatnonzero(self.is_cut.any(axis=1))
        seen, is_cut = self.seen[cut], self.is_cut[cut]
        is_needed = np.ones(len(self.seen), bool)
        for view in self.views:
            room = _room(seen, view)
            is_cut_there = room < self.margin
            is_better = ((room >= 0) & (is_cut_there <= is_cut)).all(axis=1) & (is_cut_there < is_cut).any(axis=1)
            is_needed[cut[is_better]] = False
        return is_needed

    def matches(self) -> Iterator[tuple[float, int, int]]:
        """For all pairs that may be of one object: how clearly they belong together, and their numbers."""
        found, windows = self.found, self.windows
        of_window = [np.flatnonzero(found.windows == number) for number in range(len(windows))]
        for first, second in np.argwhere(np.triu(_meet(windows[:, None], windows), 1)).tolist():
            both = _clipped(windows[first], windows[second])
            around = both + _OUTWARDS * self.margin
            ones, others = (of_window[it][_meet(self.seen[of_window[it]], around)] for it in (first, second))
            may_match = _meet(self.seen[ones, None] + _OUTWARDS * self.margin, self.seen[others])
            rows, columns = np.nonzero(may_match & (found.labels[ones, None] == found.labels[others]))
            if not len(rows):
                continue
            ones, others = ones[rows], others[columns]
            are_cut = self.is_cut[ones].any(axis=1), self.is_cut[others].any(axis=1)
            ious = self._ious_within(both, ones, others, may_slant=np.logical_or(*are_cut))
            weaker, stronger = np.sort([found.scores[ones], found.scores[others]], axis=0)
            leads = _leads(ious * np.where(weaker < _FAR_WEAKER * stronger, _DOUBT, 1), rows, columns)
            is_match = (ious > np.where(are_cut[0] & are_cut[1], _SAME_IF_CUT, _SAME)) & (leads > -_CLEARLY_BETTER)
            if (windows[first] != windows[second]).all():  # a shared corner tells less than any shared side
                leads -= 2
            yield from zip(*(values[is_match].tolist() for values in (leads, ones, others)), strict=True)

    def pieces(self, group: list[int]) -> list[int]:
        if len(group) == 1:
            return group
        best = group[self.room[group].min(axis=1).argmax()]
        shows_more = (_room(self.seen[group], self.views[self.found.windows[best]]) < -self.margin).any(axis=1)
        return [best, *np.array(group)[shows_more].tolist()]

    def _ious_within(self, region: Array, ones: Array, others: Array, may_slant: Array) -> Array:
        if self.found.corners is not None and (region[2:] - region[:2]).min() >= self.margin:
            one, other = self.found.corners[ones], self.found.corners[others]
            frame = np.broadcast_to(region[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2), one.shape)
            areas = shared_areas(one, frame), shared_areas(other, frame)
            return _ious(np.minimum(shared_areas(one, other), np.minimum(*areas)), *areas)
        # A long object may fill its box, or lie along one of its diagonals.
        pair = self.seen[ones], self.seen[others]
        falling = _box_ious(*(_diagonal_within(it[:, :2], it[:, 2:], region) for it in pair))
        rising = _box_ious(*(_diagonal_within(it[:, [0, 3]], it[:, [2, 1]], region) for it in pair))
        filled = _box_ious(*(_clipped(it, region) for it in pair))
        return np.asarray(np.maximum(filled, _DOUBT * may_slant * np.maximum(falling, rising)))


def _leads(merits: Array, rows: Array, columns: Array) -> Array:
    """By how much each pair is better than any other that has one of its members."""
    table = np.zeros((rows.max() + 2, columns.max() + 2))  # with room for a second best
    table[rows, columns] = merits
    rivals: list[Array] = []
    for second, best in (np.sort(table, axis=1)[rows, -2:].T, np.sort(table, axis=0)[-2:, columns]):
        rivals.append(np.asarray(np.where(merits == best, second, best)))
    return np.asarray(merits - np.max(rivals, axis=0))


def _diagonal_within(starts: Array, ends: Array, region: Array) -> Array:
    """The boxes around those parts of lines [N, 2] that lie in the region."""
    steps = ends - starts
    crossings = np.sort((region.reshape(2, 1, 2) - starts) / np.where(steps == 0, 1e-9, steps), axis=0)
    fractions = np.array([crossings[0].max(axis=1), crossings[1].min(axis=1)]).clip(0, 1)
    points = starts + fractions[..., None] * steps
    return _clipped(np.hstack([points.min(axis=0), points.max(axis=0)]), region)


def _box_ious(ones: Array, others: Array) -> Array:
    """Of pairs. Sides count one pixel more, so that windows which only touch compare their boxes along that line."""
    shared = np.hstack([np.maximum(ones, others)[:, :2], np.minimum(ones, others)[:, 2:]])
    return _ious(*((it[:, 2:] - it[:, :2] + 1).clip(0).prod(axis=1) for it in (shared, ones, others)))


def _ious(shared: Array, areas: Array, other_areas: Array) -> Array:
    return np.asarray(shared / np.maximum(areas + other_areas - shared, 1e-9))


def _room(boxes: Array, outer: Array) -> Array:
    """[..., 4]: from each side of the boxes to that of the outer one. It is negative where they overhang."""
    return np.asarray((outer - boxes) * _OUTWARDS)


def _clipped(boxes: Array, outer: Array) -> Array:
    return np.asarray(boxes.clip(outer[..., [0, 1, 0, 1]], outer[..., [2, 3, 2, 3]]))


def _meet(boxes: Array, others: Array) -> Array:
    return np.asarray(((boxes[..., :2] <= others[..., 2:]) & (boxes[..., 2:] >= others[..., :2])).all(axis=-1))
