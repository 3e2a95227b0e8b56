"""A folder for each class, as Birds-525 (Piosenka) has too."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.projection import ClassificationFormat
from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Labels
from visionfeed.formats.classes import fold, union
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import PICTURE_SUFFIXES, is_for_derived_images, is_for_masks, relative_id
from visionfeed.formats.reader import LayoutMatch, Options, Reader, source_line
from visionfeed.formats.tables.lists import first_labels

_WANTED = "a folder of images for each class"
_MASK_ENDING = re.compile(r"[_-]mask(_\d+)?\.\w+$", re.IGNORECASE)


class FolderPerClass(Reader[Options]):
    holds = Labels.CLASSES
    multi_label = False

    def match(self) -> LayoutMatch:
        return LayoutMatch.FALLBACK if any(map(self._classes_in, self._splits.values())) else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        if not self.files.has_images(self.files.root):
            raise self.not_found(_WANTED)
        return self._splits.keys()

    def own_name(self, split: str) -> str:
        return split if self.files.is_folder(self.files.root / split) else super().own_name(split)

    @cached_property
    def found_classes(self) -> list[str]:
        used = self.splits_in_use()
        folders = [self._folder(self.own_name(split)) for split in used if not self.is_list(split)]
        if stages.WHOLE not in self._splits or not used or len(folders) < len(used):  # a list chooses among them all
            folders += self._splits.values()
        if stages.WHOLE in self._splits and "train" not in self.chosen:
            self._refuse_variants(self._splits[stages.WHOLE])
        if names := union(map(self._classes_in, folders)):
            return sorted(" ".join(name.split()) for name in names)
        raise self.not_found(_WANTED)

    def items(self, split: str) -> Iterator[Annotated]:
        folder = self._folder(split)
        base = str(folder if split == stages.WHOLE else folder.parent)
        for place in self.files.subfolders(folder):
            classes = None if _is_for_photos(place) else [place.name]
            for image in self._photos(place):
                yield Annotated(id=relative_id(image, base), image=image, classes=classes)
        for image in self.files.in_folder(folder):
            yield Annotated(id=relative_id(image, base), image=image)

    def doubts(self) -> Iterator[DatasetError]:
        if not self.options.classes:
            yield from self._unlikely_classes()
            yield from self._unlikely_scored_splits()

    @cached_property
    def _splits(self) -> dict[str, Path]:
        root = self.files.root
        places = self.files.find(lambda folder: _split_folders(self.files, folder))
        if not places:
            return {stages.WHOLE: self.files.unwrapped(root)}
        if len(places) > 1 and not _has_split_folders(self.files):  # several datasets would have classes in them
            cause = f"has its splits inside the class folders {examples(place.name for place in places)}"
            remedy = "Arrange it as train/<class>/, or list each image's path and label in labels.csv, for ImageList"
            raise DatasetError(root, cause, remedy, "layout")
        splits = _split_folders(self.files, self.only(places, "split folders"))
        return {split.name: _past_wrapper(self.files, split) for split in splits}

    def _folder(self, split: str) -> Path:
        return self._splits.get(split) or _past_wrapper(self.files, self.files.root / split)

    def _classes_in(self, folder: Path) -> list[str]:
        return [place.name for place in _class_folders(self.files, folder)]

    def _photos(self, place: Path) -> list[str]:
        """A class's pictures, without `masks/` beside `images/`, and without `x_mask.png` beside `x.jpg`."""
        pictures, inner = list(self.files.walk(place, PICTURE_SUFFIXES)), self.files.subfolders(place)
        if any(map(_is_for_photos, inner)):
            derived = tuple(os.path.join(folder, "") for folder in inner if is_for_derived_images(folder.name))
            pictures = [picture for picture in pictures if not picture.startswith(derived)]
        without_suffix = {picture.rpartition(".")[0] for picture in pictures}
        return [picture for picture in pictures if _MASK_ENDING.sub("", picture) not in without_suffix]

    def _refuse_variants(self, folder: Path) -> None:
        """PlantVillage has its class folders in each of `color/` and `grayscale/`, and PACS in each domain."""
        places = _class_folders(self.files, folder)
        inner = [set(self._classes_in(place)) for place in places]
        if len(places) < 2 or any(map(self.files.in_folder, places)):
            return
        shared = sorted(name for name in set.intersection(*inner) if not name.isdecimal())
        if len(shared) > 1 and 2 * len(shared) > len(set.union(*inner)):
            names = [place.name for place in places]
            likeliest = max(places, key=lambda place: "train" in place.name.lower())
            line = self.source_line(train=likeliest.relative_to(self.files.root).as_posix())
            cause = f"its folders {examples(names)} each hold {examples(shared)}, so either may be the classes"
            remedy = f"For the inner ones, write {line}; for the outer ones, {self.source_line(train=stages.WHOLE)}"
            raise DatasetError(self.files.root, cause, remedy, "layout")

    def _unlikely_classes(self) -> Iterator[DatasetError]:
        names = self.found_classes
        if_meant = f"To keep these classes, write {self.source_line(classes=_short(names))}"
        named_as_splits = {stages.folder_stage(name): name for name in names if stages.folder_stage(name)}
        if len(names) == 1:
            cause = f"read as class folders, it has only the class {names[0]!r}"
            other_task = "If those are masks, the task is segmentation. " if is_for_masks(names[0]) else ""
            yield DatasetError(self.files.root, cause, other_task + if_meant, "one class")
        elif len(named_as_splits) > 1:
            cause = f"read as class folders, it has the splits {examples(named_as_splits.values())} as classes"
            yield DatasetError(self.files.root, cause, if_meant, "layout")
        elif list(self._splits) == ["train"]:  # a class of trains that has folders of its own looks like that split
            parent = self._splits["train"].parent
            others = [name for name in self._classes_in(parent) if name != "train"]
            if len(others) > 1 and all(self.files.in_folder(parent / name) for name in others):
                cause = f"train/ is read as a split, so {examples(others)} are left out"
                whole = parent.relative_to(self.files.root).as_posix()
                line = self.source_line(train=whole, classes=_short(sorted([*others, "train"])))
                remedy = f"If all of them are classes, write {line}; if not, {self.source_line()}"
                yield DatasetError(parent, cause, remedy, "unused file")

    def _unlikely_scored_splits(self) -> Iterator[DatasetError]:
        trained = union(self._classes_in(self._splits[it]) for it in self.splits_of("train") if it in self._splits)
        for stage in ("val", "test"):
            for folder in filter(None, map(self._splits.get, self.splits_of(stage))):
                names = self._classes_in(folder)
                if trained and names and set(map(fold, trained)).isdisjoint(map(fold, names)):
                    cause = f"has none of the classes that train, and adds {examples(names)}"
                    line = self.source_line(**{stage: []}, classes=_short(sorted(trained)))
                    remedy = f"Name its folders as the training split does; to go without it, write {line}"
                    yield DatasetError(folder, cause, remedy, "unknown class")
                elif stage == "val" and not names:
                    yield from self._validation_tables(folder)

    def _validation_tables(self, folder: Path) -> Iterator[DatasetError]:
        """Tiny ImageNet has class folders for training, and a table for validation."""
        root = self.files.root
        outer = next(place for place in (folder, *folder.parents) if stages.folder_stage(place.name))
        for table in self.files.in_folder(outer, (".txt", ".csv", ".tsv"))[:1]:
            table_line = source_line("ImageList", root, val=os.path.relpath(table, root), columns={"label": 1})
            remedy = f"If it has the labels, write {self.source_line(val=[])} and val_dataset={table_line}"
            yield DatasetError(table, "is not read, and its split has no class folders", remedy, "unused file")


