"""Keypoints, oriented boxes and the image's own corners, on their way through a pipeline.

The library moves their positions. It knows nothing of left and right, visibility or the sides of a box, so those are
kept here, step by step.
"""

import copy
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from visionfeed.core.samples.fields import FLIP_ORDER, Fields, Kind, Sample
from visionfeed.core.samples.objects import flip_order_of, mirrored_order, moved_objects
from visionfeed.core.samples.pipelines import steps
from visionfeed.core.samples.pixel_map import UNKNOWN_PLACE, Place
from visionfeed.imaging.affine import IDENTITY
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.placement import Placement

_RESIZING, _CROPPING, _FLIPPING = "geometric.resize", "crops.transforms", "geometric.flip"
_KEEPING_LINES = _CROPPING, _FLIPPING, "geometric.pad", "geometric.rotate"
_TRIANGLE = np.array([[0, 0], [1, 0], [0, 1]])  # clockwise on the screen
_ROUNDING = 0.01  # pixels


@dataclass
class Travellers:
    """They go with the image as a target of their own, for which each step calls `moved` or `erased`."""

    shapes: Sample  # by key, with the keypoints' flip order
    fields: Fields
    corners: Array | None  # the image's top left, top right and bottom left; None if they are of no interest
    _may_overhang: bool = False
    _resized_from: Size | None = None  # the library scales points by a factor, and then rounds the image's size

    def place(self, size: Size) -> Place | None:
        """Where the image lies in a result of this size."""
        self.within(size)
        if self.corners is None:
            return None
        (left, top), (right, still_top), (still_left, bottom) = self.corners.tolist()
        if not (abs(top - still_top) < _ROUNDING and abs(left - still_left) < _ROUNDING):
            return UNKNOWN_PLACE
        sides = np.tile(size[::-1], 2)
        edges = np.array([left, top, right, bottom])
        return tuple((np.where(abs(edges - edges.round()) < _ROUNDING, edges.round(), edges) / sides).tolist())

    def within(self, size: Size) -> Sample:
        """The shapes in the last step's result, which has this size, and without what it has cut off."""
        if self._resized_from:
            placement, self._resized_from = Placement.of(self._resized_from, size=size), None
            self.shapes |= moved_objects([(self.shapes, placement)], self.fields)
            self.corners = None if self.corners is None else placement.matrix.points(self.corners)
        if self._may_overhang and self._keys:
            placement = Placement(IDENTITY, size, size, (0, 0, size[1], size[0]))
            self.shapes |= moved_objects([(self.shapes, placement)], self.fields)
        self._may_overhang = False
        return {key: self.shapes[key] for key in self._keys}

    @property
    def _keys(self) -> list[str]:
        return [key for key in self.shapes if key != FLIP_ORDER]


def moved(leaf: steps.Step, points: Travellers, **params: Any) -> Travellers:
    """`params` has the choices that the step has drawn."""
    family, size = steps.family(leaf), params["shape"][:2]
    shapes = points.within(size)
    if family == _RESIZING:
        points._resized_from = size
        return points
    if steps.border_of(leaf) not in (None, cv2.BORDER_CONSTANT):  # it would add the points' reflections
        leaf = copy.copy(leaf)
        leaf.border_mode = cv2.BORDER_CONSTANT
    if points.corners is not None:
        keeps_lines = family in _KEEPING_LINES
        points.corners = _positions(leaf, points.corners, params) if keeps_lines else np.full((3, 2), np.nan)
    if not shapes:
        return points
    apex, across, down = _positions(leaf, (0.4 + 0.2 * _TRIANGLE) * size[::-1], params)
    (x1, y1), (x2, y2) = across - apex, down - apex
    is_mirrored = x1 * y2 < x2 * y1 and not _shuffles(leaf)
    for key, values in shapes.items():
        kind = points.fields[key]
        values = _with_positions(leaf, values, kind, params)
        if is_mirrored:
            values = values[:, mirrored_order(kind, flip_order_of(key, points.shapes, points.fields))]
        points.shapes[key] = values
    points._may_overhang = family != _FLIPPING
    return points


def erased(leaf: steps.Step, points: Travellers, **params: Any) -> Travellers:
    """With `remove_invisible`, the step removes the keypoints under its holes."""
    for key, values in points.within(params["shape"][:2]).items():
        if points.fields[key] is Kind.KEYPOINTS:
            points.shapes[key] = _with_positions(leaf, values, Kind.KEYPOINTS, params)
    return points


def _shuffles(leaf: steps.Step) -> bool:
    """Its tiles change places, and none is flipped."""
    return type(leaf).__name__ == "RandomGridShuffle"


def _with_positions(leaf: steps.Step, values: Array, kind: Kind, params: dict[str, Any]) -> Array:
    """A point that the step loses becomes zeros, and so does a box that loses a corner."""
    is_given = values[..., 2] > 0 if kind is Kind.KEYPOINTS else values.any(axis=(1, 2))
    result = values.astype(float)
    given = values[is_given, ..., :2]
    if given.size:
        result[is_given, ..., :2] = _positions(leaf, given.reshape(-1, 2), params).reshape(given.shape)
    result[np.isnan(result).any(axis=2 if kind is Kind.KEYPOINTS else (1, 2))] = 0
    return result


def _positions(leaf: steps.Step, positions: Array, params: dict[str, Any]) -> Array:
    """[N, 2] in and out, with NaN for those that are lost."""
    origin = 0 if steps.family(leaf) == _CROPPING else 0.5  # the others count from the first pixel's centre
    rows = np.zeros((len(positions), 6), np.float32)  # x, y, z, angle and scale, and then a number of ours
    rows[:, :2], rows[:, 5] = positions - origin, np.arange(len(rows))
    rows = np.reshape(leaf.apply_to_keypoints(rows, **params), (-1, 6))
    result = np.full(positions.shape, np.nan)
    result[rows[:, 5].astype(int)] = rows[:, :2] + origin
    return result
