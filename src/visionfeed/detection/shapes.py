"""Objects' masks, keypoints and oriented boxes: which of them are wanted, and a record's in the pixels of its file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple, cast

import cv2
import numpy as np

from visionfeed.detection.boxes import boxes_in_pixels, to_pixels, was_resized
from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import DatasetError
from visionfeed.formats.regions import Region, column_runs, parsed, polygon_points, region_of, trimmed
from visionfeed.formats.shapes import Points, Polygons, Shape
from visionfeed.imaging.arrays import Array, Size

Outline = list[Array] | Region  # polygons [N, 2], whose union is the object; or its pixels


class Shapes(NamedTuple):
    """What a DataModule's objects have besides their boxes."""

    masks: bool = False
    mask_stride: int = 1
    oriented: bool = False
    keypoint_names: tuple[str, ...] = ()
    flip_order: tuple[int, ...] | None = None  # the point that takes each one's place in a mirror; None if unknown

    @property
    def keys(self) -> list[str]:
        """As a batch has them."""
        wanted = {"masks": self.masks, "keypoints": self.keypoint_names, "oriented_boxes": self.oriented}
        return [key for key, is_wanted in wanted.items() if is_wanted]


class Outlines(NamedTuple):
    """A record's masks. An object has polygons, a region, or neither."""

    points: Array  # [N, 2], of all the polygons
    polygons: list[tuple[int, int]]  # each one's object, and its number of points
    regions: dict[int, Region]  # by object


def outlines_in_pixels(record: DetectionRecord, size: Size) -> Outlines:
    """All polygons are converted and checked as one, which is many times quicker than one by one."""
    labelled_at = _labelled_at(record, size)
    parts, polygons, regions = [], [], {}
    with _blaming(record):
        for number, shape in enumerate(map(parsed, record.masks)):
            if isinstance(shape, Polygons):
                own = [part for part in shape.parts if len(part) >= 6]
                parts += [(part, shape.relative) for part in own]
                polygons += [(number, len(part) // 2) for part in own]
            elif shape and isinstance(region := _outline(shape, labelled_at, size), Region):
                regions[number] = region
        points = _all_points(parts, labelled_at)
    return Outlines(points if labelled_at == size else points * _scale(labelled_at, size), polygons, regions)


def _all_points(parts: list[tuple[Points, bool]], size: Size) -> Array:
    units = {relative for _, relative in parts}
    if len(units) == 1 and not any(len(part) % 2 for part, _ in parts):
        with suppress(ValueError):  # together they may be over a limit that each alone is within
            numbers = np.fromiter(chain.from_iterable(part for part, _ in parts), float)
            return polygon_points(Polygons([cast(Points, numbers)], units.pop()), size)[0]
    each = [polygon_points(Polygons([part], relative), size)[0] for part, relative in parts]
    return np.concatenate([np.zeros((0, 2)), *each])


def mask_runs(record: DetectionRecord, size: Size) -> list[Array | None]:
    """Each mask as COCO's run lengths, drawn as pycocotools draws it."""
    labelled_at = _labelled_at(record, size)
    with _blaming(record):
        return [_runs(shape, labelled_at, size) if shape else None for shape in _masks_of(record)]


def keypoints_in_pixels(record: DetectionRecord, size: Size, count: int) -> Array:
    """float64 [G, K, 3]. A point that is not labelled is all 0."""
    keypoints = np.zeros((len(record.boxes), count, 3))
    for row, given in zip(keypoints, record.keypoints, strict=False):
        if given is not None:
            row.ravel()[:] = given
    keypoints[..., :2] *= to_pixels(record, size)
    keypoints[keypoints[..., 2] == 0] = 0
    return keypoints


def corners_in_pixels(record: DetectionRecord, size: Size) -> Array:
    """float64 [G, 4, 2]: the annotated corners, or else the smallest rectangle around the mask, or else the box."""
    corners = boxes_in_pixels(record, size)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    annotated = record.oriented_boxes or [None] * len(corners)
    unit, labelled_at = to_pixels(record, size), _labelled_at(record, size)
    with _blaming(record):
        for row, given, shape in zip(corners, annotated, _masks_of(record), strict=True):
            if given is not None:
                row[:] = np.reshape(given, (4, 2)) * unit
            elif shape and (outline := _outline(shape, labelled_at, size)):
                row[:] = _smallest_rectangle(outline)
    return corners


def _masks_of(record: DetectionRecord) -> list[Shape | None]:
    return list(record.masks) or [None] * len(record.boxes)


def _labelled_at(record: DetectionRecord, size: Size) -> Size:
    """It differs from the file's size if the image was resized after it was labelled."""
    return record.size if record.size and was_resized(record, size) else size


def _scale(labelled_at: Size, size: Size) -> Array:
    """The factors for x and y."""
    return np.divide(size, labelled_at)[::-1]


def _outline(shape: Shape, labelled_at: Size, size: Size) -> Outline | None:
    if isinstance(polygons := parsed(shape), Polygons):
        return [points * _scale(labelled_at, size) for points in polygon_points(polygons, labelled_at)] or None
    region = trimmed(region_of(shape, labelled_at))
    if labelled_at != size and region.inside.size:
        region = _resized(region, _scale(labelled_at, size))
    return region if region.inside.size else None


def _runs(shape: Shape, labelled_at: Size, size: Size) -> Array | None:
    if labelled_at == size:
        return column_runs(shape, size)
    outline = _outline(shape, labelled_at, size)
    if isinstance(outline, list):
        return column_runs([points.ravel().tolist() for points in outline], size)
    return outline.column_runs(size) if outline else None


def _resized(region: Region, scale: Array) -> Region:
    start = np.array([region.left, region.top])
    (left, top), (right, bottom) = np.rint([start * scale, (start + region.inside.shape[::-1]) * scale]).astype(int)
    if left == right or top == bottom:
        return Region(0, 0, np.zeros((0, 0), bool))
    shades = cv2.resize(region.inside * np.uint8(255), (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    return Region(int(top), int(left), shades > 127)


def _smallest_rectangle(outline: Outline) -> Array:
    """Clockwise on the screen. That of a region goes around the whole of each pixel."""
    if isinstance(outline, Region):
        hull = cv2.convexHull(cv2.findNonZero(outline.inside.astype(np.uint8)))
        points = (hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + (outline.left, outline.top)).reshape(-1, 2)
    else:
        points = np.concatenate(outline)
    return np.asarray(cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))))


@contextmanager
def _blaming(record: DetectionRecord) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"has a mask that cannot be drawn ({error})"
        raise DatasetError(record.image, cause, "Correct its annotation", "bad mask") from None
