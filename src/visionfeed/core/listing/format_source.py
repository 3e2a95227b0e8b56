"""A task's source for a format: the format's reader, followed by the task's projection of its items to records."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from types import new_class
from typing import Any, ClassVar, Literal, cast, get_args, get_origin

from visionfeed.core.listing.remedy_lines import raising_whole_lines, yielding_whole_lines
from visionfeed.core.listing.source import R, Source
from visionfeed.errors import DatasetError, Problem, require
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.classes import ClassNumbers
from visionfeed.formats.files import Files
from visionfeed.formats.list_files import ListFile
from visionfeed.formats.reader import Download, LayoutMatch, Reader
from visionfeed.formats.text import MAX_OBJECTS, over_limit
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.decode import read_orientation

ReaderType = type[Reader[Any]]


class FormatSource(Source[R]):
    """Each task derives its projection from this. A source adds a reader to that, and the reader's options."""

    _serves: ClassVar[Labels]  # the kinds of label that the task can make records of
    _reader_type: ClassVar[ReaderType]
    _archives: ClassVar[Sequence[Download]] = ()  # of a published dataset

    def __init_subclass__(cls, reader: ReaderType | None = None) -> None:
        super().__init_subclass__()
        if reader:
            cls._reader_type, cls._takes_any_file = reader, reader.takes_any_file

    def __post_init__(self) -> None:
        """An argument whose type is a `Literal` must have one of those values."""
        super().__post_init__()
        for field in fields(self):
            literal, *_ = (field.default is None and get_args(field.type)) or [field.type]  # past `| None`
            if get_origin(literal) is Literal:
                value, choices = getattr(self, field.name), get_args(literal)
                require(value in (*choices, field.default), field.name, value, " or ".join(map(repr, choices)))

    @abstractmethod
    def _project(self, item: Annotated) -> Iterable[R | Problem]:
        """The item's record, and whatever is wrong with it. A DatasetError may also be raised."""

    @classmethod
    def _match(cls, files: Files) -> LayoutMatch:
        if not hasattr(cls, "_reader_type"):
            return LayoutMatch.NONE
        source = cls(files.root)._seeing(files)
        with raising_whole_lines(source):
            return source._reader.match()

    def class_names(self) -> Sequence[str]:
        with raising_whole_lines(self):
            return self._reader.classes()

    def default_splits(self, stage: str) -> Sequence[str]:
        with raising_whole_lines(self):
            return stages.splits_for(stage, self._split_lists) or self._reader.default_splits(stage)

    def records(self, split: str) -> Iterator[R | Problem]:
        return yielding_whole_lines(self, self._records(split))

    def downloads(self) -> Sequence[Download]:
        return self._archives

    def _records(self, split: str) -> Iterator[R | Problem]:
        reader = self._reader
        name = self._own_name(split)
        yield from self._projected(self._listed_items(name) if reader.is_list(name) else reader.items(name))
        if not reader.names_file(name):
            yield from self._left_out_splits(split)

    def _own_name(self, split: str) -> str:
        """One of the reader's splits, or a file."""
        reader, lists = self._reader, self._split_lists
        stages_of_lists = map(stages.stage_of, lists)
        if split not in lists and reader.names_file(split):
            return split
        if split in lists or (split.lower() in stages.USUAL_NAMES and stages.stage_of(split) in stages_of_lists):
            return str(lists[stages.choose(self.folder, split, lists)])
        return reader.own_name(split)

    def _projected(self, items: Iterable[Item]) -> Iterator[R | Problem]:
        for item in items:
            if not isinstance(item, Annotated):
                yield item
            elif item.objects and len(item.objects) > MAX_OBJECTS:
                yield over_limit(item.file, f"{MAX_OBJECTS:,} objects for {item.image}")
            else:
                try:
                    yield from self._project(item)
                except DatasetError as error:
                    yield error

    def _listed_items(self, split: str) -> Iterator[Item]:
        reader = self._reader
        items = [item for own in reader.splits() for item in reader.items(own)]
        tested = (item for own in stages.splits_for("test", reader.splits()) for item in reader.items(own))
        lacks_test_labels = self.test_labels_withheld or not any(map(_has_labels, tested))
        avoids_test = lacks_test_labels and split not in self.splits("test")
        return ListFile(self._file_tree, split, items, avoids_test, self._how_to_go_without(split)).items()

    def _how_to_go_without(self, split: str) -> str:
        """The end of a remedy, for a list that the user has not named."""
        stage = stages.stage_of(Path(split).stem)
        if not stage or getattr(self, stage) is not None or Path(split) not in self._split_lists.values():
            return ""
        reader = self._reader
        if stages.WHOLE in reader.default_splits("train"):
            line = reader.source_line(train=stages.WHOLE)
        else:
            unchosen = [name for name in stages.STAGE_NAMES if name not in reader.chosen]
            line = reader.source_line(**{name: list(reader.default_splits(name)) for name in unchosen})
        return f". To go without the lists, write {line}"

    def _left_out_splits(self, split: str) -> Iterator[DatasetError]:
        """Such as `night` beside `train`. Reported with the first training split, unless the user has chosen those."""
        trained = self.splits("train")
        if self.train is not None or [split] != trained[:1]:
            return
        taken = {name for stage in stages.STAGE_NAMES for name in self.splits(stage)}
        left_out = [name for name in self._reader.labelled_splits() if name not in taken and not stages.stage_of(name)]
        for name in left_out:
            where = "outside its split folders" if name == stages.WHOLE else f"in the split {name!r}"
            remedy = f"To train on them too, write train={[*trained, *left_out]}; to go without them, train={trained}"
            yield DatasetError(self.folder, f"has labelled images {where}, which no stage uses", remedy, "layout")

    @cached_property
    def _split_lists(self) -> Mapping[str, Path]:
        """None of them counts for someone who trains on all images."""
        return {} if stages.WHOLE in self._reader.chosen.get("train", ()) else self._reader.split_lists()

    def _doubts(self) -> Iterable[DatasetError]:
        return yielding_whole_lines(self, self._reader.doubts())

    @property
    def _wanted(self) -> Labels:
        return self._serves

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.class_names())

    @cached_property
    def _reader(self) -> Reader[Any]:
        chosen = {stage: self.splits(stage) for stage in stages.STAGE_NAMES if getattr(self, stage) is not None}
        return self._reader_type(self._file_tree, self, self._wanted, chosen)


