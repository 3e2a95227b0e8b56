"""Moving a sample's objects: their boxes, their shapes, and whatever else each has.

An object that lacks a shape has zeros there, as a batch's padding has.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from visionfeed.core.samples.fields import FLIP_ORDER, OBJECT_KINDS, Fields, Kind, Sample
from visionfeed.imaging.affine import Box
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.boxes import clip_boxes, have_area
from visionfeed.imaging.masks import Masks
from visionfeed.imaging.placement import Placement

Source = tuple[Sample, Placement]

_FLIPPED_CORNERS = [1, 0, 3, 2]  # still in the same sense, and with the same first side
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_RECTANGLE = [[0, 1], [2, 1], [2, 3], [0, 3]]  # a box's corners
_ROUNDING = 1e-3  # pixels


def moved_objects(sources: Sequence[Source], fields: Fields) -> Sample:
    """The fields of all the sources' objects, in their common output. One that is out of view has an empty box."""
    sample, placement = sources[0]
    keys = fields.keys_of(sample, *OBJECT_KINDS)
    placed: list[Sample] = [{key: _moved(key, fields[key], *source) for key in keys} for source in sources]
    objects = joined_objects(placed, fields) if len(placed) > 1 else placed[0]
    masks_keys = fields.keys_of(sample, Kind.MASKS)[:1]
    corners_keys = fields.keys_of(sample, Kind.ORIENTED_BOXES)[:1]
    if placement.window is None or "boxes" not in objects or not (masks_keys or corners_keys):
        return objects

    # A box that was cut or turned is too large for the shape in it.
    boxes = objects["boxes"]
    is_loose = np.concatenate([_is_loosened(source["boxes"], place) for source, place in sources]) & have_area(boxes)
    if is_loose.any():
        for key in masks_keys:
            masks = objects[key][is_loose]
            boxes[is_loose] = np.where(masks.are_given[:, None], masks.bounds(), boxes[is_loose])
        for key in corners_keys:
            is_loose &= objects[key].any(axis=(1, 2)) & have_area(boxes)
            boxes[is_loose] = clip_boxes(enclosing(objects[key][is_loose]), placement.size)[0]
    return objects


def joined_objects(samples: Sequence[Sample], fields: Fields) -> Sample:
    """The fields of the objects of all the samples, whose images have one size."""
    joined: Sample = {}
    for key in fields.keys_of(samples[0], *OBJECT_KINDS):
        values = [sample[key] for sample in samples]
        is_masks = fields[key] is Kind.MASKS
        joined[key] = Masks.joined([Masks.of(each) for each in values]) if is_masks else np.concatenate(values)
    return joined


def with_objects(sample: Sample, fields: Fields, kept: Array) -> Sample:
    """The sample with only some of its objects, given by position or by a flag for each."""
    return sample | {key: sample[key][kept] for key in fields.keys_of(sample, *OBJECT_KINDS)}


def may_flip(sample: Sample) -> bool:
    """Not if it has keypoints of which nobody knows which are left and which right."""
    return sample.get(FLIP_ORDER, ()) is not None


def enclosing(corners: Array) -> Array:
    """The upright boxes [G, 4] around oriented ones [G, 4, 2]."""
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def points_within(keypoints: Array, box: Box) -> Array:
    """Keypoints [..., 3], with zeros for those that are outside the box, or not labelled."""
    x, y, visibility = keypoints[..., 0], keypoints[..., 1], keypoints[..., 2]
    left, top, right, bottom = box
    is_inside = (x >= left - _ROUNDING) & (x <= right + _ROUNDING) & (y >= top - _ROUNDING) & (y <= bottom + _ROUNDING)
    return np.where((is_inside & (visibility > 0))[..., None], keypoints, 0)


