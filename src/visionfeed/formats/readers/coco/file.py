"""COCO JSON as the dataset and labelling tools write it. Ids are opaque."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Annotated, Labels, declared_size, is_background
from visionfeed.formats.entries import MALFORMED
from visionfeed.formats.files import Files
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.keypoints import numbered
from visionfeed.formats.readers.coco.annotations import Entry, add_missing_bbox, read_instance, read_keypoints
from visionfeed.formats.text import MAX_JSON_BYTES, decode, parse_json

Id = int | str
JSONObject = dict[str, Any]

_LARGEST_FRACTION = 1.02  # of a box that overhangs a little
_BAD_VALUE = *MALFORMED, RecursionError, msgspec.MsgspecError


class COCOFile(NamedTuple):
    categories: dict[Id, str]
    images: list[Annotated]  # whose `image` is still the listed path
    errors: list[DatasetError]  # one for each annotation that cannot be used
    keypoint_names: list[str]  # of all categories


class _Image(Struct, gc=False):
    id: Any
    file_name: str | None = None
    coco_url: Any = None
    height: Any = None
    width: Any = None


class _Document(Struct):
    images: list[_Image]
    categories: list[JSONObject]
    annotations: list[Entry] | None = None
    info: Any = None


@collector_paused()
def read_coco(files: Files, path: Path, wanted: Labels) -> COCOFile:
    errors: list[DatasetError] = []
    try:
        return _joined(_parsed(files.read(path, MAX_JSON_BYTES), path, errors), path, wanted, errors)
    except _BAD_VALUE as error:
        remedy = "It needs `images` with id and file_name, `categories` with id and name, and `annotations`"
        raise DatasetError(path, f"is not in COCO format ({error!r})", remedy) from None


def _parsed(data: bytes, path: Path, errors: list[DatasetError]) -> _Document:
    """All at once if the file is flawless. Else entry by entry, which is slower, and finds the bad ones."""
    with suppress(*_BAD_VALUE):
        return msgspec.json.decode(data, type=_Document, strict=False)

    def as_entry(item: JSONObject) -> JSONObject | Entry | None:
        if "segments_info" in item:
            remedy = "Use the dataset's instances files, or save each mask as a PNG file of class numbers"
            raise DatasetError(path, "is COCO's panoptic JSON, which is not read", remedy, "layout")
        is_image = "file_name" in item and "category_id" not in item
        if "image_id" not in item or is_image:
            return item
        try:
            return msgspec.json.decode(msgspec.json.encode(item), type=Entry, strict=False)
        except _BAD_VALUE:
            errors.append(_bad_annotation(path, item.get("id")))
            return None

    document = parse_json(decode(data, path), path, as_entry)
    if "annotations" in document:
        document["annotations"] = [entry for entry in document["annotations"] if entry is not None]
    return msgspec.convert(document, _Document, strict=False)


def _joined(document: _Document, path: Path, wanted: Labels, errors: list[DatasetError]) -> COCOFile:
    """Give each image its annotations."""
    entries = document.annotations or []
    for entry in entries:
        if not entry.bbox:
            add_missing_bbox(entry)
    relative = _has_relative_boxes(entries, path)
    images = list(_images(document, str(path), relative))
    names = _by_id([(_id(category["id"]), _category_name(category)) for category in document.categories], path)
    objects = _by_id([(image.id, image.objects) for image in images], path)
    with_shapes, with_keypoints = Labels.SHAPES in wanted, Labels.KEYPOINTS in wanted
    point_names = {_category_name(it): _keypoint_names(it) for it in document.categories} if with_keypoints else {}
    for entry in entries:
        siblings, name = objects.get(entry.image_id), names.get(entry.category_id)
        if siblings is None:
            cause = f"has an annotation for image {entry.image_id!r}, which is not among its images"
            errors.append(DatasetError(path, cause, "Add the image, or correct the image_id", "missing partner"))
        elif name is None:
            cause = f"image {entry.image_id!r} has category {entry.category_id!r}, which is not among its categories"
            errors.append(DatasetError(path, cause, "Add the category", "unknown class"))
        elif entry.bbox and entry.bbox[0] < 1 and not relative and _is_inside_first_pixel(entry):
            cause = f"image {entry.image_id!r} has a box in 0..1, and other boxes of the file are in pixels"
            errors.append(DatasetError(path, cause, "Write all boxes in pixels"))
        else:
            try:
                instance = read_instance(entry, name, with_shapes, relative)
                if with_keypoints and (points := read_keypoints(entry, point_names[name])):
                    instance.keypoints = points
                    point_names[name] = points.names  # where a category names none, its first object sets their number
                siblings.append(instance)
            except _BAD_VALUE:
                errors.append(_bad_annotation(path, entry.id))
    if not relative and _has_corners(images):
        cause = "has boxes that fit their images as corners, and not as COCO's left, top, width and height"
        raise DatasetError(path, cause, "Subtract each bbox's first two numbers from its last two")
    return COCOFile(_classes(document.categories, entries), images, errors, list(chain(*point_names.values())))


def _images(document: _Document, path: str, relative: bool) -> Iterator[Annotated]:
    is_label_studios = isinstance(document.info, dict) and document.info.get("contributor") == "Label Studio"
    for image in document.images:
        listed = image.file_name or image.coco_url
        if not isinstance(listed, str):
            raise KeyError("file_name")
        yield Annotated(
            id=_id(image.id),
            image=listed,
            file=path,
            size=declared_size(image.height, image.width),
            size_ignores_exif=is_label_studios,
            objects=None if document.annotations is None else [],
            relative=relative,
        )


def _id(value: object) -> Id:
    """A file that went through a data frame may have 7.0 for 7."""
    if isinstance(value, int):
        return value
    return int(value) if isinstance(value, float) and value.is_integer() else str(value)


def _by_id(pairs: list[tuple[Id, Any]], path: Path) -> dict[object, Any]:
    """Also under each id's other type, since some tools write 7 in one place and "7" in another."""
    found: dict[object, Any] = {str(own): value for own, value in pairs}
    if len(found) < len(pairs):
        raise DatasetError(path, "gives two images or two categories the same id", "Make the ids unique")
    for own, value in pairs:
        with suppress(ValueError):
            if str(int(own)) == str(own):
                found[int(own)] = value
    return found


