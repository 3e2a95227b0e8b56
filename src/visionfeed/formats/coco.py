"""COCO JSON as the dataset and labelling tools write it. Ids are opaque."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from visionfeed.errors import DatasetError
from visionfeed.formats.folders import posix
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.rotation import enclosing_box
from visionfeed.formats.text import MAX_JSON_BYTES, parse_json, read_text
from visionfeed.imaging.arrays import Size

Id = int | str
Shape = str | list[Any] | dict[str, Any]  # polygons, still as JSON or parsed, or a run-length encoding

# Nine tenths of a file are polygons. Put in quotes, they are parsed only when one is drawn.
_POLYGONS = re.compile(r'"segmentation"\s*:\s*(\[\s*\[[^"]*\]\s*\])(?=\s*(?:,\s*"|\}))')


class Annotation(NamedTuple):
    image_id: Id
    category_id: Id
    box: tuple[float, ...]  # corners
    crowd: bool
    area: float
    shape: Shape | None


class Entry(NamedTuple):
    id: Id
    image: str
    size: Size | None
    objects: list[Annotation] | None  # None in a file without annotations
    names: list[str]  # each object's class


class COCOFile(NamedTuple):
    categories: dict[Id, str]
    entries: list[Entry | DatasetError]


def read_coco(path: Path, find_image: Callable[[str], str], shapes: bool) -> COCOFile:
    """Parse a file. Each annotation is shrunk as soon as it is read, and keeps its outline only if `shapes`."""

    def shrink(item: dict[str, Any]) -> Any:
        if "image_id" not in item or ("file_name" in item and "category_id" not in item):
            return item
        try:
            return _annotation(item, shapes)
        except (KeyError, TypeError, ValueError, OverflowError):
            cause = f"annotation {item.get('id')!r} lacks a category_id or a bbox of four numbers, or has a bad value"
            return DatasetError(path, cause, "Correct or remove it")

    with collector_paused():
        document = parse_json(_POLYGONS.sub(_quoted, read_text(path, MAX_JSON_BYTES)), path, shrink)
        try:
            return _join(document, path, find_image)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            remedy = "It needs `images` with id and file_name, `categories` with id and name, and `annotations`"
            raise DatasetError(path, f"is not in COCO format ({error!r})", remedy) from None


def polygons(shape: Shape) -> list[list[float]]:
    try:
        return [list(map(float, polygon)) for polygon in (json.loads(shape) if isinstance(shape, str) else shape)]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _quoted(match: re.Match[str]) -> str:
    return f'"segmentation":"{match[1]}"'


def _annotation(item: dict[str, Any], shapes: bool) -> Annotation:
    shape = item.get("segmentation") or None
    if (box := item.get("bbox")) and isinstance(box, list):
        x, y, width, height = map(float, box)
    elif box:
        raise TypeError
    elif isinstance(shape, str | list):
        xs, ys = ([value for polygon in polygons(shape) for value in polygon[axis::2]] for axis in (0, 1))
        x, y, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    elif shapes and shape:
        x = y = width = height = 0.0
    else:
        raise ValueError
    crowd, area = bool(int(item.get("iscrowd") or 0)), float(item.get("area") or width * height)
    corners: tuple[float, ...] = x, y, x + width, y + height
    if isinstance(attributes := item.get("attributes"), dict) and isinstance(attributes.get("rotation"), float | int):
        corners = enclosing_box(corners, attributes["rotation"])
    return Annotation(_id(item["image_id"]), _id(item["category_id"]), corners, crowd, area, shape if shapes else None)


def _join(document: dict[str, Any], path: Path, find_image: Callable[[str], str]) -> COCOFile:
    # Ids are compared as text, since some tools write 7 in one place and "7" in another.
    names = {str(_id(category["id"])): _name(category) for category in document["categories"]}
    objects: dict[str, list[Annotation]] = {str(_id(image["id"])): [] for image in document["images"]}
    if len(objects) < len(document["images"]) or len(names) < len(document["categories"]):
        raise DatasetError(path, "gives two images or two categories the same id", "Make the ids unique")
    entries: list[Entry | DatasetError] = []
    for item in document.get("annotations", ()):
        if isinstance(item, DatasetError):
            entries.append(item)
        elif (siblings := objects.get(str(item.image_id))) is None:
            cause = f"has an annotation for image {item.image_id!r}, which is not among its images"
            entries.append(DatasetError(path, cause, "Add the image, or remove the annotation", "missing partner"))
        elif str(item.category_id) not in names:
            cause = f"image {item.image_id!r} has category {item.category_id!r}, which is not among its categories"
            entries.append(DatasetError(path, cause, "Add the category", "unknown class"))
        else:
            siblings.append(item)
    for image in document["images"]:
        size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
        found = objects[str(_id(image["id"]))] if "annotations" in document else None
        classes = [names[str(item.category_id)] for item in found or ()]
        name = image.get("file_name") or image["coco_url"]
        entries.append(Entry(_id(image["id"]), find_image(posix(name)), size, found, classes))
    return COCOFile(_classes(document), entries)


def _id(value: object) -> Id:
    """A file that went through a data frame may have 7.0 for 7."""
    if isinstance(value, int):
        return value
    return int(value) if isinstance(value, float) and value.is_integer() else str(value)


def _name(category: dict[str, Any]) -> str:
    if category["name"] is None or not (name := str(category["name"]).strip()):
        raise ValueError(f"category {category['id']} has no name")
    return name


def _classes(document: dict[str, Any]) -> dict[Id, str]:
    """The categories, without a first one that labels nothing and is Roboflow's parent or labelme's background."""
    categories = document["categories"]
    if len(categories) > 1:
        first, *others = categories
        is_parent = all(other.get("supercategory") == first["name"] for other in others)
        is_parent = is_parent and first.get("supercategory") != first["name"]
        used = (str(getattr(item, "category_id", None)) for item in document.get("annotations", ()))
        if (is_parent or _name(first).strip("_").lower() == "background") and str(_id(first["id"])) not in used:
            categories = others
    return {_id(category["id"]): _name(category) for category in categories}
