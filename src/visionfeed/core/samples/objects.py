"""Moving a sample's objects: their boxes, their shapes, and whatever else each has.

An object that lacks a shape has zeros there, as a batch's padding has.
"""

from collections.abc import Sequence

import numpy as np

from visionfeed.core.samples.fields import FLIP_ORDER, OBJECT_KINDS, Fields, Kind, Sample
from visionfeed.errors import BadArgument
from visionfeed.imaging.affine import Box
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.boxes import clip_boxes, have_area
from visionfeed.imaging.masks import Masks
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.quadrilaterals import part_in_view

Source = tuple[Sample, Placement]

FLIPPED_CORNERS = [1, 0, 3, 2]  # still in the same sense, and with the same first side
_ROUNDING = 1e-3  # pixels


def moved_objects(sources: Sequence[Source], fields: Fields) -> Sample:
    """The fields of all the sources' objects, in their common output. One that is out of view has an empty box."""
    sample, placement = sources[0]
    keys = fields.keys_of(sample, *OBJECT_KINDS)
    placed: list[Sample] = [{key: _moved(key, fields, *source) for key in keys} for source in sources]
    objects = joined_objects(placed, fields) if len(placed) > 1 else placed[0]
    if placement.window and fields.keys_of(objects, Kind.MASKS, Kind.ORIENTED_BOXES):
        _tighten_boxes(objects, sources, fields)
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


def flip_order_of(key: str, sample: Sample, fields: Fields) -> Sequence[int] | None:
    """Empty for points that have no left and right."""
    return sample.get(FLIP_ORDER, ()) if key == fields.main_key(sample, Kind.KEYPOINTS) else ()


def mirrored_order(kind: Kind, flip_order: Sequence[int] | None) -> Sequence[int] | slice:
    """That of an object's points after a user's transform has flipped it."""
    if kind is Kind.ORIENTED_BOXES:
        return FLIPPED_CORNERS
    if flip_order is None:
        raise BadArgument(
            "the transform flips keypoints of which it is unknown which are left and which right. Name them with"
            " flip_pairs=[('left_eye', 'right_eye'), ...], or give flip_pairs=[] if none change places"
        )
    return list(flip_order) or slice(None)


def around_shapes(boxes: Array, sample: Sample, before: Sample, fields: Fields) -> Array:
    """A transform turns and cuts a box as if its object filled it."""
    key = fields.main_key(before, Kind.MASKS)
    if key and not np.array_equal(sample[key], before[key]):
        boxes = np.where(Masks.of(before[key]).are_given[:, None], Masks.of(sample[key]).bounds(), boxes)
    if key := fields.main_key(before, Kind.ORIENTED_BOXES):
        has_corners = before[key].any(axis=(1, 2)) & have_area(boxes)
        boxes = np.where(has_corners[:, None], enclosing(sample[key]), boxes)
    return boxes


def enclosing(corners: Array) -> Array:
    """The upright boxes [G, 4] around oriented ones [G, 4, 2]."""
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def points_within(keypoints: Array, box: Box) -> Array:
    """Keypoints [..., 3], with zeros for those that are outside the box, or not labelled."""
    x, y, visibility = keypoints[..., 0], keypoints[..., 1], keypoints[..., 2]
    left, top, right, bottom = box
    is_inside = (x >= left - _ROUNDING) & (x <= right + _ROUNDING) & (y >= top - _ROUNDING) & (y <= bottom + _ROUNDING)
    return np.where((is_inside & (visibility > 0))[..., None], keypoints, 0)


def _tighten_boxes(objects: Sample, sources: Sequence[Source], fields: Fields) -> None:
    """A box that was cut or turned is too large for the shape in it."""
    boxes_key = fields.main_key(objects, Kind.BOXES)
    if not boxes_key:
        return
    boxes = objects[boxes_key]
    if key := fields.main_key(objects, Kind.MASKS):
        is_loose = np.concatenate([_is_loosened(each[boxes_key], place) for each, place in sources]) & have_area(boxes)
        if is_loose.any():
            masks = objects[key][is_loose]
            boxes[is_loose] = np.where(masks.are_given[:, None], masks.bounds(), boxes[is_loose])
    if key := fields.main_key(objects, Kind.ORIENTED_BOXES):
        has_corners = objects[key].any(axis=(1, 2)) & have_area(boxes)
        boxes[has_corners] = clip_boxes(enclosing(objects[key][has_corners]), sources[0][1].size)[0]


def _moved(key: str, fields: Fields, sample: Sample, placement: Placement) -> Array | Masks:
    kind = fields[key]
    values: Array = sample[key]
    if kind is Kind.BOXES:
        return _moved_boxes(values, placement)
    if kind is Kind.MASKS:
        return Masks.of(values).moved(placement.matrix, placement.size, placement.window)
    if kind is Kind.KEYPOINTS:
        return _moved_keypoints(values, placement, flip_order_of(key, sample, fields))
    if kind is Kind.ORIENTED_BOXES:
        return _moved_corners(values, placement, sample.get(fields.main_key(sample, Kind.BOXES) or ""))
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
    if flip_order and placement.matrix.determinant < 0:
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
        for number in np.flatnonzero(is_cut):
            moved[number] = part_in_view(corners[number], placement)
    return moved[:, FLIPPED_CORNERS] if matrix.determinant < 0 else moved
