"""What the readers of tables share: from arguments to tables, and from their rows to images."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from visionfeed.errors import DatasetError
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.cached import cached_method
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import folder_of, posix, relative_id
from visionfeed.formats.files.resolving import ListedImages
from visionfeed.formats.reader import Options, Reader
from visionfeed.formats.readers.tables.parts import Part, Parts
from visionfeed.formats.readers.tables.places import Paths, Places
from visionfeed.formats.tables import lists
from visionfeed.formats.tables.extra import ExtraColumn, by_key, extra_column
from visionfeed.formats.tables.groups import image_groups
from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.opening import glance_at_table
from visionfeed.formats.tables.reader import WORKBOOK_SUFFIXES, Row, TableText

FIRST_ROWS = 1000  # if none of their images is found, the others are not even parsed


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """Of the layouts that are tables.

    Args:
        images: The folder that the listed images are in. Default: the root, the table's folder, or one below them.
        columns: From what a column is for, such as `image`, `split` or `group`, to its name or its position from 0.
        extra: Further columns that come along in the batch; or a dict from each key in the batch to its column.
        categorical: Those of `extra` that are text, although they look like numbers.
    """

    images: str | None = None
    columns: dict[str, str | int | list[str] | list[int]] | None = field(default=None, hash=False)
    extra: list[str] | dict[str, str | int] | None = field(default=None, hash=False)
    categorical: list[str] | None = field(default=None, hash=False)


class Tables(Reader[TableOptions]):
    """Each kind of table says which columns hold its labels, and fills those in. `frames` are DataFrames by split."""

    options_type = TableOptions
    takes_any_file = True
    roles: ClassVar[tuple[str, ...]]  # the keys of `columns`, besides image, split and group

    def __init__(
        self,
        files: Files,
        options: TableOptions,
        wanted: Labels,
        chosen: Mapping[str, list[str]],
        frames: Mapping[str, TableText],
    ) -> None:
        super().__init__(files, options, wanted, chosen)
        self.extra = by_key(options.extra)
        self._parts = Parts(files, chosen, frames, options.columns or {}, self.extra, self._is_usable)
        self._places = Places(files, "images", options.images)
        self._glanced: dict[Path, ImageTable | None] = {}  # the usable tables; None for a damaged one

    @abstractmethod
    def fits(self, table: ImageTable) -> bool:
        """Whether a table has the columns for this kind of label."""

    @abstractmethod
    def label_columns(self, part: Part) -> Collection[int | None]: ...

    @abstractmethod
    def labelled(self, part: Part, rows: Iterable[tuple[Row, Annotated]]) -> Iterable[Item]:
        """Fill in the labels of each row's image."""

    def splits(self) -> Collection[str]:
        return [part.name for part in self.used_parts]

    def default_splits(self, stage: str) -> Sequence[str]:
        if stage == "train" and not self._parts.found and not self.chosen.get("val") and not self.chosen.get("test"):
            raise self.not_found("a list such as train.txt, or a table (name one with train=...)")
        return self._parts.usual(stage)

    def splits_of(self, stage: str) -> Sequence[str]:
        return self._parts.chosen(stage) if stage in self.chosen else self.default_splits(stage)

    def own_name(self, split: str) -> str:
        return split

    def is_list(self, split: str) -> bool:
        return False

    def split_lists(self) -> Mapping[str, Path]:
        return {}

    def items(self, split: str) -> Iterator[Item]:
        part = self._parts[split]
        table, images = part.table, self.images_of(part)
        taken = {table.image, *self.label_columns(part)}
        groups = image_groups(table, taken)
        extra = self._extra_by_image(part) if self.extra else {}
        yield from part.errors
        yield from self._parts.left_out(part)
        for row in part.rows:
            image = images.get(row.cell(table.image)) or row.error("a row with an image")
            if isinstance(image, DatasetError):
                yield image

        def annotated_rows() -> Iterator[tuple[Row, Annotated]]:
            for row in part.rows:
                listed = row.cell(table.image)
                if isinstance(image := images.get(listed), str):
                    item = Annotated(id=relative_id(image, self.files.top), image=image, file=table.path)
                    item.group = groups.get(listed)
                    item.extra = extra.get(listed)
                    yield row, item

        items = self.labelled(part, annotated_rows())
        yield from items if part.stage == "train" else _each_once(items)
        table.forget_rows()

    def every_item(self) -> Iterator[Annotated]:
        for part in self.used_parts:
            with suppress(DatasetError):  # reported when a stage needs the split
                yield from (item for item in self.items(part.name) if isinstance(item, Annotated))

    @cached_property
    def used_parts(self) -> list[Part]:
        return list(dict.fromkeys(self._parts[split] for split in self.splits_in_use()))

    @cached_property
    def extra_columns(self) -> dict[str, ExtraColumn]:
        """By their keys in a batch. The cells of all splits decide, so that an index means the same in each."""
        columns = {}
        for key in self.extra:
            parts = self.used_parts
            cells = (row.cell(part.table.extra.get(key)) for part in parts for row in part.rows)
            path = parts[0].table.path if parts else str(self.files.root)
            columns[key] = extra_column(key, cells, key in (self.options.categorical or ()), path)
        return columns

    def fitting_tables(self) -> list[ImageTable]:
        """The starts of the tables that fit, to recognise a bare path by. Their faults show when they are read."""
        with suppress(DatasetError):  # if several fit
            _ = self._parts.found
        return [table for table in self._glanced.values() if table]

    def has_tables(self) -> bool:
        """Any that fit, or that are too damaged to tell."""
        return bool(self.fitting_tables() or self._glanced)

    @cached_method
    def images_of(self, part: Part) -> Paths:
        first_names = (row.cell(part.table.image) for row in part.first_rows(FIRST_ROWS))
        self._places.require_any(part, self._places.find(part, first_names))
        paths = self._places.find(part, _names(part), partial(self._other_listings, part))
        return paths | dict(self._borrowed(part, paths))

    def _extra_by_image(self, part: Part) -> dict[str, dict[str, str]]:
        """By the image's cell. A test table may lack columns, such as one that is to be predicted."""
        table, columns = part.table, self.extra_columns
        lacking = [name for key, name in self.extra.items() if key not in table.extra]
        if lacking and part.stage != "test":
            raise table.error(f"has no column {lacking[0]!r}", "Correct extra=[...]")
        by_image: dict[str, dict[str, str]] = {}
        for row in part.rows:
            values = {key: columns[key].value(row.cell(column)) for key, column in table.extra.items()}
            first = by_image.setdefault(row.cell(table.image), values)
            if first != values and row.cell(table.image):
                key = next(key for key in values if values[key] != first[key])
                cause = f"line {row.number} has another {key!r} than an earlier row of its image"
                raise DatasetError(table.path, cause, "Give an image one value, or leave the column out of extra=[...]")
        return by_image

    def _other_listings(self, part: Part) -> Iterator[ListedImages]:
        with suppress(DatasetError):  # reported when a stage needs the split
            yield from (self._places.listing(other, _names(other)) for other in self.used_parts if other is not part)

    def _borrowed(self, part: Part, paths: Paths) -> Iterator[tuple[str, DatasetError]]:
        """An evaluation split whose own images are absent must not take training images of the same names."""
        if part.stage == "train" or not part.has_own_folders or self._places.is_named_for(part):
            return
        has_folder = lists.has_folder_for(self.files, part.stage)
        bare = {name: path for name, path in paths.items() if "/" not in posix(name) and isinstance(path, str)}
        folders = set(map(folder_of, bare.values())) - {folder_of(part.table.path), str(self.files.root)}
        others = ("train", stages.WHOLE) if has_folder else ("train",)
        foreign = {folder for folder in folders if stages.split_of(self.files.root, folder) in others}
        for trained in [other for other in self.used_parts if other.stage == "train"] if foreign else ():
            taken = set(self.images_of(trained).values())
            for name, path in bare.items():
                if path in taken and folder_of(path) in foreign:
                    cause = f"lists {name!r}, which is missing: {path} belongs to {trained.name}"
                    remedy = "Restore the file, or correct its path"
                    yield name, DatasetError(part.table.path, cause, remedy, "missing file")

    def _is_usable(self, path: Path) -> bool:
        """A workbook that cannot be read may well hold the labels, and reading it will say what is wrong."""
        try:
            rows = glance_at_table(path)
        except DatasetError:
            if path.suffix.lower() in WORKBOOK_SUFFIXES or path.name == "metadata.jsonl":
                self._glanced[path] = None
            return path in self._glanced
        with suppress(DatasetError):
            table = ImageTable(rows, self.options.columns or {}, extra=self.extra)
            if table.sample and self.fits(table) and not lists.is_unrelated(self.files, path):
                self._glanced[path] = table
        return path in self._glanced


def _names(part: Part) -> Iterator[str]:
    return (row.cell(part.table.image) for row in part.rows)


def _each_once(items: Iterable[Item]) -> Iterator[Item]:
    """A repeated row would be scored twice. In training it stays, as people repeat rows to show an image more often."""
    seen = set()
    for item in items:
        key = (item.image, item.mask) if isinstance(item, Annotated) else item
        if key not in seen:
            seen.add(key)
            yield item
