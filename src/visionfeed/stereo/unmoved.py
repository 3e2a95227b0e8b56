"""Refusing a stereo transform that moves pixels, since the camera, the disparity and the views' order would not follow.

A transform is refused only if some movement of a view explains the result far better than none. So a poor guess at
the movement can miss one, and cannot raise a false alarm.
"""

from collections.abc import Iterator
from typing import NoReturn

import cv2
import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.errors import BadArgument, require
from visionfeed.imaging.arrays import Array, size_of

_LONGEST_SIDE = 256  # of the thumbnails that are compared
_SURE = 0.8  # the likeness from which two thumbnails show one scene
_MARGIN = 0.15  # by which a moved view must be more alike than the unmoved one
_LEAST_OVERLAP = 0.4  # the part of the result that a movement must explain
_LEAST_MATCHES = 6


def require_unmoved(before: Sample, after: Sample, keys: list[str]) -> None:
    """Each key holds a frame [3, H, W] or a stack of them."""
    old_frames, new_frames = [], []
    for key in keys:
        shape, new_shape = before[key].shape, after[key].shape
        require(
            new_shape == shape, "the shape from a stereo transform", new_shape, f"{shape}: it may only change colours"
        )
        old_frames += list(before[key].reshape(-1, *shape[-3:]))
        new_frames += list(after[key].reshape(-1, *shape[-3:]))
    for old, new in zip(old_frames, new_frames, strict=True):
        others = [frame for frame in old_frames if frame is not old and frame.shape == old.shape]
        if not np.array_equal(old, new):
            _require_in_place(old, new, others)


def _require_in_place(old: Array, new: Array, others: list[Array]) -> None:
    old_thumbnail, new_thumbnail = _thumbnail(old), _thumbnail(new)
    old_edges, new_edges = _edges(old_thumbnail), _edges(new_thumbnail)
    if old_edges.any() and any(np.array_equal(new, other) for other in others):
        _refuse("exchanged two frames")
    if _likeness(old_edges, new_edges) + _MARGIN > 1:
        return
    for movement, moved, covered in _movements(old_thumbnail, new_thumbnail, list(map(_thumbnail, others))):
        if covered.mean() < _LEAST_OVERLAP:
            continue
        seen = new_edges[covered]
        least_likeness = max(_SURE, _likeness(old_edges[covered], seen) + _MARGIN)
        if _likeness(_edges(moved)[covered], seen) > least_likeness:
            _refuse(movement)


def _movements(old: Array, new: Array, others: list[Array]) -> Iterator[tuple[str, Array, Array]]:
    """What may have been done, what that would give, and the pixels which it fills."""
    everywhere = np.ones(size_of(old), bool)
    yield "flipped a view from left to right", cv2.flip(old, 1), everywhere
    yield "turned a view upside down", cv2.flip(old, 0), everywhere
    yield "turned a view by 180 degrees", cv2.flip(old, -1), everywhere
    for other in others:
        yield "exchanged two frames", other, everywhere
        yield "flipped and exchanged two frames", cv2.flip(other, 1), everywhere
    (across, down), _ = cv2.phaseCorrelate(_edges(old), _edges(new))
    yield "shifted a view", *_warped(old, np.array([[1, 0, across], [0, 1, down]]))
    matrix = _match_corners(old, new)
    if matrix is not None:
        yield "shifted, rotated or scaled a view", *_warped(old, matrix)


def _match_corners(old: Array, new: Array) -> Array | None:
    """The affine map that most corners agree on."""
    detector = cv2.ORB.create(nfeatures=300, nlevels=4, edgeThreshold=8, patchSize=19, fastThreshold=8)
    old_corners, old_looks = detector.detectAndCompute(old, None)
    new_corners, new_looks = detector.detectAndCompute(new, None)
    if min(len(old_corners), len(new_corners)) < _LEAST_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_looks, new_looks)
    if len(matches) < _LEAST_MATCHES:
        return None
    starts = np.array([old_corners[match.queryIdx].pt for match in matches])
    ends = np.array([new_corners[match.trainIdx].pt for match in matches])
    matrix, _ = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=2, maxIters=300)
    return matrix


def _warped(image: Array, matrix: Array) -> tuple[Array, Array]:
    height, width = size_of(image)
    filled = cv2.warpAffine(np.ones((height, width), np.uint8), matrix, (width, height), flags=cv2.INTER_NEAREST)
    inside = cv2.erode(filled, np.ones((7, 7), np.uint8))  # the border of the padding is an edge too
    return cv2.warpAffine(image, matrix, (width, height)), inside > 0


def _thumbnail(frame: Array) -> Array:
    image: Array = cv2.merge([np.ascontiguousarray(plane) for plane in frame])
    while max(size_of(image)) > _LONGEST_SIDE:
        image = cv2.resize(image, (max(image.shape[1] // 2, 1), max(image.shape[0] // 2, 1)))
    return image


def _edges(image: Array) -> Array:
    """Where an image has detail, which a change of colours leaves in place. The root lets faint edges count too."""
    slopes = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.sqrt(cv2.cvtColor(slopes, cv2.COLOR_RGB2GRAY), dtype=np.float32)


def _likeness(one: Array, other: Array) -> float:
    """Their correlation; 0 if either is flat."""
    one, other = one - one.mean(), other - other.mean()
    scale = np.linalg.norm(one) * np.linalg.norm(other)
    return float((one * other).sum() / scale) if scale > 1e-3 else 0.0


def _refuse(movement: str) -> NoReturn:
    raise BadArgument(
        f"a stereo transform may only change colours, and this one has {movement}. Leave that to the recipe, which"
        " keeps the camera true: its `mirror` flips a pair and swaps the views"
    )