def _bad_annotation(path: Path, own_id: object) -> DatasetError:
    cause = f"annotation {own_id!r} lacks a category_id or a bbox of four numbers, or has a bad value"
    return DatasetError(path, cause, "Correct it")


def _has_corners(images: list[Annotated]) -> bool:
    """Whether every bbox would fit as corners, and many reach far out of their images as they are."""
    boxes = overhanging = 0
    for image in images:
        height, width = image.size or (0, 0)
        for x1, y1, x2, y2 in (instance.box for instance in image.objects or () if instance.box):
            if not (x1 < x2 - x1 <= width and y1 < y2 - y1 <= height):
                return False
            boxes += 1
            overhanging += x2 > 1.05 * width or y2 > 1.05 * height
    return overhanging > max(2, boxes / 5)


def _has_relative_boxes(entries: list[Entry], path: Path) -> bool:
    """Some converters leave the boxes as fractions. In pixels, they would all lie at the image's first pixel."""
    if any(max(entry.bbox) > _LARGEST_FRACTION for entry in entries if entry.bbox):
        return False
    fractional = list(filter(_is_inside_first_pixel, entries))
    for entry in fractional:
        x, y, width, height = entry.bbox or ()
        if max(x + width, y + height) > _LARGEST_FRACTION:
            cause = f"has boxes in 0..1, and one of image {entry.image_id!r} does not fit as left, top and size"
            raise DatasetError(path, cause, "If they are centres or corners, convert them to that form")
    return bool(fractional)


def _is_inside_first_pixel(entry: Entry) -> bool:
    bbox = entry.bbox or ()
    return len(bbox) == 4 and max(bbox) < 1 and min(bbox[2:]) > 0


def _category_name(category: JSONObject) -> str:
    name = "" if category["name"] is None else str(category["name"]).strip()
    if not name:
        raise ValueError(f"category {category['id']} has no name")
    return name


def _keypoint_names(category: JSONObject) -> Sequence[str]:
    """Numbers if the names do not tell the points apart."""
    names = tuple(str(name).strip() for name in category.get("keypoints") or ())
    return names if len(set(names)) == len(names) else numbered(len(names))


def _classes(categories: list[JSONObject], entries: list[Entry]) -> dict[Id, str]:
    if len(categories) > 1 and _starts_with_placeholder(categories):
        used = {str(_id(own)) for own in {entry.category_id for entry in entries}}
        if str(_id(categories[0]["id"])) not in used:
            categories = categories[1:]
    return {_id(category["id"]): _category_name(category) for category in categories}


def _starts_with_placeholder(categories: list[JSONObject]) -> bool:
    """Roboflow's first category is the parent of all others, and LabelMe's is the background."""
    first, *others = categories
    is_parent = all(other.get("supercategory") == first["name"] for other in others)
    is_own_parent = first.get("supercategory") == first["name"]
    return (is_parent and not is_own_parent) or is_background(_category_name(first))
