"""A table with an image on each row: its header, and which column is for what."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.lists import cut_path
from visionfeed.formats.tables import Row, Table, flag, has_image_suffix, heading, whole_number

Columns = Mapping[str, str | int | list[str] | list[int]]  # from a role, such as "image", to names or positions

# The usual headings of each role, the most telling first
IMAGE_COLUMNS = (
    "imagepath", "imgpath", "filepath", "filepaths", "path", "filename", "filenames", "fname", "file", "imagefile",
    "imagefilename", "imagename", "imgname", "image", "images", "img", "imageid", "imgid", "idcode", "id", "name",
    "frame",
)  # fmt: skip
LABEL_COLUMNS = (
    "label", "labels", "class", "classes", "classname", "labelname", "category", "categoryname", "target", "classid",
    "labelid", "categoryid",
)  # fmt: skip
_SPLIT_COLUMNS = "split", "subset", "set", "dataset", "partition", "stage", "phase", "usage"
_FLAG_COLUMNS = {"isvalid": ("train", "val"), "isval": ("train", "val"), "istrain": ("test", "train")}
_GROUP_COLUMNS = "group", "groupid"
_INDEX_COLUMN = re.compile(r"|unnamed\d*|index|idx|row|no")
MASK_WORDS = re.compile(r"mask|annot|label|seg|trimap|(^|[^a-z])gt($|[^a-z])", re.IGNORECASE)
_STAGES = {name: stage for stage, names in stages.STAGE_NAMES.items() for name in names if name != "trainval"}
_MOST_TITLES = 10


class ImageTable:
    """Columns are found by the names that the user gave, else by their usual headings, else by what they hold.

    Args:
        table: The rows.
        columns: The user's names.
        optional: The roles whose named column this table may lack, as a test table lacks its labels.
    """

    def __init__(self, table: Table, columns: Columns, optional: Collection[str] = ()) -> None:
        self.table, self.path = table, table.path
        self._columns, self._optional = columns, optional
        self._find_header()
        self.header = table.header
        rows = table.sample()
        self._titles = 0 if self.header else _count_titles(rows)
        rows = [row for row in rows[self._titles :] if re.search(r"\w", row.text)]
        self.sample = [row for row in rows if not row.is_total] or rows
        self.width = len(self.header) or _usual_width(self.sample)
        self.is_plain_list = self._is_plain_list()
        if self.is_plain_list:
            self.sample = [self._path_and_rest(row) for row in self.sample]
            self.width = len(self.header) or 2
        self.image = self._image_column()

    def __iter__(self) -> Iterator[Row]:
        for place, row in enumerate(self.table):
            if place >= self._titles and not self._is_decoration(row):
                yield self._path_and_rest(row) if self.is_plain_list else row

    def has_surplus(self, row: Row) -> bool:
        """Whether a row is longer than the others, so that its cells may have slipped."""
        return any(row.cells[self.width :])

    def named(self, role: str) -> list[int] | None:
        """The columns that the user named for a role. None if there are no names, and empty if they may be lacking."""
        if role not in self._columns:
            return None
        names = _each(self._columns[role])
        positions = [self._position(name) for name in names]
        if None in positions and role not in self._optional:
            raise self.error(f"has no column {names[positions.index(None)]!r}", f"Correct columns={{{role!r}: ...}}")
        return [] if None in positions else [position for position in positions if position is not None]

    def usual(self, names: Iterable[str]) -> int | None:
        """The first column with one of these headings, other than the image's."""
        found = (self.table.column([name]) for name in names)
        return next((column for column in found if column not in (None, self.image)), None)

    def spare(self) -> list[int]:
        """The columns that hold neither the image, its split, its group, nor the row's number."""
        taken = self.image, self._split_column, self.group
        return [column for column in range(self.width) if column not in taken and not self._is_index(column)]

    def values(self, column: int) -> list[str]:
        """The first cells of a column that are not empty."""
        return [row.cell(column) for row in self.sample if row.cell(column)]

    def holds_paths(self, column: int) -> bool:
        return 2 * sum(map(has_image_suffix, self.values(column))) > len(self.values(column))

    def split_of(self, row: Row) -> str:
        value = row.cell(self._split_column)
        if self._split_column is None:
            return value
        if self._flag_stages and flag(value) is not None:
            return self._flag_stages[bool(flag(value))]
        return _STAGES.get(value.lower(), value)

    @cached_property
    def splits(self) -> list[str]:
        """The values of the split column."""
        return [] if self._split_column is None else list(dict.fromkeys(map(self.split_of, self)))

    @cached_property
    def group(self) -> int | None:
        if (named := self.named("group")) is not None:
            return next(iter(named), None)
        return self._unclaimed(self.usual(_GROUP_COLUMNS)) if self.width > 2 else None

    def error(self, cause: str, remedy: str) -> DatasetError:
        """Shows the columns that there are."""
        if self.header:
            there = f"its columns are {examples(map(repr, self.header), 20)}"
        else:
            first = self.sample[0].text[:80] if self.sample else ""
            there = f"it has no header, so its columns go by position from 0, and it starts with {first!r}"
        return DatasetError(self.path, f"{cause}; {there}", remedy, "layout")

    @cached_property
    def _split_column(self) -> int | None:
        if (named := self.named("split")) is not None:
            return next(iter(named), None)
        for name in _SPLIT_COLUMNS:
            column = self._unclaimed(self.usual([name]))
            if column is not None and any(row.cell(column).lower() in _STAGES for row in self):
                return column
        return self._unclaimed(self.usual(_FLAG_COLUMNS))

    @cached_property
    def _flag_stages(self) -> tuple[str, str] | None:
        """What false and true mean in a split column such as `is_valid`."""
        if not self.header or self._split_column is None:
            return None
        return _FLAG_COLUMNS.get(heading(self.header[self._split_column]))

    def _unclaimed(self, column: int | None) -> int | None:
        names = [name for given in self._columns.values() for name in _each(given)]
        return None if column in map(self._position, names) else column

    def _position(self, name: str | int) -> int | None:
        if str(name) in self.header and (isinstance(name, str) or name >= self.width):
            return self.header.index(str(name))
        if isinstance(name, int):
            return name if 0 <= name < self.width else None
        return self.table.column([heading(name)])

    def _find_header(self) -> None:
        """It is above the first path. It has a known heading, or else is as wide as the rows and has no number."""
        rows = self.table.sample()
        above = list(takewhile(lambda row: not cut_path(row.text)[0], rows[:_MOST_TITLES]))
        width = _usual_width(rows)
        wide = [row for row in above if len(row.filled) >= min(width, 2)]
        given = [heading(name) for names in self._columns.values() for name in _each(names) if isinstance(name, str)]
        self.table.find_header(wide, partial(_has_any, {*given, *IMAGE_COLUMNS} - {""}))
        if not self.table.header:
            self.table.find_header(wide, partial(_has_any, {*LABEL_COLUMNS}))
        if not self.table.header and width > 1 and len(above) < min(len(rows), _MOST_TITLES):
            self.table.find_header(wide[-1:], lambda cells: len(cells) == width and not _looks_like_data(cells))

    def _is_plain_list(self) -> bool:
        """Whether each line is a path and at most one thing more. Then neither needs quotes."""
        if self.header:
            return self.width <= 2 and self.holds_paths(0)
        if self.table.delimiter is None or self.width == 1:
            return True
        if self.width == 2:
            return self.holds_paths(0) or not self.holds_paths(1)
        by_position = any(isinstance(name, int) for names in self._columns.values() for name in _each(names))
        is_row_of_paths = any(map(self.holds_paths, range(self.width)))
        return not by_position and not is_row_of_paths

    def _path_and_rest(self, row: Row) -> Row:
        """If the rest has several columns, tabs divide them."""
        if len(row.cells) == 2 and (has_image_suffix(row.cells[0]) or not has_image_suffix(row.text)):
            path = cut_path(row.cells[0])[0]
            if path == row.cells[0] or (not path and not cut_path(row.text)[0]):
                return row
        path, rest = cut_path(row.text)
        if not path:
            path, _, rest = " ".join(row.text.strip('"').split()).partition(" ")
        elif row.cells[0] == path and len(row.filled) == 2:
            rest = row.filled[1]
        elif not has_image_suffix(rest):
            rest = re.sub(r'[\t,;"][\t,;" ]*', "\t", rest)
        return Row(row.path, row.number, [path, rest], row.text)

    def _image_column(self) -> int:
        if named := self.named("image"):
            return named[0]
        usual = [self.table.column([name]) for name in IMAGE_COLUMNS]
        order = [column for column in (*usual, *range(self.width)) if column is not None]
        free = [column for column in order if self._unclaimed(column) is not None]
        if self.header:
            free.sort(key=lambda column: bool(MASK_WORDS.search(self.header[column])))
        for column in free:
            if self.holds_paths(column):
                return column
        for column in free:
            if column in usual or not self.header or not _INDEX_COLUMN.fullmatch(heading(self.header[column])):
                return column
        raise self.error("has no column of images", "Name it, as in columns={'image': ...}")

    def _is_index(self, column: int) -> bool:
        if self.header:
            return self.width > 2 and bool(_INDEX_COLUMN.fullmatch(heading(self.header[column])))
        numbers = [whole_number(value) for value in self.values(column)]
        is_before_image = column == 0 < self.image and self.width > 2
        return is_before_image and None not in numbers and len(set(numbers)) == len(numbers)

    def _is_decoration(self, row: Row) -> bool:
        """A sum, or a row of dashes."""
        image = row.cell(self.image)
        if has_image_suffix(image):
            return False
        if row.is_total:
            return image in ("", row.filled[0]) or self.holds_paths(self.image)
        return not image.strip("-") and not "".join(row.cells).strip("-")


def _each(names: str | int | Sequence[str | int]) -> Sequence[str | int]:
    return [names] if isinstance(names, str | int) else names


def _has_any(headings: set[str], cells: list[str]) -> bool:
    return not headings.isdisjoint(map(heading, cells))


def _usual_width(rows: list[Row]) -> int:
    """Without the columns at the end that no row fills."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    while width > 1 and not any(row.cell(width - 1) for row in rows):
        width -= 1
    return width


def _looks_like_data(cells: list[str]) -> bool:
    """As a path with a damaged suffix does, which must not be passed over."""
    return bool(re.search(r"[/\\]|\.\w", cells[0])) or any(whole_number(cell) is not None for cell in cells)


def _count_titles(rows: list[Row]) -> int:
    """In a list of paths without a header, the lines of plain words at its top."""
    above = list(takewhile(lambda row: not cut_path(row.text)[0], rows))
    if len(above) == len(rows):
        return 0
    return len(list(takewhile(lambda row: not _looks_like_data(row.text.split()[:1]), above)))
