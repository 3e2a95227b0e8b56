"""A table with an image on each row: its header, and which column is for what."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.files.names import is_array, is_image, posix
from visionfeed.formats.tables.header import count_titles, find_header, usual_width
from visionfeed.formats.tables.headings import FLAG_COLUMNS, IMAGE_COLUMNS, LABEL_COLUMNS, SPLIT_COLUMNS, flagged_stage
from visionfeed.formats.tables.mask_paths import MASK_WORDS, is_mask_then_image
from visionfeed.formats.tables.plain_lists import has_spaces_in_paths, is_aligned, path_and_rest
from visionfeed.formats.tables.reader import Row, Table, heading, whole_number

Columns = Mapping[str, str | int | list[str] | list[int]]  # from a role, such as "image", to names or positions

_GROUP_COLUMNS = "group", "groupid"
_LABEL_STUDIO_COLUMNS = "id", "annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement"
_INDEX_COLUMN = re.compile(r"|unnamed\d*|index|idx|row|no")
_STAGES = {name: stage for stage, names in stages.STAGE_NAMES.items() for name in names if name != "trainval"}


class ImageTable:
    """Columns are found by the names that the user gave, else by their usual headings, else by what they hold.

    Args:
        table: The rows.
        columns: The user's names.
        optional: The roles whose named column this table may lack, as a test table lacks its labels.
        may_split_by_folder: Whether paths such as `val/1.jpg` give the splits, if no column does.
        extra: The columns that come along with the images, by their keys in a batch. They hold no labels.
    """

    def __init__(
        self,
        table: Table,
        columns: Columns,
        optional: Collection[str] = (),
        may_split_by_folder: bool = False,
        extra: Mapping[str, str | int] = {},
    ) -> None:
        self.table, self.path = table, table.path
        self._columns, self._optional = columns, optional
        self._given_names = [name for names in columns.values() for name in _each(names)]
        self._may_split_by_folder = may_split_by_folder
        find_header(table, [name for name in (*self._given_names, *extra.values()) if isinstance(name, str)])
        names_third_column = any(isinstance(name, int) and name > 1 for name in (*self._given_names, *extra.values()))
        if table.delimiter is None and (names_third_column or is_aligned(table.sample())):
            table.divide_at_spaces()
        rows = table.sample()
        has_cut_paths = has_spaces_in_paths(table, rows)
        if has_cut_paths:
            table.header = []
        self.header = table.header
        self._titles = 0 if self.header else count_titles(rows)
        rows = [row for row in rows[self._titles :] if re.search(r"\w", row.text)]
        self.sample = [row for row in rows if not row.is_total] or rows
        self.width = len(self.header) or usual_width(self.sample)
        self.is_plain_list = has_cut_paths or self._is_plain_list()
        if self.is_plain_list:
            self.sample = [path_and_rest(row) for row in self.sample]
            self.width = len(self.header) or 2
        self.image = self._image_column()
        self.extra = {key: column for key, name in extra.items() if (column := self._position(name)) is not None}

    def __iter__(self) -> Iterator[Row]:
        for place, row in enumerate(self.table):
            if place >= self._titles and not self._is_decoration(row):
                yield path_and_rest(row) if self.is_plain_list else row

    @cached_property
    def rows(self) -> list[Row]:
        return list(self)

    def forget_rows(self) -> None:
        """They take ten times the memory of their text."""
        vars(self).pop("rows", None)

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

    def has_list_for(self, role: str) -> bool:
        return not isinstance(self._columns.get(role, ""), str | int)

    def usual(self, names: Iterable[str]) -> int | None:
        """The first column with one of these headings, other than the image's."""
        found = (self.table.column([name]) for name in names)
        return next((column for column in found if column not in (None, self.image)), None)

    def spare(self, with_extra: bool = False) -> list[int]:
        """The columns that hold neither the image, its split, its group, nor a tool's bookkeeping."""
        taken = [self.image, self._split_column, self.group, *(() if with_extra else self.extra.values())]
        if self.usual(["leadtime"]) is not None:
            taken += [self.usual([name]) for name in _LABEL_STUDIO_COLUMNS]
        return [column for column in range(self.width) if column not in taken and not self._is_index(column)]

    def values(self, column: int) -> list[str]:
        """The first cells of a column that are not empty."""
        return [row.cell(column) for row in self.sample if row.cell(column)]

    def holds_paths(self, column: int) -> bool:
        """Of images. Arrays that follow a column of photos are something else, such as their features."""
        values = self.values(column)
        earlier = (cell for row in self.sample[:1] for cell in row.cells[:column])
        if any(map(is_array, values[:1])) and any(is_image(cell) and not is_array(cell) for cell in earlier):
            return False
        return 2 * sum(map(is_image, values)) > len(values)

    def _split_of(self, row: Row) -> str:
        if self._split_column is None:
            return _folder_stage(row.cell(self.image))
        value = row.cell(self._split_column)
        name = self.header[self._split_column] if self.header else ""
        return flagged_stage(name, value) or _STAGES.get(value.lower(), value)

    @cached_property
    def splits(self) -> dict[str, list[Row]]:
        """The rows by their value in the split column, or else by the stage of their folder if every row has one."""
        by_folder = self._split_column is None
        if by_folder and not (self._may_split_by_folder and all(map(self._split_of, self.sample))):
            return {}
        splits = defaultdict(list)
        for row in self.rows:
            splits[self._split_of(row)].append(row)
        return {} if by_folder and "" in splits else splits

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
        for name in SPLIT_COLUMNS:
            column = self._unclaimed(self.usual([name]))
            if column is not None and any(row.cell(column).lower() in _STAGES for row in self):
                return column
        if (flags := self._unclaimed(self.usual(FLAG_COLUMNS))) is not None:
            return flags
        return next(filter(self._holds_splits, range(len(self.header))), None)

    def _holds_splits(self, column: int) -> bool:
        """Nothing but the names of stages, under any heading; or numbers under `partition`, as CelebA has them."""
        name, values = heading(self.header[column]), self.values(column)
        if self.width < 3 or not values or name in LABEL_COLUMNS or self._unclaimed(column) is None:
            return False
        if name in ("split", "partition"):
            return all(map(str.isdecimal, values))
        return all(row.cell(column).lower() in _STAGES for row in self)

    def _unclaimed(self, column: int | None) -> int | None:
        """The column, unless the user named it for some role."""
        return None if column in map(self._position, self._given_names) else column

    def _position(self, name: str | int) -> int | None:
        if str(name) in self.header and (isinstance(name, str) or name >= self.width):
            return self.header.index(str(name))
        if isinstance(name, int):
            return name if 0 <= name < self.width else None
        return self.table.column([heading(name)])

    def _is_plain_list(self) -> bool:
        """Whether each line is a path and at most one thing more. Then neither needs quotes."""
        if self.header:
            return self.width <= 2 and self.holds_paths(0)
        if self.table.delimiter is None or self.width == 1:
            return True
        if self.width == 2:
            return self.holds_paths(0) or not self.holds_paths(1)
        has_positions = any(isinstance(name, int) for name in self._given_names)
        return not has_positions and not any(map(self.holds_paths, range(self.width)))

    def _image_column(self) -> int:
        if named := self.named("image"):
            return named[0]
        usual = [self.table.column([name]) for name in IMAGE_COLUMNS]
        order = [column for column in (*usual, *range(self.width)) if column is not None]
        free = [column for column in order if self._unclaimed(column) is not None]
        if self.header:
            free.sort(key=lambda column: bool(MASK_WORDS.search(self.header[column])))
        paths = [column for column in free if self.holds_paths(column)]
        if paths:
            return paths[1] if self._has_masks_first(paths) else paths[0]
        for column in free:
            if column in usual or not self.header or not _INDEX_COLUMN.fullmatch(heading(self.header[column])):
                return column
        raise self.error("has no column of images", "Name it, as in columns={'image': ...}")

    def _has_masks_first(self, path_columns: list[int]) -> bool:
        if self.header or len(path_columns) != 2:
            return False
        first, second = path_columns
        pairs = [(row.cell(first), row.cell(second)) for row in self.sample]
        return 2 * sum(is_mask_then_image(*pair) for pair in pairs) > len(pairs)

    def _is_index(self, column: int) -> bool:
        if self.header:
            return self.width > 2 and bool(_INDEX_COLUMN.fullmatch(heading(self.header[column])))
        numbers = [whole_number(value) for value in self.values(column)]
        is_before_image = column == 0 < self.image and self.width > 2
        return is_before_image and None not in numbers and len(set(numbers)) == len(numbers)

    def _is_decoration(self, row: Row) -> bool:
        """A sum, or a row of dashes."""
        image = row.cell(self.image)
        if is_image(image):
            return False
        if row.is_total:
            return image in ("", row.filled[0]) or self.holds_paths(self.image)
        return not image.strip("-") and not "".join(row.cells).strip("-")


def _folder_stage(listed: str) -> str:
    *parts, _ = posix(listed).split("/")
    return next(filter(None, map(stages.folder_stage, reversed(parts))), "")


def _each(names: str | int | Sequence[str | int]) -> Sequence[str | int]:
    return [names] if isinstance(names, str | int) else names
