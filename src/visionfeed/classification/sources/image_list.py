"""Lists and tables of images and their labels, as Caffe, Kaggle and Roboflow have them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.classification.sources.class_folders import ClassFolders
from visionfeed.core.listing.classes import fold, union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.core.listing.table_source import TableSource
from visionfeed.core.listing.table_splits import Part
from visionfeed.errors import DatasetError, DatasetWarning, Problem, examples
from visionfeed.formats import folders, label_columns, lists, stages
from visionfeed.formats.class_files import read_class_names
from visionfeed.formats.image_table import IMAGE_COLUMNS, LABEL_COLUMNS, ImageTable
from visionfeed.formats.label_columns import MISSING, LabelColumns, find_labels, is_name
from visionfeed.formats.tables import Row, whole_number

_STORAGE_FOLDER = re.compile(r"(^|[\W_])(images|imgs|jpe?g|png|data|part|batch)($|[\W_\d])", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ImageList(TableSource[ClassificationRecord], ClassificationSource):
    """A list or table with an image and its label (a number or a name) on each row, such as `train.txt`.

    `columns` takes `image`, `label`, `split` and `group`. For one-hot columns, `label` is a list of them.

    Args:
        classes: The class names, by label. Default: those of classes.txt, else the labels themselves.
    """

    classes: list[str] | None = None

    _roles = ("label",)

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        if any(not lists.cut_path(label)[0] for label in lists.first_labels(root)):
            return LayoutMatch.GENERAL
        return LayoutMatch.GENERAL if cls._tables_under(root) and not _has_class_folders(root) else LayoutMatch.NONE

    @classmethod
    def _fits(cls, table: ImageTable) -> bool:
        has_images = table.holds_paths(table.image) or table.table.column(IMAGE_COLUMNS) is not None
        is_list_of_ids = not table.header and table.width == 2 and table.table.delimiter is not None
        others = [column for column in table.spare() if table.values(column)]
        has_labels = table.usual(LABEL_COLUMNS) is not None or (others and not any(map(table.holds_paths, others)))
        return bool(has_labels and (has_images or is_list_of_ids or table.named("image")))

    def class_names(self) -> Sequence[str]:
        return self.classes or list(self._listed_names.values()) or self._names_from_labels

    def records(self, split: str) -> Iterator[ClassificationRecord | Problem]:
        part = self._splits.part(split)
        table, columns, root = part.table, self._label_columns(part), self.folder
        files = self._image_files(part)
        classes = self._classes_of(part)
        seen: dict[str, str] = {}
        yield from self._splits.left_out(part)
        for row in part.rows():
            image, label = files.get(row.cell(table.image)), columns.label(row)
            if isinstance(image, DatasetError):
                yield image
            elif image is None or label not in classes or table.has_surplus(row):
                yield self._row_error(row, label, columns)
            else:
                name, group = classes[label], row.cell(table.group) or None
                if name and seen.setdefault(image, name) != name:
                    cause = f"is listed as both {seen[image]!r} and {name!r}"
                    yield DatasetWarning(image, cause, "Give it one class", "conflicting labels")
                yield ClassificationRecord(folders.relative_id(image, root), image, name, group=group)

    def _corrections(self) -> Iterator[str]:
        yield from super()._corrections()
        if self.classes and list(self._by_number.values()) != self.classes:
            yield "classes are matched to those of classes.txt by name"

    def _row_error(self, row: Row, label: str, columns: LabelColumns) -> DatasetError:
        if label in MISSING:
            cause = f"line {row.number} has the label {label!r}, which marks a missing value"
            return DatasetError(row.path, cause, "Give the image its label. If that is a class, give classes=[...]")
        if columns.is_one_hot:
            return row.error("an image with a 1 in one class's column, and 0 in the others; an image has one class")
        expected = f"an image's path and one label, such as {examples(self._by_number or self.class_names() or [0])}"
        if len(columns.columns) > 1:
            expected += f", or name the label's column, as in columns={{'label': {columns.columns[0]}}}"
        return row.error(expected)

    def _label_columns(self, part: Part) -> LabelColumns:
        if part.stage != "test" or part.value is not None:
            return find_labels(part.table)
        trained = [find_labels(other.table) for other in self._used_parts() if other.stage == "train"]
        return find_labels(part.table, trained[0].names() if trained and trained[0].table.header else None)

    def _labels(self, part: Part) -> list[str]:
        """The labels that a part uses, each once."""
        if part not in self._labels_by_part:
            columns = self._label_columns(part)
            rows = (row for row in part.rows() if row.cell(part.table.image))
            self._labels_by_part[part] = sorted({columns.label(row) for row in rows} - {""})
        return self._labels_by_part[part]

    @cached_property
    def _labels_by_part(self) -> dict[Part, list[str]]:
        return {}

    def _classes_of(self, part: Part) -> dict[str, str | None]:
        """The class that each usable label stands for."""
        names, labels = self.class_names(), self._labels(part)
        words = {name for name in names if whole_number(name) is None}
        # Where the classes are called 1, 2, 3, or the list uses names, a number is a name and not a position.
        if words and words.isdisjoint(labels):
            numbered = self._by_number
        else:
            numbered = {number: name for name in names if (number := whole_number(name)) is not None}
        spellings = {_spelling(name): name for name in words if re.search("[,;]", name)}
        classes: dict[str, str | None] = {"": None}
        for label in labels:
            number = whole_number(label)
            if number in numbered:
                classes[label] = numbered[number]
            elif label in words:
                classes[label] = label
            elif _spelling(label) in spellings:  # `tench, Tinca tinca`, without quotes
                classes[label] = spellings[_spelling(label)]
            elif not part.table.header and label in self._names_with_ids:
                classes[label] = self._names_with_ids[label]
            elif is_name(label):
                classes[label] = label
        return classes

    @cached_property
    def _by_number(self) -> dict[int, str]:
        """Given `classes` may put those of classes.txt in another order, or rename them."""
        if not self.classes:
            return self._listed_names or dict(enumerate(self._names_from_labels))
        if sorted(map(fold, self.classes)) == sorted(map(fold, self._listed_names.values())):
            return self._listed_names
        return dict(enumerate(self.classes))

    @cached_property
    def _listed_names(self) -> dict[int, str]:
        def highest_id() -> int:
            return max((whole_number(label) or 0 for label in self._all_labels()), default=0)

        path = folders.nearest(self.folder, "classes.txt")
        return read_class_names(path, highest_id) if path else {}

    @cached_property
    def _names_with_ids(self) -> Mapping[str, str]:
        parts = [part for part in self._used_parts() if not part.table.header]
        labels = {label for part in parts for label in self._labels(part)}
        known = set(self.classes or self._listed_names.values())
        if not labels or labels & known:
            return {}
        if known:
            return {label: name for label in labels if (name := label_columns.without_id(label)) in known}
        return label_columns.names_with_ids(labels, parts[0].table.path)

    @cached_property
    def _names_from_labels(self) -> list[str]:
        parts = self._used_parts()
        one_hot = [columns.names() for columns in map(self._label_columns, parts) if columns.is_one_hot]
        if one_hot:
            return union(one_hot)
        if self._names_with_ids:
            return union([self._names_with_ids.values()])
        numbers = {number for number in map(whole_number, self._all_labels()) if number is not None}
        words = union([label for label in self._labels(part) if is_name(label)] for part in parts)
        if not numbers and not words:
            return []
        if not words:
            return label_columns.numbered_classes(numbers, parts[0].table.path)
        label_columns.warn_of_misspellings(words, parts[0].table.path)
        label_columns.warn_of_stray_word(words, numbers, parts[0].table.path)
        return sorted({*words, *(label for label in self._all_labels() if whole_number(label) is not None)})

    def _all_labels(self) -> list[str]:
        return [label for part in self._used_parts() for label in self._labels(part)]


def _spelling(label: str) -> str:
    return " ".join(re.split(r"[\s,;]+", label))


def _has_class_folders(root: Path) -> bool:
    """Folders such as `train_images` or `part_1` only store the images."""
    if not ClassFolders._match(root):
        return False
    try:
        names = ClassFolders(root).class_names()
    except DatasetError:
        return False
    return sum(not stages.folder_stage(name) and not _STORAGE_FOLDER.search(name) for name in names) > 1
