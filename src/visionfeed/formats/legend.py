"""Files that name the classes of masks, and may give each one's value or colour."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from visionfeed.errors import DatasetError
from visionfeed.formats import folders
from visionfeed.formats.text import Line, read_lines

_NAME_LISTS = "class_names.txt", "classes.txt", "labels.txt"
_FILES = *_NAME_LISTS[:2], "_classes.csv", "label_colors.txt", "labelmap.txt", "class_dict.csv", _NAME_LISTS[2]
_RGB = r"(?P<r>\d{1,3})[ ,;]+(?P<g>\d{1,3})[ ,;]+(?P<b>\d{1,3})"
_FORMS = (
    re.compile(rf"{_RGB}[ ,;]+(?P<name>.+)"),  # CamVid
    re.compile(rf"(?P<name>[^:,;]+?)[ :,;]+{_RGB}( ?:.*|[,;]*)"),  # CVAT, class_dict.csv
    re.compile(r"(?P<value>\d{1,5})[ ,;:]+(?P<name>.+)"),  # Roboflow
)
_NO_CLASS = re.compile(r"#|[,;]*$|__ignore__$|sep=.?$|pixel value[ ,;]|\w+[ ,;]+r[ ,;]+g[ ,;]", re.IGNORECASE)
_MOST_LINES = 1 << 16


class Legend(NamedTuple):
    names: list[str]
    keys: list[Any]  # each class's value or colour in the masks


def legend_files(root: Path) -> list[Path]:
    """The nearest one; Roboflow has one in each split's folder."""
    places = folders.find(root, lambda folder: any((folder / name).is_file() for name in _FILES))
    return [next(place / name for name in _FILES if (place / name).is_file()) for place in places]


def find_legend(root: Path) -> Legend | None:
    legends = {path: _read_legend(path) for path in legend_files(root)}
    first = next(iter(legends), None)
    for path, legend in legends.items():
        if first and legend != legends[first]:
            raise DatasetError(path, f"lists other classes than {first}", "Export all splits together", "unknown class")
    return legends[first] if first else None


def _read_legend(path: Path) -> Legend:
    lines = [line._replace(text=" ".join(line.text.replace('"', "").split())) for line in read_lines(path, _MOST_LINES)]
    lines = [line for line in lines if not _NO_CLASS.match(line.text)]
    for form in _FORMS:
        if sum(bool(form.fullmatch(line.text)) for line in lines) * 2 > len(lines):
            return _read_table(lines, form)
    if path.name not in _NAME_LISTS:
        raise DatasetError(path, "has no values or colours", "Write a class and its value or colour on each line")
    return Legend([line.text for line in lines], list(range(len(lines))))


def _read_table(lines: list[Line], form: re.Pattern[str]) -> Legend:
    """Colours keep the order of the file, and values their own."""
    by_value = "value" in form.groupindex
    names: dict[Any, str] = {}
    for line in lines:
        if not (match := form.fullmatch(line.text)):
            raise line.error("a class with its value or colour, like the other lines")
        key = int(match["value"]) if by_value else (int(match["r"]), int(match["g"]), int(match["b"]))
        if key in names or (isinstance(key, tuple) and max(key) > 255):
            raise line.error("a class with a value or colour of its own, in 0..255")
        names[key] = match["name"].strip(" ,;")
    keys = sorted(names) if by_value else list(names)
    return Legend([names[key] for key in keys], keys)
