"""LabelMe's JSON: a file for each image, as LabelMe and its forks, such as AnyLabeling, save it."""

import base64
import math
import re
from array import array
from itertools import chain
from typing import Any, NamedTuple

from visionfeed.errors import DatasetError
from visionfeed.formats.drawings.drawing import NamedShape, declared_size, finite_numbers
from visionfeed.formats.folders import posix
from visionfeed.formats.shapes import Bitmap, Box, Figure, Shape, bounds
from visionfeed.formats.text import MAX_OBJECTS, over_limit, parse_json, peek, read_text
from visionfeed.imaging.arrays import Size

MAX_BYTES = 256 << 20  # the image itself may be in the file

_POLYGONS = "polygon", "oriented_rectangle", "rotation", "quadrilateral"
_SHAPES = re.compile(r'"shapes"\s*:\s*\[')
_OTHER_KEYS = re.compile(r'"(imagePath|imageHeight|points)"\s*:')


class LabelMeFile(NamedTuple):
    image_path: str  # as written
    has_image_data: bool
    size: Size | None
    shapes: list[NamedShape]


def looks_like_labelme(path: str) -> bool:
    ends = peek(path, 4096)
    return bool(_SHAPES.search(ends) and _OTHER_KEYS.search(ends))


def read_labelme(path: str) -> LabelMeFile | None:
    """None for a JSON file of another kind."""
    document = parse_json(read_text(path, MAX_BYTES), path, dict)
    if not isinstance(document, dict) or "shapes" not in document:
        return None
    try:
        listed = list(document["shapes"])
        image_path = posix(document.get("imagePath") or "")
        size = declared_size(document.get("imageHeight"), document.get("imageWidth"))
    except (TypeError, ValueError, AttributeError, OverflowError):
        remedy = "It needs `shapes` as a list, `imagePath` as text, and `imageHeight` and `imageWidth` as numbers"
        raise DatasetError(path, "is not in LabelMe's format", remedy) from None
    if len(listed) > MAX_OBJECTS:
        raise over_limit(path, f"{MAX_OBJECTS:,} objects")

    shapes = []
    for number, item in enumerate(listed, 1):
        try:
            shapes.append(_named_shape(item))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            remedy = "Give it a label, a shape_type, and that type's points as [x, y] with decimal points"
            raise DatasetError(path, f"shape {number} cannot be read ({reason})", remedy) from None
    return LabelMeFile(image_path, bool(document.get("imageData")), size, shapes)


def _named_shape(item: dict[str, Any]) -> NamedShape:
    label = item["label"]
    if not isinstance(label, str | int) or not str(label).strip():
        raise ValueError("it has no label")
    if not item["points"] or not all(isinstance(point, list) and len(point) == 2 for point in item["points"]):
        raise ValueError("its points are no pairs")
    points = finite_numbers(chain.from_iterable(item["points"]))
    shape, box = _shape_and_box(item.get("shape_type") or "polygon", points, item.get("mask"))
    group = item.get("group_id")
    return NamedShape(str(label).strip(), shape, box, None if group in (None, "") else str(group))


def _shape_and_box(kind: str, points: list[float], mask: str | None) -> tuple[Shape, Box | None]:
    count = len(points) // 2
    if kind in _POLYGONS and count >= 3:
        return Figure("polygon", array("d", points)), bounds(points)
    if kind in ("line", "linestrip", *_POLYGONS):
        return Figure("line", array("d", points)), None
    if kind in ("point", "points"):
        return Figure("points", array("d", points)), None
    if kind == "rectangle" and count in (2, 4):  # X-AnyLabeling saves all four corners
        box = bounds(points)
        return Figure("rectangle", box), box
    if kind == "circle" and count == 2:
        x, y = points[:2]
        radius = math.dist(points[:2], points[2:])
        box = x - radius, y - radius, x + radius, y + radius
        return Figure("ellipse", box), box
    if kind == "mask" and count == 2 and mask:
        left, top, last_column, last_row = map(round, bounds(points))
        return Bitmap(left, top, base64.b64decode(mask)), (left, top, last_column + 1, last_row + 1)
    raise ValueError(f"it is a {kind!r} of {count} points" + " without a mask" * (kind == "mask" and not mask))
