"""From rows to annotated images, for every task."""

import os
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from visionfeed.errors import DatasetError, examples, require
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels, is_background
from visionfeed.formats.cached import cached_method
from visionfeed.formats.classes import distinct, fold
from visionfeed.formats.entries import MALFORMED, BadEntry
from visionfeed.formats.files.names import relative_id
from visionfeed.formats.keypoints import numbered
from visionfeed.formats.reader import Options, Reader
from visionfeed.formats.rows import classes, objects
from visionfeed.formats.rows.base import Cells, Rows
from visionfeed.formats.rows.classes import Names
from visionfeed.formats.rows.columns import ROLES, ColumnFinder
from visionfeed.formats.rows.table import RowTable
from visionfeed.formats.shapes import FORMS
from visionfeed.formats.views import Truth, Views
from visionfeed.imaging.camera import Camera
from visionfeed.storage.memory import is_in_memory


@dataclass(frozen=True, kw_only=True)
class RowOptions(Options):
    """Of the datasets that are rows.

    Args:
        columns: From what a column is for to its name, as in {"label": "fine_label"} or {"xywh": "objects.bbox"}.
    """

    columns: dict[str, str | int] | None = field(default=None, hash=False)


class RowReader(Reader[RowOptions]):
    """A subclass says which splits there are, and opens them."""

    holds = Labels.CLASSES | Labels.BOXES | Labels.MASKS | Labels.VIEWS
    options_type = RowOptions
    fills_boxes = False

    @abstractmethod
    def rows(self, split: str) -> Rows: ...

    def each(self, job: Callable[[int], Any], count: int) -> Iterable[Any]:
        """For the work of looking at every item."""
        return map(job, range(count))

    def inherited_names(self) -> Names:
        """For data that has only numbers."""
        return {}

    def inherits_class_lists(self) -> bool:
        """For a later dataset: what `lists_classes` says of the first."""
        return False

    def lists_classes(self) -> bool:
        """Whether the first split's labels are lists of class numbers, as opposed to a 0 or 1 for each class."""
        table = self._table(self._first_split, self.wanted)
        has_numbers = not any(isinstance(label, str) for label in table.used_labels)
        return bool(table.label_counts) and has_numbers and not table.hot_length

    def items(self, split: str) -> Iterator[Item]:
        return self._items(self._table(split, self.wanted), self._with_labels)

    def bare_items(self, split: str) -> Iterator[Item]:
        """For prediction, which no doubt about the labels has to stop."""
        wanted = self.wanted & Labels.VIEWS
        return self._items(self._table(split, wanted), self._with_labels if wanted else lambda item, *_: item)

    def split_lists(self) -> Mapping[str, Path]:
        return {}

    def labelled_splits(self) -> Iterable[str]:
        return self.splits()

    # Classes.

    def classes(self) -> Sequence[str]:
        words = [label for table in self._tables for label in table.used_labels if isinstance(label, str)]
        of_numbers = [name for table in self._tables for name in self._names(table).values()]
        if self.options.classes:
            names = self.options.classes
        elif Labels.MASKS in self.wanted:
            names = list(self.listed_classes())
        else:
            first = list(self._names(self._tables[0]).values())  # in which a name that stands twice is to be noticed
            others = distinct([*first, *of_numbers, *sorted(sorted(words), key=fold)])
            names = [*first, *(name for name in others if name not in first)]
        return [name for name in names if not (Labels.BOXES in self.wanted and is_background(name))]

    def listed_classes(self) -> Sequence[str]:
        return self._listed_names or ([] if self.options.classes else list(self.inherited_names().values()))

    @cached_property
    def multi_label(self) -> bool:
        """An empty list says so too, except in a later split, where it may stand for a withheld label."""
        has_several = any(count > 1 for table in self._tables for count in table.label_counts)
        return has_several or self._tables[0].label_counts == {0, 1}

    def class_ids(self, split: str | None) -> Mapping[str, int | str] | None:
        return {name: number for number, name in self.names().items()} or None

    def names(self) -> Names:
        """Those of the first split's numbers."""
        return self._names(self._tables[0])

    def has_names(self) -> bool:
        return bool(self.options.classes or self._listed_names)

    def keypoint_names(self) -> Sequence[str]:
        points = (it.keypoints for item in self.every_item() for it in item.objects or () if it.keypoints)
        return numbered(len(next(points, ())) // 3)

    @cached_method
    def _names(self, table: RowTable) -> Names:
        """Each split may list the classes in an order of its own."""
        listed, given = table.listed_names or self._listed_names, self.options.classes or []
        if self.options.classes == [] or not (listed or given):
            return self.inherited_names() or classes.called_by_numbers(self._numbers, int(Labels.BOXES in self.wanted))
        first = 0
        if Labels.BOXES in self.wanted and not any(it.is_numbered for it in self._tables):
            first = classes.first_number(given or listed, self._numbers, os.fspath(self.files.root))
        names = classes.renamed(dict(enumerate(listed, first)), given, first)
        if table.hot_length not in (0, len(names)):
            cause = f"has {table.hot_length} ones and zeros for each image, and {len(names)} classes"
            remedy = f"Give a name for each as `classes`, in place of {examples(names.values())}"
            raise DatasetError(table.rows.place, cause, remedy, "unknown class")
        return names

    @cached_property
    def _listed_names(self) -> list[str]:
        return next((table.listed_names for table in self._tables if table.listed_names), [])

    @cached_property
    def _numbers(self) -> set[int]:
        labels = {label for table in self._tables for label in table.used_labels}
        return {label for label in labels if isinstance(label, int) and label >= 0}

    # Splits.

    @cached_property
    def _tables(self) -> list[RowTable]:
        """Those of the splits in use, the training ones first. Another's fault is reported when it is listed."""
        first, *others = self._splits_in_use
        tables = [self._table(self.own_name(first), self.wanted)]
        for split in others:
            with suppress(DatasetError):
                tables.append(self._table(self.own_name(split), self.wanted))
        return tables

    @property
    def _splits_in_use(self) -> Collection[str]:
        return self.splits_in_use() or self.splits()

    @cached_property
    def _known_tables(self) -> dict[tuple[str, Labels], RowTable]:
        return {}

    def _table(self, split: str, wanted: Labels) -> RowTable:
        if (split, wanted) not in self._known_tables:
            named = self.options.columns or {}
            require(set(named) <= set(ROLES), "columns", named, f"a dict whose keys are among {', '.join(ROLES)}")
            rows = self.rows(split)
            if not len(rows.data):
                raise DatasetError(rows.place, "has no items", "Give it some, or leave it out", "layout")
            needs_labels = wanted == self.wanted and stages.stage_of(split) != "test"
            columns = ColumnFinder(rows, named, needs_labels).find(wanted)
            self._known_tables[split, wanted] = RowTable(rows, columns, self.each, self._may_be_hot(split, wanted))
        return self._known_tables[split, wanted]

    def _may_be_hot(self, split: str, wanted: Labels) -> bool:
        """[0, 1] is two classes if the first split lists its images' classes, which a small split may not show."""
        if Labels.CLASSES not in wanted:
            return False
        return not (self.inherits_class_lists() if split == self._first_split else self.lists_classes())

    @property
    def _first_split(self) -> str:
        return self.own_name(next(iter(self._splits_in_use)))

    # Items.

    def _items(self, table: RowTable, label: Callable[[Annotated, RowTable, int, Cells], Annotated]) -> Iterator[Item]:
        images = {index: table.file(index, cells, "image") for index, cells in table.usable()}
        ids = _ids({index: images[index] for index, cells in table.usable() if cells.files})
        for index, cells in enumerate(table.cells):
            if isinstance(cells, DatasetError):
                yield cells
            elif not (image := images[index]):
                yield table.rows.blame(index, BadEntry("has no image", "Give it one, or leave it out"))
            else:
                item = Annotated(id=ids.get(image, str(index)), image=image, file=image, group=table.groups.get(index))
                try:
                    yield label(item, table, index, cells)
                except MALFORMED as error:
                    yield table.rows.blame(index, error)

    def _with_labels(self, item: Annotated, table: RowTable, index: int, cells: Cells) -> Annotated:
        labels = table.labels(cells)
        item.mask = table.file(index, cells, "mask")
        if Labels.VIEWS in self.wanted:
            truths = (Truth(kind, path) for kind in ("disparity", "depth") if (path := table.file(index, cells, kind)))
            item.views = Views(table.file(index, cells, "right"), _camera(labels), next(truths, None))
        elif (found := objects.objects_in(labels)) is not None:
            names, form = self._names(table), self._box_form
            item.objects = [objects.instance(_object_name(it.label, names), it, form) for it in found]
            item.size, item.relative = table.size(cells), form.relative
            item.id = labels["id"] if isinstance(labels.get("id"), int | str) else item.id
        elif "boxes" not in labels:
            own = classes.labels_in(labels.get("label"), bool(table.hot_length))
            is_withheld = own is None or table.label_counts == {0}
            item.classes = None if is_withheld else [classes.name_of(it, self._names(table)) for it in own or ()]
        return item

    @cached_property
    def _box_form(self) -> objects.BoxForm:
        """One for all splits, since a small one may not tell."""
        tables = [table for table in self._tables if "boxes" in table.columns.labels]
        named = next((form for form in FORMS if form in (self.options.columns or {})), None)
        images = [image for table in tables for image in table.boxed()]
        column = next((table.columns.labels["boxes"] for table in tables), "")
        return objects.form_of(images, column, named, os.fspath(self.files.root))


def _ids(images: Mapping[int, str | None]) -> dict[str, str]:
    """Files of their own are called as in their folder, so that they are divided as they would be there."""
    files = [image for image in images.values() if image and not is_in_memory(image)]
    folder = os.path.commonpath(set(map(os.path.dirname, files))) if files else ""
    return {file: relative_id(file, folder) for file in files}


def _object_name(label: classes.Label, names: Names) -> str:
    name = classes.name_of(label, names)
    if is_background(name):
        raise BadEntry(f"has a box with the label {label!r}, which is the background's", "Leave that box out")
    return name


def _camera(labels: Mapping[str, Any]) -> Camera | None:
    if labels.get("intrinsics") is None:
        return None
    (fx, _, cx), (_, fy, cy), _ = labels["intrinsics"]
    return Camera(fx, fy, cx, cy, float(labels.get("baseline") or 0), disparity_offset=labels.get("disparity_offset"))
