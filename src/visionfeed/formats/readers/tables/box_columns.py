"""The columns of a table of boxes, and how its numbers are written."""

import ast
import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from visionfeed.formats.shapes import FORMS, Box, as_corners
from visionfeed.formats.tables.headings import LABEL_COLUMNS, NO_LABEL_COLUMNS
from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.reader import MISSING, Row, heading, whole_number
from visionfeed.imaging.arrays import Size

_PREFIXES = "box", "bbox", ""
_LEFT, _TOP = ("xmin", "x1", "left", "xtl", "minx", "x0", "x"), ("ymin", "y1", "top", "ytl", "miny", "y0", "y")
_WIDTH, _HEIGHT = ("w", "width"), ("h", "height")
_HEADINGS = (  # each form, and the usual headings of its four numbers
    ("corners", ("x0",), ("y0",), ("x1",), ("y1",)),
    ("corners", _LEFT, _TOP, ("xmax", "x2", "right", "xbr", "maxx"), ("ymax", "y2", "bottom", "ybr", "maxy")),
    ("cxcywh", ("cx", "xc", "xcenter", "centerx"), ("cy", "yc", "ycenter", "centery"), _WIDTH, _HEIGHT),
    ("xywh", _LEFT, _TOP, _WIDTH, _HEIGHT),
)
_JOINED = "bbox", "box", "bboxes", "boxes"  # four numbers in one cell, or a list of such boxes
_CLASS = *LABEL_COLUMNS, "categories", "name"
_WHEAT = ["imageid", "width", "height", "bbox", "source"]  # Kaggle's Global Wheat, whose boxes are xywh
_IMAGE_WIDTH, _IMAGE_HEIGHT = ("imagewidth", "imgwidth", "width"), ("imageheight", "imgheight", "height")
_DIFFICULT = "difficult", "iscrowd", "isgroupof"
_WITHOUT_HEADER = {  # by the number of columns: the corners, the label, and the width and height
    5: ([1, 2, 3, 4], None, None),
    6: ([1, 2, 3, 4], 5, None),  # RetinaNet
    8: ([4, 5, 6, 7], 3, (1, 2)),  # TensorFlow
}
_ROWS_TO_TELL = 1000
_EMPTY = MISSING | {""}
_BETWEEN_BOXES = re.compile(r"[\])][\s,;]*[\[(]")
_NUMBER_IN_LIST = re.compile(r"""[^][()\s,;"']+""")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class BoxColumns(NamedTuple):
    table: ImageTable
    form: str
    numbers: list[int]  # four columns, or one that holds all numbers
    label: int | None
    size: tuple[int, int] | None = None  # the image's width and height
    difficult: int | None = None
    is_corner_assumed: bool = False  # headed x and y, which YOLO's users write for the centre
    decimal_mark: str = "."  # empty if all numbers are whole, so that a point may divide thousands

    @property
    def names(self) -> list[str]:
        return [self.table.header[column] for column in self.numbers]

    def cells_of_boxes(self, row: Row) -> list[list[str]]:
        """The numbers of each box, as text."""
        boxes = [[row.cell(column) for column in self.numbers]]
        if len(self.numbers) == 1:
            boxes = [_NUMBER_IN_LIST.findall(box) for box in _BETWEEN_BOXES.split(boxes[0][0])]
        return [cells for cells in boxes if not _EMPTY.issuperset(cells)]

    def boxes(self, row: Row) -> list[Box]:
        """As corners. Raises ValueError for what is not four numbers."""
        if self.table.has_surplus(row):
            raise ValueError("its cells may have slipped")
        number = float if self.decimal_mark == "." else self._without_point
        return [as_corners(self.form, [*map(number, cells)]) for cells in self.cells_of_boxes(row)]

    def cells_by_box(self, row: Row, column: int | None, count: int) -> list[str]:
        """A cell is for all boxes of its row, unless it is a list. Raises ValueError for one of another length."""
        cell = row.cell(column)
        if len(self.numbers) > 1 or not count or not cell.startswith("["):
            return [cell] * count
        with suppress(SyntaxError, TypeError, RecursionError, MemoryError):
            items = _parsed_list(cell)
            if len(items) == count:
                return ["" if item is None else str(item) for item in items]
        raise ValueError(cell)

    def image_size(self, row: Row) -> Size | None:
        cells = [row.cell(column) for column in self.size or ()]
        if not cells or any(map(_THOUSANDS.fullmatch, cells)):
            return None
        width, height = map(whole_number, cells)
        return (height, width) if width and height else None

    def _without_point(self, cell: str) -> float:
        if "." in cell:
            raise ValueError("a point may divide thousands")
        return float(cell.replace(",", ".") if self.decimal_mark else cell)


def has_boxes(table: ImageTable) -> bool:
    if table.header:
        return bool(_named(table) or _by_headings(table)) or _of_objects(table, _JOINED) is not None
    return bool(_named(table) or _by_position(table))


def find_boxes(table: ImageTable) -> BoxColumns:
    columns = _find_columns(table)
    if len(columns.numbers) == 4:
        columns = columns._replace(decimal_mark=_decimal_mark(columns))
    if columns.form == "corners" and not _named(table):
        _refuse_sizes_as_corners(columns)
    return columns


def _parsed_list(cell: str) -> Any:
    """As JSON or as pandas writes it."""
    try:
        return json.loads(cell)
    except ValueError:
        return ast.literal_eval(cell)


