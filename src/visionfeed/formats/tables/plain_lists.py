"""Lists in which each line is a path and at most one thing more. The path ends at its suffix, so it needs no quotes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from visionfeed.formats import folders
from visionfeed.formats.tables.header import IMAGE_COLUMNS
from visionfeed.formats.tables.lists import cut_path
from visionfeed.formats.tables.reader import Row, Table, has_image_suffix, heading

_SEPARATORS = re.compile(r'[\t,;"][\t,;" ]*')


def cuts_paths(table: Table, rows: list[Row], bases: Sequence[Path]) -> bool:
    """Whether the delimiter is part of paths that have no quotes, as in `tench, Tinca/1.jpg 0`."""
    paths = [(row, cut_path(row.text)[0]) for row in rows]
    if table.delimiter == " " and len(table.header) <= 3:
        is_path_first = all(path for _, path in paths) and heading(table.header[0]) in IMAGE_COLUMNS
        if is_path_first and any(len(row.cells) != len(table.header) for row in rows):
            return True
    cut = [folders.posix(path) for row, path in paths if path and path != row.cells[0]]
    if table.delimiter is None or not cut:
        return False
    return any(os.path.isfile(base / path) for path in (cut[0], cut[0].lstrip("/")) for base in bases)


def path_and_rest(row: Row) -> Row:
    """A row of a plain list as two cells. If the rest has several columns, tabs divide them."""
    path, rest = cut_path(row.text)
    if len(row.cells) == 2 and path in ("", row.cells[0]):
        return row
    if not path:  # an id, which a space ends
        path, _, rest = " ".join(row.text.strip('"').split()).partition(" ")
    elif row.cells[0] == path and len(row.filled) == 2:
        rest = row.filled[1]
    elif not has_image_suffix(rest):
        rest = _SEPARATORS.sub("\t", rest)
    return Row(row.path, row.number, [path, rest], row.text)
