"""What a format's reader has to tell: whether a tree is in its format, and the tree's splits, classes and items."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from visionfeed.errors import DatasetError, StrPath, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.classes import distinct, fold
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import posix, stem
from visionfeed.formats.keypoints import Keypoints, Pairs
from visionfeed.formats.unsupported import explained


class LayoutMatch(IntEnum):
    """How well a bare path matches a layout. The best match wins, and a tie is an error."""

    NONE = 0
    UNUSABLE = 1  # a format without the labels that the task needs, which reading it will say
    FALLBACK = 2  # nearly any folder of images
    UNCONVERTED = 3  # a format that few programs read, so that it often lies beside what it was converted to
    TABLE = 4  # a table of boxes
    WORKING_FILES = 5  # a labelling tool's own files, or YOLO's polygons
    CONVERTED = 6  # masks that may have been made from those
    GENERAL = 7  # a format
    NAMED = 8  # one dataset


class Download(NamedTuple):
    """A file of a dataset that can be fetched without an account."""

    url: str
    md5: str
    provides: str  # a path that it brings. If that is under the root, through any wrapper folders, it is not fetched.


@dataclass(frozen=True, kw_only=True)
class Options:
    """A format's arguments, which become those of its sources.

    Args:
        classes: All class names, in the order wanted. Default: those that the dataset lists, or else those of its
            labels, sorted.
    """

    classes: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class ImageOptions(Options):
    """Of a format that leaves open where the images are.

    Args:
        images: The folder of the images, or of a folder for each split. Default: the one that has them.
    """

    images: str | None = None


OptionsT = TypeVar("OptionsT")


class Reader(ABC, Generic[OptionsT]):
    """Reads one format for every task. It decodes no pixels, and touches the dataset only through `files`.

    Args:
        files: The dataset.
        options: The user's arguments: the source that this reader serves.
        wanted: The kinds of label that will be used. A reader may save itself the work for the others.
        chosen: The splits that the user has named, by stage.
    """

    holds: ClassVar[Labels]  # which decides the tasks that it serves
    options_type: ClassVar[type[Options]] = Options
    layered: ClassVar[bool] = False  # whether a shape covers the earlier ones, so that one called background erases
    fills_boxes: ClassVar[bool] = True  # whether the shape of an object with `corners` is only that box, and no mask
    takes_any_file: ClassVar[bool] = False  # whether any file of its format can be named as a split, with `images`

    def __init__(self, files: Files, options: OptionsT, wanted: Labels, chosen: Mapping[str, list[str]]) -> None:
        self.files = files
        self.options = options
        self.wanted = wanted
        self.chosen = chosen

    @abstractmethod
    def match(self) -> LayoutMatch:
        """By the content of a few files. Every reader is asked, so this must be quick and raise nothing."""

    @abstractmethod
    def splits(self) -> Collection[str]:
        """The dataset's own splits. One without any has `stages.WHOLE`."""

    @abstractmethod
    def items(self, split: str) -> Iterable[Item]:
        """Yield a problem with one image; raise one with the whole split."""

    def classes(self) -> Sequence[str]:
        """Those of all splits."""
        return getattr(self.options, "classes", None) or self.listed_classes() or self.found_classes

    def listed_classes(self) -> Sequence[str]:
        """Those that the dataset lists, if it does. `files.nearest` finds such a file past any wrapper folders."""
        return ()

    @cached_property
    def found_classes(self) -> list[str]:
        """Those that the wanted labels have, sorted."""
        names = {name for item in self.every_item() for name in item.names(self.wanted)}
        return sorted(distinct(sorted(names)), key=fold)

    def keypoint_names(self) -> Sequence[str]:
        """Those of all objects, in the order in which they first appear."""
        objects = (instance for item in self.every_item() for instance in item.objects or ())
        named = (it.keypoints for it in objects if isinstance(it.keypoints, Keypoints))
        return list(dict.fromkeys(name for points in named for name in points.names))

    def flip_pairs(self) -> Pairs | None:
        """The keypoints that change places in a mirror, if the dataset says."""
        return None

    @cached_property
    def multi_label(self) -> bool:
        """Whether some image as a whole has several classes. Then one without any is a negative."""
        return any(len(distinct(item.classes or ())) > 1 for item in self.every_item())

    def every_item(self) -> Iterable[Annotated]:
        """Without the problems, which are reported when their split is listed."""
        return (item for split in self.splits() for item in self.items(split) if isinstance(item, Annotated))

    def class_ids(self, split: str | None) -> Mapping[str, int | str] | None:
        """The id that the files give each class, if they do: those of this split, or of any."""
        return None

    def default_splits(self, stage: str) -> Sequence[str]:
        return stages.splits_for(stage, self.splits())

    def splits_of(self, stage: str) -> Sequence[str]:
        return self.chosen[stage] if stage in self.chosen else self.default_splits(stage)

    def splits_in_use(self) -> list[str]:
        return [split for stage in stages.STAGE_NAMES for split in self.splits_of(stage)]

    def own_name(self, split: str) -> str:
        """What `items` is to get for a split's name: `val` finds `valid`."""
        return stages.choose(self.files.root, split, self.splits())

    def split_lists(self) -> Mapping[str, Path]:
        """The nearest lists such as test.txt, by their names, for the stages that have no split of their own."""
        nearest = self.files.find(self._usual_lists)[:1]  # of several folds, the first: their lists must not be mixed
        lists = {stem(path): Path(path) for folder in nearest for path in self._usual_lists(folder)}
        own = set(map(stages.stage_of, self.splits())) - {None} if lists else set()
        lists = {name: path for name, path in lists.items() if stages.stage_of(name) not in own}
        if not lists:
            return {}
        if own:  # the list may then be for images that are elsewhere, or that a description gives to another stage
            items = (item for split in self.default_splits("train") for item in self.items(split))
            trained = {stem(item.image) for item in items if isinstance(item, Annotated)}
            lists = {name: path for name, path in lists.items() if trained & self._first_names(path)}
        images = set(map(stem, self.files.walk(self.files.root)))  # `test.txt` may label `test.jpg`
        return {name: path for name, path in lists.items() if name not in images}

    def _usual_lists(self, folder: Path) -> list[str]:
        """Scripts that divide a dataset leave an empty list for a split that gets nothing."""
        paths = self.files.in_folder(folder, (".txt", ".csv", ".tsv"))
        named = (path for path in paths if stages.is_usual_list(os.path.basename(path)))
        return [path for path in named if not self.files.is_blank(path)]

    def _first_names(self, path: Path) -> set[str]:
        """Of a text list. A table's first column is as often a row's number."""
        lines = self.files.peek(path, 4096).splitlines() if path.suffix.lower() == ".txt" else []
        return {stem(posix(name)) for line in lines for name in (line.strip(), *line.split()[:1])}

    def reads(self, file: Path) -> bool:
        """Whether a file that is named as a split goes to `items`. Any other chooses among the images of all splits."""
        return False

    def names_file(self, split: str) -> bool:
        """Whether a split is a file, or a part of one as in `splits.csv:val`."""
        return self.files.file_and_part(split)[0] is not None

    def is_list(self, split: str) -> bool:
        """Whether a split is a list that chooses among the images of all splits."""
        file = self.files.named(split)
        return self.names_file(split) and not (file and self.reads(file)) and split not in self.splits()

    def labelled_splits(self) -> Iterable[str]:
        """Those of which it is an error if no stage takes them by default."""
        return ()

    def doubts(self) -> Iterable[DatasetError]:
        """Signs that a bare path was wrongly taken for this format. Naming the source overrules them."""
        return ()

    def source_line(self, **arguments: object) -> str:
        """The Python that makes this reader's source with further arguments, for a remedy."""
        return line_with(self.options, **arguments)

    def only(self, found: Sequence[Path], what: str) -> Path:
        """The one place that has something."""
        if not found:
            raise self.not_found(what)
        if len(found) > 1:
            cause = f"has {what} in several places: {examples(found)}"
            raise DatasetError(self.files.root, cause, "Give one of them", "layout")
        return found[0]

    def not_found(self, what: str) -> DatasetError:
        root = self.files.root
        cause = f"expected {what} here or in a folder below, and saw {self.files.describe(root)}"
        return explained(DatasetError(root, cause, "Give the folder that the dataset was unpacked into", "layout"))


def source_line(name: str, root: StrPath, **arguments: object) -> str:
    """The Python that makes a source, for a remedy."""
    written = [repr(str(root)), *(f"{key}={value!r}".replace("Ellipsis", "...") for key, value in arguments.items())]
    return f"{name}({', '.join(written)})"


def line_with(source: Any, **changes: object) -> str:
    """The Python that makes this source with the arguments that it was given, and these."""
    given = {field.name: _literal(getattr(source, field.name)) for field in fields(source) if field.init}
    usual = {field.name: _literal(field.default) for field in fields(source)}
    arguments = {name: value for name, value in given.items() if name != "root" and value != usual[name]}
    if hasattr(source, "_as_python"):  # it is not made of a path
        return str(source._as_python(**(arguments | changes)))
    return source_line(type(source).__name__, source.root, **(arguments | changes))


def _literal(value: object) -> object:
    """What cannot be spelt out, such as a DataFrame, becomes `...`."""
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return type(value)(map(_literal, value))
    if isinstance(value, Path):
        return str(value)
    return value if value is None or isinstance(value, str | int | float | dict) else ...