@dataclass(frozen=True, kw_only=True)
class ClassFolders(Options, ClassificationFormat, reader=FolderPerClass):
    """`<class>/x.jpg`, or `train/<class>/x.jpg` beside `val/` and `test/`. A split is a folder or a list file."""


@dataclass(frozen=True, kw_only=True)
class Birds525(ClassFolders):
    """`train/`, `valid/` and `test/`. The classes come from the folders, since `birds.csv` spells one differently."""

    official_counts = {"train": 84635, "valid": 2625, "test": 2625}
    instructions = "Fetch BIRDS 525 SPECIES from Kaggle, and unpack it into this folder"

    @classmethod
    def _match(cls, files: Files) -> LayoutMatch:
        return LayoutMatch.NAMED if files.holding("birds.csv", "train") else LayoutMatch.NONE


def is_rearranged(files: Files) -> bool:
    """Split folders or labelled lists beside a published dataset are the user's own splits, and come first."""
    return _has_split_folders(files) or bool(first_labels(files))


def _has_split_folders(files: Files) -> bool:
    """Whether there are class folders in folders such as `train/`."""
    splits = files.gather(lambda folder: _split_folders(files, folder))
    return any(_class_folders(files, _past_wrapper(files, split)) for split in splits)


def _split_folders(files: Files, folder: Path) -> list[Path]:
    """A `train/` that holds no folders is a class, such as VOC's, unless all its neighbours are named as splits too."""
    inner = files.subfolders(folder)
    named = [place for place in inner if stages.folder_stage(place.name)]
    if any(map(files.subfolders, named)):
        return named
    return [] if len(named) < 2 or any(files.has_images(place) for place in inner if place not in named) else named


def _past_wrapper(files: Files, split: Path) -> Path:
    inner = files.subfolders(split)
    return inner[0] if len(inner) == 1 and _is_for_photos(inner[0]) else files.undoubled(split)


def _class_folders(files: Files, split: Path) -> list[Path]:
    return [place for place in files.subfolders(split) if not _is_for_photos(place) and files.has_images(place)]


def _is_for_photos(place: Path) -> bool:
    return place.name.lower() in ("images", "imgs", "jpegimages")


def _short(names: list[str]) -> Sequence[object]:
    """For a remedy."""
    return names if len(names) <= 12 else [...]
