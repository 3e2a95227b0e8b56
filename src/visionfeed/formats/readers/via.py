"""The VGG Image Annotator, versions 1 and 2: its project file, and its exports as JSON and CSV."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Annotated, Instance, Item, Labels
from visionfeed.formats.arrangements import FileOfImages
from visionfeed.formats.entries import MALFORMED, attempt, entries_in, listed_path, reason_of
from visionfeed.formats.files.names import posix
from visionfeed.formats.instances import class_name, only_class, outlined
from visionfeed.formats.reader import ImageOptions, LayoutMatch
from visionfeed.formats.shapes import Figure, corners, ellipse, finite_numbers
from visionfeed.formats.text import parse_json

_CLASS_ATTRIBUTE = re.compile(r"(?i)(object[ _]?)?(label|class|category|type|name|object)(e?s|[ _]?name)?")
_SHAPE_COLUMN = "region_shape_attributes"

Entry = dict[str, Any]  # one image, as in the JSON


@dataclass(frozen=True, kw_only=True)
class VIAOptions(ImageOptions):
    """VIA's arguments.

    Args:
        attribute: The attribute that has the class: of the regions, or for classification of the files. Default: the
            only one, or the only one with a name such as `label` or `class`.
    """

    attribute: str | None = None


class VIA(FileOfImages):
    """A project of VIA 1 or 2, or its export as JSON or CSV. An attribute of the regions or files has the class."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.LINES | Labels.CLASSES
    suffixes = ".json", ".csv"
    signature = r'(?i)"(_via_img_metadata|shape_attributes|file_attributes)"\s*:|region_shape_attributes'
    any_region = r'"name"+\s*:\s*"+(rect|circle|ellipse|polygon|polyline|point)"'
    rank = LayoutMatch.UNCONVERTED
    options_type = VIAOptions
    options: VIAOptions

    def read(self, path: Path) -> Iterator[tuple[str | None, Item]]:
        for number, entry in enumerate(self._entries[path], 1):
            yield None, attempt(self._image, entry, path, f"image {number}")

    def _image(self, entry: Entry) -> Annotated:
        image = self._in_any_folder(listed_path(entry["filename"]))
        if Labels.CLASSES in self.wanted:
            return Annotated(image=image, classes=self._classes_in(entry.get("file_attributes")))
        objects = [_instance(self._class_of(region), region["shape_attributes"]) for region in _regions(entry)]
        return Annotated(image=image, objects=objects)

    def _class_of(self, region: dict[str, Any]) -> str:
        attributes = region.get("region_attributes") or {}
        single = (name for name, value in attributes.items() if len(_values(value)) == 1)
        return only_class(self._classes_in(attributes), "attribute", single)

    def _in_any_folder(self, name: str) -> str:
        """VIA keeps only the names of the files that are added to a project, from however many folders."""
        found = self.images_called(name) if len(self.label_files) == 1 and "/" not in posix(name) else []
        return found[0] if len(found) == 1 else name

    def _classes_in(self, attributes: dict[str, Any] | None) -> list[str]:
        return _values((attributes or {}).get(self._attribute))

    @cached_property
    def _attribute(self) -> str:
        """One for all files, so that every split has the same classes."""
        used = sorted(set(self._used_attributes()))
        usual = list(filter(_CLASS_ATTRIBUTE.fullmatch, used))
        given = self.options.attribute
        if given in used or (given is None and (len(used) <= 1 or len(usual) == 1)):
            return given or next(chain(usual, used), "")
        lack = f"none is {given!r}" if given else "it is unclear which has the class"
        cause = f"has values for the attributes {used[:20]}, and {lack}"
        remedy = f"Write {self.source_line(attribute=next(chain(usual, used), None))}"
        raise DatasetError(self.label_files[0], cause, remedy, "layout")

    def _used_attributes(self) -> Iterator[str]:
        for entry in chain.from_iterable(self._entries.values()):
            with suppress(*MALFORMED):  # reported when the entry is read
                if Labels.CLASSES in self.wanted:
                    tables = [entry.get("file_attributes")]
                else:
                    tables = [region.get("region_attributes") for region in _regions(entry)]
                yield from (name for table in tables for name, value in (table or {}).items() if _values(value))

    @cached_property
    def _entries(self) -> dict[Path, list[Entry]]:
        parsers = {path: _from_csv if path.suffix.lower() == ".csv" else _from_json for path in self.label_files}
        return {path: parse(self.files.text(path), path) for path, parse in parsers.items()}


def _from_json(text: str, path: Path) -> list[Entry]:
    document = parse_json(text, path)
    if isinstance(document, dict):
        document = document.get("_via_img_metadata", document)
    return entries_in(list(document.values()) if isinstance(document, dict) else document, path)


def _from_csv(text: str, path: Path) -> list[Entry]:
    """A row is a region, and its cells are JSON."""
    lines = list(dropwhile(lambda line: _SHAPE_COLUMN not in line.lower(), io.StringIO(text, newline=None)))
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    entries: dict[str, Entry] = {}
    try:
        header = [name.strip("# ").lower() for name in next(rows, [])]
        for cells in filter(any, rows):
            row = dict(zip(header, map(str.strip, cells), strict=False))
            name, shape = row["filename"], json.loads(row[_SHAPE_COLUMN] or "{}")
            tags, attributes = json.loads(row["file_attributes"] or "{}"), json.loads(row["region_attributes"] or "{}")
            entry = entries.setdefault(name, {"filename": name, "file_attributes": tags, "regions": []})
            if shape:
                entry["regions"].append({"shape_attributes": shape, "region_attributes": attributes})
    except (csv.Error, RecursionError, *MALFORMED) as error:
        cause = f"row {rows.line_num} from the header on cannot be read ({reason_of(error)})"
        raise DatasetError(path, cause, "Export it again, best as JSON") from None
    return list(entries.values())


def _regions(entry: Entry) -> list[dict[str, Any]]:
    """VIA 1 keeps them by their numbers, and a deleted one may be null."""
    regions = entry["regions"]
    return [it for it in (regions.values() if isinstance(regions, dict) else regions) if it is not None]


def _values(value: object) -> list[str]:
    """Those of one attribute. Checkboxes may have several."""
    values = [name for name, is_ticked in value.items() if is_ticked] if isinstance(value, dict) else [value]
    return [class_name(it) for it in values if it is not None and str(it).strip()]


def _instance(name: str, shape: dict[str, Any]) -> Instance:
    def numbers(*keys: str) -> list[float]:
        return finite_numbers(shape[key] for key in keys)

    match shape["name"]:
        case "rect":
            x, y, width, height = numbers("x", "y", "width", "height")
            instance = outlined(name, points := corners((x, y, x + width, y + height)))
            instance.corners = points
            return instance
        case "circle":
            return outlined(name, ellipse(*numbers("cx", "cy", "r", "r")))
        case "ellipse":
            x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
            (radians,) = finite_numbers([shape.get("theta") or 0])
            return outlined(name, ellipse(x, y, radius_x, radius_y, math.degrees(radians)))
        case "polygon" | "polyline":
            points = finite_numbers(chain(*zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
            is_closed = shape["name"] == "polygon" or points[:2] == points[-2:]
            return outlined(name, points) if is_closed else Instance(name, None, Figure("line", points))
        case "point":
            return Instance(name, None, Figure("points", numbers("cx", "cy")))
    raise ValueError(f"the shape {shape['name']!r} is unknown")
