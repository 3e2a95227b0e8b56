"""One entry of a COCO file's `annotations`: an object's box, its outline and its keypoints."""

import json
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, cast

from msgspec import Raw, Struct

from visionfeed.formats.annotated import Instance
from visionfeed.formats.instances import rotate
from visionfeed.formats.keypoints import Keypoints, numbered
from visionfeed.formats.regions import bbox_of_runs
from visionfeed.formats.shapes import Box, COCORuns, COCOShape, Polygons, bounds, coordinates, polygons_in

_NO_BBOX: Box = 0.0, 0.0, 0.0, 0.0  # which an RLE can do without
_THINNEST_OUTLINED = 2  # pixels; COCO itself outlines some thinner objects with two points

# Nine tenths of a file are polygons, which stay text until one is drawn. Those that need a closer look do not fit:
# a first polygon of under three points, or one that may be in fractions of the image's sides.
_PLAIN_POLYGONS = re.compile(rb'\[\s*\[\s*+(?![01]\D)(?:[^][",]*+,){5}')


class Entry(Struct, gc=False):
    image_id: int | float | str
    category_id: int | float | str
    id: Any = None
    bbox: tuple[float, ...] | None = None
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()
    area: float | None = None
    iscrowd: Any = None
    ignore: Any = None
    attributes: Any = None


def read_instance(entry: Entry, name: str, with_shape: bool, relative: bool) -> Instance:
    """Raises ValueError, TypeError or OverflowError for a bad value."""
    shape = _read_shape(entry.segmentation) if with_shape else None
    x, y, width, height = entry.bbox or (_NO_BBOX if isinstance(shape, dict) else ())
    instance = Instance(name, (x, y, x + width, y + height), None, False, entry.area or width * height)
    if with_shape:
        instance.shape = _in_its_units(shape, width, height, relative) if isinstance(shape, list) else shape
    if entry.iscrowd or entry.ignore or entry.attributes:
        _add_flags(instance, entry)
    return instance


def read_keypoints(entry: Entry, names: Sequence[str]) -> Keypoints | None:
    """`names` are those of its category, if that has any."""
    values = array("d", coordinates(json.loads(bytes(entry.keypoints) or "null") or [], per_point=3))
    return Keypoints(names or numbered(len(values) // 3), values) if values else None


def _add_flags(instance: Instance, entry: Entry) -> None:
    attributes = entry.attributes if isinstance(entry.attributes, dict) else {}
    is_cvats = "occluded" in attributes  # whose iscrowd only marks a painted mask
    instance.difficult = bool(int(entry.ignore or 0) or (int(entry.iscrowd or 0) and not is_cvats))
    if isinstance(degrees := attributes.get("rotation"), float | int):
        rotate(instance, degrees)


def _in_its_units(parts: list[list[float]], width: float, height: float, relative: bool) -> COCOShape | Polygons | None:
    """Polygons may be fractions of the image's sides whatever the boxes are."""
    if not parts:
        return None if min(width, height) >= _THINNEST_OUTLINED else parts
    is_large = max(width, height) > _THINNEST_OUTLINED
    if (relative or is_large) and max(map(max, parts)) < _THINNEST_OUTLINED:
        return Polygons(parts, relative=True)
    return parts


def add_missing_bbox(entry: Entry) -> None:
    """That of its polygons or its RLE. A bad one is left to `read_instance`."""
    with suppress(TypeError, ValueError, KeyError, OverflowError, RecursionError):
        shape = _read_shape(entry.segmentation)
        if isinstance(shape, dict):
            entry.bbox = bbox_of_runs(shape)
        elif isinstance(shape, str | list):
            polygons = json.loads(shape) if isinstance(shape, str) else shape
            x1, y1, x2, y2 = bounds([float(value) for value in chain.from_iterable(polygons)])
            entry.bbox = x1, y1, x2 - x1, y2 - y1


def _read_shape(raw: Raw) -> COCOShape | None:
    """None if there is no outline, and an empty list if no polygon has three points."""
    text = bytes(raw)
    if _PLAIN_POLYGONS.match(text):
        return text.decode()
    segmentation = json.loads(text or "null")
    if not segmentation:
        return None
    if isinstance(segmentation, str):
        return segmentation
    if isinstance(segmentation, dict):
        return cast(COCORuns, segmentation)  # checked when it is drawn
    if not isinstance(segmentation, list):
        raise TypeError
    return polygons_in(segmentation)