def _has_labels(item: Item) -> bool:
    return isinstance(item, Annotated) and bool(item.file or item.classes or item.mask or item.views)


def labelled_size(item: Annotated) -> Size | None:
    """The size of the picture that an item's labels were drawn on, as far as its file tells."""
    if item.size and item.size_ignores_exif:
        with suppress(DatasetError):  # reported when the image is needed
            orientation = read_orientation(item.image)
            height, width = item.size
            is_as_stored = (height > width) == (orientation.stored[0] > orientation.stored[1])
            if orientation.changes_size and is_as_stored:
                return width, height
    return item.size


def sources_for(
    projection: type[FormatSource[R]], readers: Iterable[ReaderType], package: str, declared: Sequence[type] = ()
) -> list[type[Source[R]]]:
    """A task's source for each reader that can serve it, named as `DOTADetection` is in `visionfeed.detection`.

    Those that are `declared`, to give them more arguments or a published dataset's facts, are passed over.
    """
    taken = {getattr(source, "_reader_type", None) for source in declared}
    sources = []
    for reader in readers:
        if reader.holds & projection._serves and reader not in taken:
            name = reader.__name__ + package.rpartition(".")[2].title()
            source = new_class(name, (reader.options_type, projection), {"reader": reader})
            source.__doc__, source.__module__ = reader.__doc__, package
            sources.append(cast(type[Source[R]], dataclass(frozen=True, kw_only=True)(source)))
    return sources


def export(sources: Iterable[type], namespace: dict[str, Any]) -> None:
    """Make a task's sources public in its package, where programs, configs and pickles look for them."""
    for source in sources:
        if source.__name__ not in namespace:
            namespace[source.__name__] = source
            namespace["__all__"].append(source.__name__)
