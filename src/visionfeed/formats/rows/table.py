"""The cells of a split that one task needs, by what they are for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import declared_size
from visionfeed.formats.entries import MALFORMED
from visionfeed.formats.rows import classes
from visionfeed.formats.rows.base import Cells, Mapper, Rows
from visionfeed.formats.rows.classes import Label
from visionfeed.formats.rows.columns import Columns
from visionfeed.formats.rows.objects import Boxed, objects_in
from visionfeed.formats.tables.groups import inferred_groups
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.decode import read_size


class RowTable:
    """Making one lists the split. `may_be_hot` says whether [0, 1] may be a 0 or 1 for each class."""

    def __init__(self, rows: Rows, columns: Columns, each: Mapper, may_be_hot: bool) -> None:
        self.rows = rows
        self.columns = columns
        self._may_be_hot = may_be_hot
        self.cells = rows.listed(columns.kinds, [*columns.labels.values(), *columns.groups], each)

    def usable(self) -> Iterator[tuple[int, Cells]]:
        return ((index, cells) for index, cells in enumerate(self.cells) if not isinstance(cells, DatasetError))

    def labels(self, cells: Cells) -> dict[str, Any]:
        return {role: cells.labels[column] for role, column in self.columns.labels.items()}

    def file(self, index: int, cells: Cells, role: str) -> str | None:
        """The path of a picture, if the row has it."""
        column = self.columns.pictures.get(role)
        return column and cells.files.get(column, self.rows.path(index, column))

    def size(self, cells: Cells) -> Size | None:
        labels = self.labels(cells)
        return declared_size(labels.get("height"), labels.get("width")) or cells.size

    @cached_property
    def listed_names(self) -> list[str]:
        """The classes as the dataset itself lists them."""
        column = self.columns.labels.get("label") or self.columns.pictures.get("mask")
        return list(self.rows.class_names(column)) if column else []

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the dataset declares its labels to be positions in that list."""
        return "label" in self.columns.labels and self.rows.is_numbered(self.columns.labels["label"])

    @cached_property
    def hot_length(self) -> int:
        """The number of classes if each label is a list of a 0 or 1 for each, or else 0."""
        labels = [self.labels(cells).get("label") for _, cells in self.usable()]
        if self.is_numbered or not classes.are_many_hot(labels):
            return 0
        lists: list[list[int]] = list(filter(None, labels))
        may_be_classes = all(len(set(label)) == len(label) for label in lists)
        return 0 if may_be_classes and not self._may_be_hot else len(lists[0])

    @cached_property
    def used_labels(self) -> set[Label]:
        used: set[Label] = set(range(self.hot_length))
        for _, cells in self.usable():
            labels = self.labels(cells)
            with suppress(*MALFORMED):  # reported with its split
                if "boxes" in labels:
                    used.update(it.label for it in objects_in(labels) or ())
                else:
                    used.update(classes.labels_in(labels.get("label"), bool(self.hot_length)) or ())
        return used

    @cached_property
    def label_counts(self) -> set[int]:
        """How many classes the images have whose label is a list."""
        labels = (self.labels(cells).get("label") for _, cells in self.usable())
        lists = [label for label in labels if isinstance(label, list)]
        return {sum(map(bool, label)) if self.hot_length else len(set(map(str, label))) for label in lists}

    def boxed(self) -> Iterator[Boxed]:
        """The images that have objects."""
        for index, cells in self.usable():
            with suppress(*MALFORMED):
                if objects := objects_in(self.labels(cells)):
                    yield objects, partial(self._true_size, index, cells)

    @cached_property
    def groups(self) -> Mapping[int, str]:
        """By the user's column, or else by those such as `patient_id`."""
        if named := self.columns.labels.get("group"):
            return {index: value for index, value in self._texts(named) if value}
        return inferred_groups([(column, self._texts(column)) for column in self.columns.groups])

    def _texts(self, column: str) -> list[tuple[int, str]]:
        values = ((index, cells.labels[column]) for index, cells in self.usable())
        return [(index, "" if value is None else str(value)) for index, value in values]

    def _true_size(self, index: int, cells: Cells) -> Size:
        return self.size(cells) or read_size(self.file(index, cells, "image") or "")
