"""Tables of boxes, as Kaggle, Roboflow, TensorFlow, RetinaNet and Hugging Face have them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice

from visionfeed.errors import DatasetError, examples
from visionfeed.formats.annotated import Annotated, Instance, Item, Labels
from visionfeed.formats.cached import cached_method
from visionfeed.formats.classes import union
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.readers.tables.box_columns import BoxColumns, find_boxes, has_boxes
from visionfeed.formats.readers.tables.classes import TablesWithClasses
from visionfeed.formats.readers.tables.label_columns import refuse_misspellings
from visionfeed.formats.readers.tables.parts import Part
from visionfeed.formats.shapes import FORMS
from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.reader import MISSING, Row, flag, whole_number
from visionfeed.imaging.decode import read_size

_ONLY_CLASS = "object"
_IMAGES_TO_TELL = 5
_LARGEST_FRACTION = 1.5  # a box in fractions of the image may reach a little past its edge


class BoxTables(TablesWithClasses):
    """Each row has an image and a box with its class, or a list of them. An empty box stands for no objects."""

    holds = Labels.BOXES
    roles = ("label", *FORMS)
    class_files = "classes.csv", "classes.txt"

    def match(self) -> LayoutMatch:
        """A table is often made from annotation files that lie beside it, and those come first."""
        return LayoutMatch.TABLE if self.has_tables() else LayoutMatch.NONE

    def fits(self, table: ImageTable) -> bool:
        return has_boxes(table)

    def label_columns(self, part: Part) -> Collection[int | None]:
        columns = self._columns(part)
        return [*columns.numbers, columns.label, columns.difficult, *(columns.size or ())] if columns else []

    def cells_with_labels(self, part: Part) -> Iterable[str]:
        """A row without a box may have a label such as "No finding", which is no class."""
        columns = self._columns(part)
        if columns is None or columns.label is None:
            return [_ONLY_CLASS] if columns else []
        labels: set[str] = set()
        for row in part.rows:
            with suppress(ValueError):  # reported with its split
                labels.update(columns.cells_by_box(row, columns.label, len(columns.cells_of_boxes(row))))
        return labels

    @cached_property
    def found_classes(self) -> list[str]:
        """Sorted; numbers by their value."""
        by_part = (sorted(map(_name, set(self.labels_of(part)) - MISSING)) for part in self.used_parts)
        names = sorted(union(by_part))
        refuse_misspellings(names, str(self.files.root))
        return sorted(names, key=int) if all(whole_number(name) is not None for name in names) else names

    def numbers_are_positions(self, part: Part, words: set[str]) -> bool:
        """If any class is called by a number, numbers are names."""
        return len(words) == len(self.classes())

    def class_ids(self, split: str | None) -> Mapping[str, int | str] | None:
        """The table's own numbers, if its labels are numbers."""
        if None in map(whole_number, self.labels - MISSING):
            return None
        if any(whole_number(name) is not None for name in self.classes()):
            return {name: int(name) if name.isdecimal() else name for name in self.classes()}
        return {name: number for number, name in self.by_number.items()}

    def labelled(self, part: Part, rows: Iterable[tuple[Row, Annotated]]) -> Iterator[Item]:
        images: dict[str, tuple[Annotated, list[Row]]] = {}
        for row, item in rows:
            images.setdefault(item.image, (item, []))[1].append(row)
        self._require_whole_images(part, images.keys())
        columns = self._columns(part)
        if columns is None:
            yield from (item for item, _ in images.values())
            return
        _refuse_points(columns, images.values())
        relative, classes = _is_relative(columns), self._classes_of(part, columns)
        for item, its_rows in images.values():
            try:
                item.objects = [it for row in its_rows for it in _objects(row, columns, classes)]
            except DatasetError as error:
                yield error
            else:
                item.size, item.relative = columns.image_size(its_rows[0]), relative
                yield item

    def _classes_of(self, part: Part, columns: BoxColumns) -> dict[str, str]:
        """The class that each usable label of a split stands for."""
        if columns.label is not None:
            return {label: _name(label) for label in set(self.labels_of(part)) - MISSING} | self.known_labels(part)
        if len(self.classes()) > 1:
            cause = f"has no column of classes, and there are several: {examples(self.classes())}"
            raise DatasetError(part.table.path, cause, "Name it with columns={'label': ...}, or give one class")
        return {"": self.classes()[0]}

    def _require_whole_images(self, part: Part, images: Collection[str]) -> None:
        """A split column that was drawn row by row leaves each side with only some of an image's boxes."""
        if part.value is None or not part.has_own_folders:
            return
        for other in [it for it in self.used_parts if it.table is part.table and it is not part]:
            if shared := sorted(str(image) for image in self.images_of(other).values() if image in images):
                cause = f"has boxes of one image in both {part.value!r} and {other.value!r}: {examples(shared, 3)}"
                raise DatasetError(part.table.path, cause, "Give all rows of an image the same split")

    def _columns(self, part: Part) -> BoxColumns | None:
        """None for a test table that lists only images."""
        if part.stage == "test" and not has_boxes(part.table):
            return None
        return self._box_columns(part.table)

    @cached_method
    def _box_columns(self, table: ImageTable) -> BoxColumns:
        return find_boxes(table)


def _objects(row: Row, columns: BoxColumns, classes: Mapping[str, str]) -> Iterator[Instance]:
    try:
        boxes = columns.boxes(row)
    except ValueError:
        expected = "a row like the others, whose box is four numbers with decimal points and no thousands separator"
        raise row.error(expected) from None
    try:
        names = [classes[label] for label in columns.cells_by_box(row, columns.label, len(boxes))]
        difficult = columns.cells_by_box(row, columns.difficult, len(boxes))
    except (ValueError, KeyError):
        raise row.error("a box with its class, or lists with a class for each box") from None
    for box, name, is_difficult in zip(boxes, names, difficult, strict=True):
        yield Instance(name, box, difficult=bool(is_difficult and flag(is_difficult)))


def _name(label: str) -> str:
    """`3` for `3.0`."""
    number = whole_number(label)
    return label if number is None or label.isdigit() else str(number)


def _refuse_points(columns: BoxColumns, images: Iterable[tuple[Annotated, list[Row]]]) -> None:
    """Beside `x` and `y`, `width` and `height` may be those of the image. The first few images show it."""
    if not columns.is_corner_assumed or len(columns.numbers) < 4:
        return
    has_image_size = []
    for item, rows in islice(images, _IMAGES_TO_TELL):
        x, y, width, height = (whole_number(rows[0].cell(column)) for column in columns.numbers)
        with suppress(DatasetError):
            has_image_size.append((height, width) == read_size(item.image) and (x, y) != (0, 0))
    if has_image_size and all(has_image_size):
        remedy = f"Add columns for each box's corners. If these are boxes, write columns={{'xywh': {columns.names}}}"
        raise columns.table.error("holds points and no boxes, as its widths and heights are the images'", remedy)


def _is_relative(columns: BoxColumns) -> bool:
    """Whether all boxes of the table are fractions of their images."""
    has_box = False
    for row in columns.table.rows:
        with suppress(ValueError):
            for box in columns.boxes(row):
                if max(box) > _LARGEST_FRACTION:
                    return False
                has_box = True
    if has_box and columns.is_corner_assumed:
        names = columns.names
        remedy = f"Write columns={{'cxcywh': {names}}} for the centre, or columns={{'xywh': {names}}} for the corner"
        raise columns.table.error("has boxes in fractions, whose x and y may be the centre or a corner", remedy)
    return has_box
