"""Lists and tables of images and their labels, as Caffe, Kaggle, Roboflow and Hugging Face have them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.cached import cached_method
from visionfeed.formats.classes import fold, union
from visionfeed.formats.files.names import posix
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.readers.tables import label_columns
from visionfeed.formats.readers.tables.classes import TablesWithClasses
from visionfeed.formats.readers.tables.label_columns import FAULTY, LabelColumns, find_labels, is_name
from visionfeed.formats.readers.tables.parts import Part, path_bases
from visionfeed.formats.tables import lists, tags
from visionfeed.formats.tables.headings import IMAGE_COLUMNS, LABEL_COLUMNS, NO_LABEL_COLUMNS
from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.plain_lists import cut_path
from visionfeed.formats.tables.reader import MISSING, Row, whole_number

_ONE_OR_SEVERAL = "Give it one class. If it has both, name the column with columns={'labels': ...}"


class LabelTables(TablesWithClasses):
    """Each row has an image and its label: a name, a number, both, or a 1 in the column of its class. Or several."""

    holds = Labels.CLASSES
    roles = "label", "labels"
    class_files = ("classes.txt",)

    def match(self) -> LayoutMatch:
        """A training list of paths and labels is the dataset's own word. Any other table may only describe it."""
        has_list = any(not cut_path(label)[0] for label in lists.first_labels(self.files))
        if not has_list and not self.has_tables():
            return LayoutMatch.NONE
        tables = self.fitting_tables()
        has_training_list = has_list and stages.splits_for("train", lists.split_files(self.files))
        only_describes = tables and all(map(self._describes_folders, tables))
        return LayoutMatch.GENERAL if has_training_list and not only_describes else LayoutMatch.FALLBACK

    def fits(self, table: ImageTable) -> bool:
        has_image_heading = table.named("image") or table.table.column(IMAGE_COLUMNS) is not None
        has_numeric_ids = all(map(str.isdecimal, table.values(0))) and table.table.column(LABEL_COLUMNS) is None
        has_two_cells = table.width == 2 and table.table.delimiter is not None
        is_list_of_ids = has_two_cells and (has_numeric_ids or not table.header)
        if not (has_image_heading or is_list_of_ids or table.holds_paths(table.image)):
            return False
        if table.usual(LABEL_COLUMNS) is not None or table.extra:
            return True
        others = [column for column in table.spare() if table.values(column)]
        return bool(others) and not any(map(table.holds_paths, others))

    def listed_classes(self) -> Sequence[str]:
        """A file of classes means nothing to tables that have only extra columns."""
        return () if self._has_only_extra else super().listed_classes()

    def label_columns(self, part: Part) -> Collection[int]:
        return self._columns(part).columns

    def cells_with_labels(self, part: Part) -> Iterable[str]:
        if not self.multi_label:
            return self._cells_of(part)
        return chain.from_iterable(self._tags_of(part).values())

    @cached_property
    def multi_label(self) -> bool:
        """The user says so, a row has several ones, or a cell has several labels in brackets."""
        if self._has_tags:
            return True
        for part in self.used_parts:
            with suppress(DatasetError):  # reported when a stage needs the split
                cells = self._cells_of(part) - {FAULTY}
                if self._columns(part).is_one_hot and any("\t" in cell for cell in cells):
                    return True
                if any(len(tags.listed(cell) or ()) > 1 for cell in cells):
                    return True
        return False

    def labelled(self, part: Part, rows: Iterable[tuple[Row, Annotated]]) -> Iterator[Item]:
        return self._with_tags(part, rows) if self.multi_label else self._with_one_class(part, rows)

    def _with_one_class(self, part: Part, rows: Iterable[tuple[Row, Annotated]]) -> Iterator[Item]:
        columns, classes = self._columns(part), self._classes_of(part)
        first_classes: dict[str, str] = {}
        has_only_extra = self._has_only_extra and len(part.table.extra) == len(self.extra)
        has_negatives = columns.is_one_hot and self._is_filled_in(part)  # to a multi-label model that is scored on it
        for row, item in rows:
            label = columns.label(row)
            if (label and label not in classes) or part.table.has_surplus(row):
                yield _row_error(row, columns, self.by_number)
            elif label and fold(first := first_classes.setdefault(item.image, classes[label])) != fold(classes[label]):
                cause = f"is listed as both {first!r} and {classes[label]!r}"
                yield DatasetError(item.image, cause, _ONE_OR_SEVERAL, "conflicting labels")
            elif label:
                item.classes = [classes[label]]
                yield item
            else:
                item.classes = [] if has_only_extra or (has_negatives and not columns.is_unfilled(row)) else None
                yield item

    def _with_tags(self, part: Part, rows: Iterable[tuple[Row, Annotated]]) -> Iterator[Item]:
        """An image may have a row for each of its tags. Only a row that repeats its first one repeats the image."""
        columns, classes, tags_by_cell = self._columns(part), self._classes_of(part), self._tags_of(part)
        is_filled_in = self._is_filled_in(part)
        firsts: dict[str, tuple[str, list[str]]] = {}  # each image's first cell, and the classes of all its rows
        items: list[Item] = []
        for row, item in rows:
            cell = columns.label(row)
            if cell == FAULTY or part.table.has_surplus(row) or not all(map(classes.__contains__, tags_by_cell[cell])):
                items.append(_row_error(row, columns, self.by_number))
                continue
            first_cell, names = firsts.setdefault(item.image, (cell, []))
            names += [classes[tag] for tag in tags_by_cell[cell] if classes[tag] not in names]
            if cell == first_cell:
                item.classes = names if is_filled_in and not columns.is_unfilled(row) else None
                items.append(item)
            elif columns.is_one_hot:
                cause = f"has other classes on line {row.number} of {row.path} than on an earlier one"
                items.append(DatasetError(item.image, cause, "Give it one row", "conflicting labels"))
        return iter(items)

    def _is_filled_in(self, part: Part) -> bool:
        """A test table without a single label is a form for predictions."""
        return bool(self.labels_of(part) if part.stage == "test" else self.classes())

    @cached_method
    def _cells_of(self, part: Part) -> set[str]:
        columns = self._columns(part)
        return {columns.label(row) for row in part.rows if row.cell(part.table.image)}

    def _tags_of(self, part: Part) -> dict[str, list[str]]:
        """The labels in each cell of a split. One that is the name of a class is not divided."""
        cells = self._cells_of(part)
        if self._columns(part).is_one_hot:
            return {cell: list(filter(None, cell.split("\t"))) for cell in cells}
        names = set(self.options.classes or ())
        return {cell: [cell] if cell in names else tags.tags_in(cell, self._separator) for cell in cells}

    @cached_property
    def _separator(self) -> str:
        return tags.separator_of(self._all_cells()) if self._has_tags else "\t"

    def _all_cells(self) -> set[str]:
        return {cell for part in self.used_parts for cell in self._cells_of(part)}

    def _doubtful(self, names: list[str]) -> list[str]:
        """Those that may be several labels. `red wine` is one tag, where something else clearly divides tags."""
        is_clear = self._separator == "\t" or not tags.may_be_stray(self._separator, self._all_cells())
        return [name for name in names if " " not in name] if self.multi_label and is_clear else names

    @cached_property
    def _has_only_extra(self) -> bool:
        return bool(self.extra) and not any(map(self.label_columns, self.used_parts))

    @property
    def _has_tags(self) -> bool:
        return "labels" in (self.options.columns or {})

    @cached_property
    def found_classes(self) -> list[str]:
        parts = self.used_parts
        if one_hot := [columns.names() for columns in map(self._columns, parts) if columns.is_one_hot]:
            return union(one_hot)
        if self._names_with_ids:
            return union([self._names_with_ids.values()])
        numbers = {label: number for label in self.labels if (number := whole_number(label)) is not None}
        words = union(filter(is_name, self.labels_of(part)) for part in parts)
        if not numbers and not words:
            for part in parts:
                columns = self._columns(part)
                for row in filter(columns.label, part.rows) if self.labels_of(part) else ():
                    raise _row_error(row, columns, {})
            return []
        path = parts[0].table.path
        if not words:
            return label_columns.numbered_classes(set(numbers.values()), path)
        label_columns.refuse_misspellings(words, path)
        label_columns.refuse_several_labels(self._doubtful(words), self._columns(parts[0]), self.multi_label)
        label_columns.refuse_stray_word(words, set(numbers.values()), path)
        return sorted([*words, *numbers])

    def _columns(self, part: Part) -> LabelColumns:
        """A test table of its own may have other columns in place of the label."""
        if part.stage != "test" or part.value is not None:
            return find_labels(part.table)
        trained = [other.table for other in self.used_parts if other.stage == "train" and other.table.header]
        return find_labels(part.table, like=find_labels(trained[0]).names() if trained else None)

    def _classes_of(self, part: Part) -> dict[str, str]:
        """The class that each usable label of a split stands for."""
        classes = self.known_labels(part)
        for label in set(self.labels_of(part)) - classes.keys():
            if whole_number(label) is None and not part.table.header and label in self._names_with_ids:
                classes[label] = self._names_with_ids[label]
            elif is_name(label):
                classes[label] = label
        return classes

    @cached_property
    def _names_with_ids(self) -> Mapping[str, str]:
        """The names of labels such as `cat 1`. Only a list without a header has them."""
        parts = [part for part in self.used_parts if not part.table.header]
        labels = {label for part in parts for label in self.labels_of(part)}
        known = set(self.options.classes or self.listed_classes())
        if not labels or labels & known or self.multi_label:
            return {}
        if not known:
            return label_columns.names_with_ids(labels, parts[0].table.path)
        names = {label: label_columns.without_id(label) for label in labels}
        return {label: name for label, name in names.items() if name in known}

    def _describes_folders(self, table: ImageTable) -> bool:
        """Whether a table has no labels, or only the bare names of files that lie in folders below."""
        if not table.header:
            return False
        if table.spare() == [table.usual(NO_LABEL_COLUMNS)]:
            return True
        names = [posix(name) for name in table.values(table.image)]
        bases = path_bases(self.files.root, Path(table.path))
        return not any("/" in name or any(self.files.is_file(base / name) for base in bases) for name in names)


def _row_error(row: Row, columns: LabelColumns, numbers: Collection[int]) -> DatasetError:
    label = columns.label(row)
    if label in MISSING:
        cause = f"line {row.number} has the label {label!r}, which marks a missing value"
        return DatasetError(row.path, cause, "Give the image its label. If that is a class, give classes=[...]")
    if columns.is_one_hot:
        flags = "an image with a 1 in the column of each of its classes, and 0 in the others"
        return row.error(f"{flags}. If those are other columns, name them with columns={{'label': ...}}")
    if re.fullmatch(r"-\d+", label):
        cause = f"line {row.number} is {row.text[:80]!r}, whose label is negative"
        remedy = "If it is a class, give all labels as classes=['-1', ...]. If it marks no label, empty the cell"
        return DatasetError(row.path, cause, remedy)
    expected = f"an image's path and one label, such as {examples(numbers or [0])}"
    if len(columns.columns) > 1:
        with_names = [column for column in columns.columns if is_name(row.cell(column))]
        expected += f", or name the label's column, as in columns={{'label': {(with_names or columns.columns)[0]}}}"
    return row.error(expected)
