"""The entries of a text list, table, JSON or YAML file that names images."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from visionfeed.errors import DatasetError, StrPath, examples
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import is_image
from visionfeed.formats.stages import choose, folder_stage
from visionfeed.formats.tables.headings import FLAG_COLUMNS, IMAGE_COLUMNS, LABEL_COLUMNS, SPLIT_COLUMNS, flagged_stage
from visionfeed.formats.tables.opening import read_table
from visionfeed.formats.tables.plain_lists import cut_path
from visionfeed.formats.tables.reader import Row, Table, find_column
from visionfeed.formats.text import MAX_YAML_BYTES, parse_json, parse_yaml

LABEL_HEADINGS = *LABEL_COLUMNS, "breed", "species", "diagnosis", "dx"
NESTED_SUFFIXES = ".json", ".yaml", ".yml"

_LINE_NUMBER = re.compile(r"\A\d+\s+(?=\S*/)")  # before a path, as in CUB's images.txt


class Entry(NamedTuple):
    name: str  # an image's id, file name or path. In a line without a suffix, further words may follow it.
    label: str = ""
    split: str = ""


def read_entries(files: Files, path: Path) -> Iterator[Entry]:
    if path.suffix.lower() == ".json":
        content = parse_json(files.text(path), path, dict)
        return _json_entries(content, path)
    if path.suffix.lower() in NESTED_SUFFIXES:
        return _json_entries(parse_yaml(files.text(path, MAX_YAML_BYTES), path), path)
    return _table_entries(read_table(files, path, is_header))


def read_split(files: Files, path: Path, part: str = "", written: str | None = None) -> list[Entry]:
    """The entries that a file assigns to one split, which is `part` if it has several."""
    entries = list(read_entries(files, path))
    splits = dict.fromkeys(entry.split for entry in entries if entry.split)
    if not part:
        require_one_split(path, splits, written)
        return entries
    part = choose(path, part, splits)
    return [entry for entry in entries if entry.split == part]


def first_word(entry: Entry) -> Entry:
    """For lines such as `0034309 DC-8`, where no suffix shows the end of the name."""
    name, *rest = entry.name.split(None, 1) or [""]
    return Entry(name, entry.label or "".join(rest), entry.split)


def is_header(cells: list[str]) -> bool:
    if any(map(is_image, cells)):
        return False
    return find_column(cells, IMAGE_COLUMNS + SPLIT_COLUMNS) is not None


def require_one_split(path: StrPath, splits: Iterable[str], written: str | None = None) -> None:
    """Read whole, a table of several splits would put all its images into one. `written` is the user's name for it."""
    names = [name for name in dict.fromkeys(splits) if name]
    if len(names) > 1:
        first_part = f"{written or path}:{names[0]}"
        remedy = f"Name one of them after a colon, as in train={first_part!r}"
        raise DatasetError(path, f"holds several splits: {examples(names)}", remedy, "layout")


def _table_entries(table: Table) -> Iterator[Entry]:
    sample = [_cut_at_suffix(row) for row in table.sample()]
    image_column = _image_column(table, sample)
    split_column = _split_column(table, sample)
    label_column = table.column(LABEL_HEADINGS)
    is_name_and_label = all(len(row.cells) <= 2 + (split_column is not None) for row in sample)
    if not table.header and is_name_and_label and image_column + 1 != split_column:
        label_column = image_column + 1
    flag_column = table.column(FLAG_COLUMNS) if split_column is None else None
    for row in map(_cut_at_suffix, table):
        name, split = row.cell(image_column), row.cell(split_column)
        if flag_column is not None:
            split = flagged_stage(table.header[flag_column], row.cell(flag_column))
        if name:
            yield Entry(name, row.cell(label_column), split)
        elif not row.is_total:
            raise row.error(f"an image's name in column {image_column + 1}")


def _cut_at_suffix(row: Row) -> Row:
    """A line without delimiters, as a path and the rest."""
    if len(row.cells) > 1:
        return row
    path, rest = cut_path(_LINE_NUMBER.sub("", row.cells[0]))
    return row._replace(cells=[path, rest]) if path else row


def _image_column(table: Table, sample: list[Row]) -> int:
    """The first with file names, else the one with a usual heading, else the first."""
    for row in sample[:1]:
        for column, cell in enumerate(row.cells):
            if is_image(cell):
                return column
    return table.column(IMAGE_COLUMNS) or 0


def _split_column(table: Table, sample: list[Row]) -> int | None:
    """Told by its values, since `dataset` may as well name where a photo came from."""
    width = max((len(row.cells) for row in sample), default=0)
    for column in range(width):
        cells = {row.cell(column) for row in sample}
        if column != table.column(LABEL_HEADINGS) and all(cell.isalpha() and folder_stage(cell) for cell in cells):
            return column
    return table.column(["split"])


def _json_entries(content: object, path: Path, label: str = "", split: str = "") -> Iterator[Entry]:
    """A list of images; or a mapping from splits or classes to such lists, or from images to labels; or COCO."""
    if isinstance(content, list):
        for item in content:
            entry = _json_entry(item, path)
            yield Entry(entry.name, entry.label or label, entry.split or split)
    elif not isinstance(content, dict):
        raise _no_list(path, content)
    elif isinstance(content.get("images"), list):
        yield from _json_entries(content["images"], path, label, split)
    else:
        by_split = any(isinstance(value, list | dict) and folder_stage(key) for key, value in content.items())
        gives_splits = all(isinstance(value, str) and folder_stage(value) for value in content.values())
        for key, value in content.items():
            if is_image(key) and gives_splits:
                yield Entry(key, label, value)
            elif is_image(key):
                yield Entry(key, str(value) if isinstance(value, str | int) else label, split)
            elif by_split and isinstance(value, list | dict) and folder_stage(key):
                yield from _json_entries(value, path, label, key)
            elif not by_split:
                yield from _json_entries(value, path, key, split)


def _json_entry(item: object, path: Path) -> Entry:
    if isinstance(item, list) and item and isinstance(item[0], str):
        return Entry(item[0])
    if isinstance(item, str | int):
        return Entry(str(item))
    if not isinstance(item, dict):
        raise _no_list(path, item)
    keys, values = list(item), [str(value) for value in item.values()]
    row = Row(str(path), 0, values, "")
    name = row.cell(find_column(keys, IMAGE_COLUMNS))
    if not is_image(name):
        name = next(filter(is_image, values), name)
    if not name:
        raise _no_list(path, item)
    return Entry(name, row.cell(find_column(keys, LABEL_HEADINGS)), row.cell(find_column(keys, ["split", "subset"])))


def _no_list(path: Path, item: object) -> DatasetError:
    return DatasetError(path, f"has {str(item)[:80]!r} in place of an image", "Make it a list of image names")