def _decimal_mark(columns: BoxColumns) -> str:
    """`1.100` and `1,100` may have decimals or thousands. The table's other numbers tell."""
    cells = {row.cell(column) for row in columns.table.rows for column in columns.numbers} - _EMPTY
    telling = [cell for cell in cells if not _THOUSANDS.fullmatch(cell)] or cells
    for mark in ".,":
        if any(mark in cell for cell in telling):
            return mark
    return "." if columns.table.table.delimiter == "," else ""


def _first_boxes(columns: BoxColumns) -> list[Box]:
    boxes = []
    for row in islice(columns.table, _ROWS_TO_TELL):
        with suppress(ValueError):
            boxes += columns.boxes(row)
    return boxes


def _refuse_sizes_as_corners(columns: BoxColumns) -> None:
    """A few boxes may have been drawn backwards, but widths and heights make most of them look so."""
    boxes = _first_boxes(columns)
    if sum(x2 < x1 or y2 < y1 for x1, y1, x2, y2 in boxes) > max(2, len(boxes) / 3):
        cause = "has many boxes that run backwards as corners, so they may have a width and height"
        remedy = f"Write columns={{'xywh': {columns.numbers}}}, or columns={{'corners': {columns.numbers}}}"
        raise columns.table.error(cause, remedy)


def _find_columns(table: ImageTable) -> BoxColumns:
    found = _named(table) or _by_headings(table) or _joined(table)
    if found is None:
        return _without_header(table)
    form, numbers = found
    size = _size_columns(table, numbers)
    difficult = _of_objects(table, _DIFFICULT)
    label = _label(table, {*numbers, *(size or ()), difficult})
    is_corner_assumed = not _named(table) and form == "xywh" and heading(table.header[numbers[0]]).endswith("x")
    return BoxColumns(table, form, numbers, label, size, difficult, is_corner_assumed)


def _without_header(table: ImageTable) -> BoxColumns:
    columns = None if table.header else _by_position(table)
    if columns is None:
        remedy = "Name four columns, or one with four numbers: columns={'corners': [...]} or columns={'xywh': [...]}"
        raise table.error("has no columns that are known to hold boxes", remedy)
    return columns if table.named("label") is None else columns._replace(label=_label(table, set()))


def _of_objects(table: ImageTable, names: tuple[str, ...]) -> int | None:
    """Hugging Face's `objects.label` is each box's, and then `label` is the image's."""
    return table.usual(prefix + name for prefix in ("objects", "") for name in names)


def _size_columns(table: ImageTable, numbers: list[int]) -> tuple[int, int] | None:
    """`width` and `height` are the image's, unless the box needs them."""
    width, height = table.usual(_IMAGE_WIDTH), table.usual(_IMAGE_HEIGHT)
    return None if width is None or height is None or width in numbers else (width, height)


def _named(table: ImageTable) -> tuple[str, list[int]] | None:
    return next(((form, named) for form in FORMS if (named := table.named(form))), None)


def _by_headings(table: ImageTable) -> tuple[str, list[int]] | None:
    for form, *sides in _HEADINGS:
        columns = [table.usual(prefix + name for prefix in _PREFIXES for name in names) for names in sides]
        if None not in columns:
            return form, [column for column in columns if column is not None]
    return None


def _by_position(table: ImageTable) -> BoxColumns | None:
    first = table.image
    if table.width - first not in _WITHOUT_HEADER or not table.holds_paths(first):
        return None
    corners, label, size = _WITHOUT_HEADER[table.width - first]
    corners = [first + column for column in corners]
    if not all(_holds_numbers(table, column) for column in corners):
        return None
    size_columns = None if size is None else (first + size[0], first + size[1])
    return BoxColumns(table, "corners", corners, None if label is None else first + label, size_columns)


def _holds_numbers(table: ImageTable, column: int) -> bool:
    """A few faulty cells are reported with their rows."""
    values = table.values(column)
    return 2 * sum(bool(re.fullmatch(r"[-+.,\deE]+", value)) for value in values) >= len(values)


def _joined(table: ImageTable) -> tuple[str, list[int]] | None:
    """One cell does not say what its numbers are. Only widths and heights can be smaller than x and y."""
    column = _of_objects(table, _JOINED)
    if column is None:
        return None
    boxes = _first_boxes(BoxColumns(table, "corners", [column], None))
    in_pixels = [box for box in boxes if max(box) > 1]  # in fractions, x and y may be the centre
    if 5 * sum(third < x or fourth < y for x, y, third, fourth in in_pixels) > len(boxes) or _is_wheat(table):
        return "xywh", [column]
    name = table.header[column]
    remedy = f"Write columns={{'corners': {name!r}}}, columns={{'xywh': {name!r}}} or columns={{'cxcywh': {name!r}}}"
    raise table.error(f"does not say what the four numbers of {name!r} are", remedy)


def _label(table: ImageTable, taken: set[int | None]) -> int | None:
    """None if the table has nothing but boxes."""
    if (named := table.named("label")) is not None:
        return next(iter(named), None)
    spare = [column for column in table.spare() if column not in taken]
    if (usual := _of_objects(table, _CLASS)) in spare:
        return usual
    if not spare or _is_wheat(table):
        return None
    has_words = any(re.search(r"[^\W\d]", value) for value in table.values(spare[0]))
    if len(spare) == 1 and has_words and table.usual(NO_LABEL_COLUMNS) not in spare:
        return spare[0]
    example = table.header[spare[0]] if table.header else spare[0]
    remedy = f"Name it, as in columns={{'label': {example!r}}}. For one class, write columns={{'label': []}}"
    raise table.error("has no column that is known to hold the class", remedy)


def _is_wheat(table: ImageTable) -> bool:
    return [heading(name) for name in table.header[table.image :]] == _WHEAT
