"""A YOLO dataset as a whole: its classes, and each split's images with their labels."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from visionfeed.errors import DatasetError, Problem, examples
from visionfeed.formats import folders, stages
from visionfeed.formats.text import read_lines
from visionfeed.formats.yolo import descriptions, label_files
from visionfeed.formats.yolo.label_files import Label, Row
from visionfeed.formats.yolo.pairing import LabelFiles, LabelFinder, label_file, orphans

_SAMPLE_FILES = 200  # which show what the long rows are
_SAMPLE_IMAGES = 2000


class YOLOSource(Protocol):
    """What the dataset needs to know of the source that reads it."""

    @property
    def folder(self) -> Path: ...

    @property
    def classes(self) -> list[str] | None: ...

    @property
    def labels(self) -> str | None: ...

    @property
    def keypoints(self) -> bool | None: ...

    def splits(self, stage: str) -> list[str]: ...

    def list_file(self, split: str) -> Path | None: ...


class YOLOImage(NamedTuple):
    id: str
    path: str
    labels: list[Label] | None  # None in a split without any label file


class YOLODataset:
    """`fold` says which spellings are one class name."""

    def __init__(self, source: YOLOSource, fold: Callable[[str], str]) -> None:
        self._source = source
        self._fold = fold

    @cached_property
    def names(self) -> descriptions.Names:
        """Given classes are matched to the listed ones by name. Where no name changes its number, they rename them."""
        listed, given = self._config.names, self._source.classes
        if not given:
            return listed or self._ask_for_names()
        if not self._classes_are_moved:
            return dict(enumerate(given))
        known = set(map(self._fold, given))
        if missing := [name for name in listed.values() if self._fold(name) not in known]:
            cause = f"numbers its classes as {examples(listed.values(), 8)}; `classes` lacks {examples(missing)}"
            remedy = "Leave out `classes`. Choose among them with keep_classes=[...], or rename with class_map={...}"
            raise DatasetError(self._config.names_file or self._config.path, cause, remedy, "unknown class")
        return listed

    @property
    def class_names(self) -> list[str]:
        names = list(self.names.values())
        return self._source.classes or names

    def default_splits(self, stage: str) -> list[str]:
        return stages.splits_for(stage, self._own_splits)

    def parts(self, split: str) -> list[str]:
        """The splits that one is read from: a list of paths stands for itself, and any other chooses among our own."""
        named = self._source.list_file(split)
        if named and any(isinstance(it, DatasetError) or os.path.isfile(it) for it in self._listed(split)):
            return [split]
        return self._own_splits

    def images(self, split: str) -> Iterator[YOLOImage | Problem]:
        listed = self._listed(split)
        paths = [item for item in listed if isinstance(item, str)]
        yield from (item for item in listed if isinstance(item, DatasetError))
        found = self._finder.find(paths)
        names, keypoints = self.names, self._has_keypoints(found.values())
        for path in paths:
            try:
                labels = label_files.read_labels(found[path], names, keypoints) if path in found else []
                yield YOLOImage(folders.relative_id(path, self._config.folder), path, labels if found else None)
            except DatasetError as error:
                yield error
        yield from self._finder.unused(paths, found, strict=split not in self._source.splits("test"))
        yield from orphans(found)

    def corrections(self) -> Iterator[str]:
        """What release 0.1.0 read wrongly here."""
        if self._source.classes and self._classes_are_moved:
            yield "`classes` is now matched by name to the classes that the YOLO dataset lists"
        names_file = self._config.names_file
        if names_file and not self._source.classes:
            lines = [line.text for line in read_lines(names_file)]
            if dict(enumerate(lines)) != self.names:
                yield f"the header, comments or ids in {names_file.name} are no longer part of the class names"
        if self._config.places.has_contested_parent_path():
            yield "a YOLO path that starts with .. is now taken literally"
        found: LabelFiles = {}
        for split in (*self._source.splits("train"), *self._source.splits("val")):
            with suppress(DatasetError):  # then that release could not list it either
                found |= self._finder.find([item for item in self._listed(split) if isinstance(item, str)])
        if any(label != label_file(image) for image, label in found.items()):
            yield "YOLO label files that were passed over are now read"
        if not self._config.keypoints and self._has_keypoints(found.values()):
            yield "YOLO rows with keypoints are now read as boxes"

    def _listed(self, split: str) -> list[str | DatasetError]:
        places = self._config.places
        if named := self._source.list_file(split):
            return places.images_in(named)
        if places.splits:
            return list(places.images(stages.choose(self._source.folder, split, places.splits)))
        return list(self._folder_splits[stages.choose(self._source.folder, split, self._folder_splits)])

    def _has_keypoints(self, paths: Iterable[str]) -> bool | None:
        """None if there is no sign of any."""
        if self._source.keypoints is not None:
            return self._source.keypoints
        if self._config.keypoints:
            return True
        rows = list(rows_in(islice(paths, _SAMPLE_FILES)))
        if any(label_files.has_visibility_flags(row.values) for row in rows):
            lengths = {len(row.values) for row in rows if len(row.values) > 4}
            return True if len(lengths) == 1 else None  # among polygons, each row speaks for itself
        if label_files.resemble_keypoints(rows):
            line = next(row.line for row in rows if len(row.values) > 4)
            cause = f"line {line.number}, like the other long rows, may be a box with its keypoints or a polygon"
            raise DatasetError(line.path, cause, "Write keypoints=True for boxes, or keypoints=False for polygons")
        return None

    def _ask_for_names(self) -> descriptions.Names:
        remedy = f"Write {type(self._source).__name__}({str(self._source.folder)!r}, classes=[...]), or add classes.txt"
        cause = "has no data.yaml, obj.names or classes.txt to name its classes"
        raise DatasetError(self._source.folder, cause, remedy, "layout")

    def _highest_class(self) -> int:
        if self._source.classes:
            return len(self._source.classes) - 1
        root = self._source.folder if self._source.folder.is_dir() else self._source.folder.parent
        found = LabelFinder(root, self._source.labels).find(list(folders.walk(root)))
        return max((int(row.number) for row in rows_in(found.values()) if row.number.is_integer()), default=0)

    @property
    def _own_splits(self) -> list[str]:
        return list(self._config.places.splits or self._folder_splits)

    @property
    def _classes_are_moved(self) -> bool:
        """Whether a given class is one that the dataset lists under other numbers."""
        listed = {number: self._fold(name) for number, name in self._config.names.items()}
        given = [self._fold(name) for name in self._source.classes or ()]
        known = set(listed.values())
        if any(name in known and listed.get(number) != name for number, name in enumerate(given)):
            return True
        spellings = list(self._config.names.values())  # `K` and `k` may be two classes
        return self._source.classes != spellings and sorted(self._source.classes or ()) == sorted(spellings)

    @cached_property
    def _config(self) -> descriptions.Config:
        return descriptions.read_config(self._source.folder, self._highest_class)

    @cached_property
    def _finder(self) -> LabelFinder:
        finder = LabelFinder(self._config.folder, self._source.labels)
        finder.require_named_folder()
        return finder

    @cached_property
    def _folder_splits(self) -> dict[str, list[str]]:
        splits = stages.group_by_split(self._config.folder, folders.walk(self._config.folder))
        if not splits:
            raise folders.not_found(self._config.folder, "images with YOLO label files of the same names")
        return splits


def rows_in(paths: Iterable[str]) -> Iterator[Row]:
    for path in paths:
        with suppress(DatasetError):  # reported when its image is listed
            yield from label_files.read_rows(path)


def sample_rows(root: Path) -> Iterator[Row]:
    """Rows of the label files of a root's first images, to recognise a layout by."""
    if root.is_file() and not descriptions.config_files(root):
        return iter(())
    folder = root.parent if root.is_file() else root
    images = list(islice(folders.walk(folder), _SAMPLE_IMAGES))
    return rows_in(islice(LabelFinder(folder, None).find(images).values(), _SAMPLE_FILES))