def _moved(key: str, kind: Kind, sample: Sample, placement: Placement) -> Array | Masks:
    values: Array = sample[key]
    if kind is Kind.BOXES:
        return _moved_boxes(values, placement)
    if kind is Kind.MASKS:
        return Masks.of(values).moved(placement.matrix, placement.size, placement.window)
    if kind is Kind.KEYPOINTS:
        return _moved_keypoints(values, placement, sample.get(FLIP_ORDER) if key == "keypoints" else None)
    if kind is Kind.ORIENTED_BOXES:
        return _moved_corners(values, placement, sample.get("boxes"))
    if getattr(values, "shape", ())[1:] == placement.source:  # a map for each object
        return np.array([placement.map(each, 0) for each in values], values.dtype).reshape(-1, *placement.size)
    return values


def _moved_boxes(boxes: Array, placement: Placement) -> Array:
    if placement.window is None:
        return placement.matrix.boxes(boxes)
    if placement.matrix.is_upright:
        return _clipped(placement.matrix.boxes(boxes), placement.target)
    shown = _clipped(boxes, placement.window)
    return np.asarray(_clipped(placement.matrix.boxes(shown), placement.target) * have_area(shown)[:, None])


def _clipped(boxes: Array, window: Box) -> Array:
    left, top, right, bottom = window
    return np.asarray(np.minimum(np.maximum(boxes, (left, top, left, top)), (right, bottom, right, bottom)))


def _is_loosened(boxes: Array, placement: Placement) -> Array:
    if not placement.matrix.is_upright:
        return np.ones(len(boxes), bool)
    return _overhang(boxes, placement.matrix.inverse().box(placement.target))


def _overhang(boxes: Array, window: Box) -> Array:
    return np.asarray((abs(_clipped(boxes, window) - boxes) > _ROUNDING).any(axis=1))


def _moved_keypoints(keypoints: Array, placement: Placement, flip_order: Sequence[int] | None) -> Array:
    moved = points_within(keypoints, placement.shown).astype(float)
    moved[..., :2] = placement.matrix.points(moved[..., :2])
    if flip_order is not None and placement.matrix.determinant < 0:
        moved = moved[:, flip_order]
    return points_within(moved, (0, 0, placement.size[1], placement.size[0]))


def _moved_corners(corners: Array, placement: Placement, boxes: Array | None) -> Array:
    """One that loses a part of its upright box shrinks along its own sides to what is left of it."""
    matrix = placement.matrix
    is_given = np.asarray(corners.any(axis=(1, 2)))
    moved = matrix.points(corners) * is_given[:, None, None]
    if placement.window is not None:
        boxes = enclosing(corners) if boxes is None else boxes
        output = 0, 0, placement.size[1], placement.size[0]
        is_cut = _overhang(boxes, placement.window) | _overhang(matrix.boxes(boxes), output)
        is_cut &= is_given & have_area(_moved_boxes(boxes, placement))
        window = matrix.points(np.array(placement.window)[_RECTANGLE])
        for number in np.flatnonzero(is_cut):
            moved[number] = shrunk(moved[number], window, np.array(output)[_RECTANGLE])
    return moved[:, _FLIPPED_CORNERS] if matrix.determinant < 0 else moved


def shrunk(corners: Array, *windows: Array) -> Array:
    """The least part of an oriented box [4, 2] that holds all of it that is inside these convex polygons.

    If nothing is, it is a point outside the image, whose upright box is empty.
    """
    whole = corners.astype(np.float32)
    seen = cv2.convexHull(whole)
    for window in windows:
        area, seen = cv2.intersectConvexConvex(seen, window.astype(np.float32))
        if area <= 0:
            return np.full((4, 2), -1.0)
    if not cv2.isContourConvex(whole):  # it has no sides to shrink along
        return corners
    along_sides = cv2.perspectiveTransform(seen, cv2.getPerspectiveTransform(whole, _UNIT_SQUARE))
    part = enclosing(along_sides.reshape(1, -1, 2))[:, _RECTANGLE]
    return np.asarray(cv2.perspectiveTransform(part, cv2.getPerspectiveTransform(_UNIT_SQUARE, whole))[0])
