"""Files that name the classes of masks, and may give each one's value or colour."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import IGNORED
from visionfeed.formats.files import Files
from visionfeed.formats.tables.class_files import read_classes

_NAME_LISTS = "class_names.txt", "classes.txt", "labels.txt"
_FILES = *_NAME_LISTS[:2], "_classes.csv", "label_colors.txt", "labelmap.txt", "class_dict.csv", _NAME_LISTS[2]


class Legend(NamedTuple):
    names: list[str]
    keys: list[Any]  # each class's value or colour in the masks


def legend_files(files: Files) -> list[Path]:
    """The nearest one; Roboflow has one in each split's folder."""
    return files.gather(lambda folder: files.called(folder, _FILES)[:1])


def find_legend(files: Files, highest_value: Callable[[], int] | None = None) -> Legend | None:
    """`highest_value` looks into the masks. It is called only if a line may be no class."""
    legends = {path: _read_legend(files, path, highest_value) for path in legend_files(files)}
    first = next(iter(legends), None)
    for path, legend in legends.items():
        if first and legend != legends[first]:
            raise DatasetError(path, f"lists other classes than {first}", "Export all splits together", "unknown class")
    return legends[first] if first else None


def _read_legend(files: Files, path: Path, highest_value: Callable[[], int] | None) -> Legend:
    """Colours keep the order of the file, and values their own. Where a file has both, the masks hold the values."""
    listed = read_classes(files, path, highest_value, of_masks=True)
    entries = [entry for entry in listed if entry.name != IGNORED]
    if entries and entries[0].id is not None:
        entries.sort(key=lambda entry: entry.id or 0)
        keys: list[Any] = [entry.id for entry in entries]
    elif entries and all(entry.color for entry in entries):
        keys = [entry.color for entry in entries]
    elif path.name.lower() in _NAME_LISTS:
        keys = list(range(len(entries)))
    else:
        raise DatasetError(path, "has no values or colours", "Write a class and its value or colour on each line")
    return Legend([" ".join(entry.name.split()) for entry in entries], keys)
