"""What the values or colours in a user's own masks mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from visionfeed.core.collate import IGNORE
from visionfeed.errors import DatasetError, require
from visionfeed.formats import folders
from visionfeed.formats.text import read_lines
from visionfeed.segmentation.record import SegmentationSource

_FILES = (
    "class_names.txt", "classes.txt", "_classes.csv", "label_colors.txt", "labelmap.txt", "class_dict.csv",
    "labels.txt",
)  # fmt: skip
_RGB = r"(?P<r>\d{1,3})[\s,;]+(?P<g>\d{1,3})[\s,;]+(?P<b>\d{1,3})"
_FORMS = (
    rf"{_RGB}[\s,;]+(?P<name>.+)",  # CamVid
    rf"(?P<name>[^:,;]+)[:,;]\s*{_RGB}(:.*)?",  # CVAT, class_dict.csv
    r"(?P<value>\d{1,5})\s*[\s,;:]\s*(?P<name>.+)",  # Roboflow
)
_HEADER = re.compile(r'#|__ignore__$|sep=.$|"?pixel value"?\s*[,;\t]|"?\w+"?[,;\t]\s*"?r"?[,;\t]', re.IGNORECASE)


class Legend(NamedTuple):
    names: list[str]
    values: dict[Any, int] | None  # from a value or colour to its label; None if values are labels


@dataclass(frozen=True, kw_only=True)
class OwnMasks(SegmentationSource):
    """Base of the layouts whose classes are the user's.

    Args:
        classes: The class names, by label. Default: from a file such as class_names.txt or label_colors.txt.
        values: From each value in the mask files to its label, or to 255 to ignore it.
        colors: For colour masks, the RGB colour of each class, by label.
        ignore_color: The RGB colour of pixels to ignore.
    """

    classes: list[str] | None = None
    values: dict[int, int] | None = None
    colors: list[tuple[int, int, int]] | None = None
    ignore_color: tuple[int, int, int] | None = None

    def class_names(self) -> Sequence[str]:
        return self._legend.names

    @cached_property
    def _legend(self) -> Legend:
        found = None if self.classes and (self.values or self.colors) else _find_legend(self.folder)
        if not (names := self.classes or (found and found.names)):
            remedy = (
                f"Write {type(self).__name__}({str(self.root)!r}, classes=['background', ...]), or add class_names.txt"
            )
            raise DatasetError(self.folder, "has no file that names its classes", remedy, "layout")
        values: Mapping[Any, int] | None = self.values
        if self.colors:
            require(len(set(map(tuple, self.colors))) == len(names), "colors", self.colors, "one for each class")
            values = {tuple(color): label for label, color in enumerate(self.colors)}
        elif found and not values and found.values:
            require(len(names) == len(found.names), "classes", names, f"as many as the dataset lists: {found.names}")
            values = found.values
        if values and self.ignore_color:
            values = {**values, tuple(self.ignore_color): IGNORE}
        labels = {*range(len(names)), IGNORE}
        require(not values or set(values.values()) <= labels, "values", values, f"labels below {len(names)}, or 255")
        return Legend(list(names), dict(values) if values else None)


def _find_legend(root: Path) -> Legend | None:
    places = folders.find(root, lambda folder: any((folder / name).is_file() for name in _FILES))
    paths = [next(place / name for name in _FILES if (place / name).is_file()) for place in places]
    legends = [_read_legend(path) for path in paths]
    for path, legend in zip(paths, legends, strict=True):
        if legend != legends[0]:
            raise DatasetError(
                path, f"lists other classes than {paths[0]}", "Export all splits together", "unknown class"
            )
    return legends[0] if legends else None


def _read_legend(path: Path) -> Legend:
    lines = [
        line._replace(text=line.text.replace('"', "")) for line in read_lines(path) if not _HEADER.match(line.text)
    ]
    lines = [line for line in lines if line.text.strip(",;")]
    for form in _FORMS:
        matches = [re.fullmatch(form, line.text) for line in lines]
        if sum(map(bool, matches)) * 2 > len(lines):
            break
    else:
        if path.name not in ("class_names.txt", "classes.txt", "labels.txt"):
            raise DatasetError(path, "has no values or colours", "Write a class and its value or colour on each line")
        return Legend([line.text for line in lines], None)
    named: dict[Any, str] = {}
    for line, match in zip(lines, matches, strict=True):
        key = match and (int(match["value"]) if "value" in form else tuple(int(match[channel]) for channel in "rgb"))
        if not match or key in named:
            raise line.error("like the other lines, with a value or colour of its own")
        named[key] = match["name"].strip(" ,;")
    if "value" not in form:
        return Legend(list(named.values()), {color: label for label, color in enumerate(named)})
    labels = {value: label for label, value in enumerate(sorted(named))}
    return Legend(
        [named[value] for value in labels],
        {IGNORE: IGNORE} | labels if list(labels) != list(range(len(labels))) else None,
    )
