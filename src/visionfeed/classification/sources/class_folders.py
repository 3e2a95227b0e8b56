"""A folder for each class, and Birds-525 (Piosenka), which is laid out so."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.classes import distinct
from visionfeed.core.source import Fit
from visionfeed.formats import folders


@dataclass(frozen=True, kw_only=True)
class ClassFolders(ClassificationSource):
    """`<class>/x.jpg`, or `train/<class>/x.jpg` beside `val/` and `test/`. A split is a folder.

    Args:
        classes: All class names, in the order wanted. Default: the sorted folder names of all splits.
    """

    classes: list[str] | None = None

    @classmethod
    def fit(cls, root: Path) -> Fit:
        places = (place for split in cls(root)._splits.values() for place in folders.subfolders(split))
        return Fit.FALLBACK if any(any(folders.walk(place)) for place in places) else Fit.NONE

    def class_names(self) -> Sequence[str]:
        if self.classes:
            return self.classes
        splits = [self._split_folder(split) for stage in folders.STAGE_NAMES for split in self.splits(stage)]
        names = [place.name for split in {*splits, *self._splits.values()} for place in folders.subfolders(split)]
        if not names:
            raise folders.not_found(self.folder, "a folder of images for each class")
        return distinct(sorted(" ".join(name.split()) for name in names))

    def default_splits(self, stage: str) -> Sequence[str]:
        return folders.splits_for(stage, self._splits)

    def records(self, split: str) -> Iterator[ClassificationRecord]:
        folder = self._split_folder(split)
        base = os.path.dirname(folder) if split != folders.WHOLE else str(folder)
        for place in folders.subfolders(folder):
            for image in folders.walk(place):
                yield ClassificationRecord(folders.relative_id(image, base), image, place.name)
        for image in folders.files(folder):
            yield ClassificationRecord(folders.relative_id(image, base), image)

    def _split_folder(self, split: str) -> Path:
        alike = folders.splits_for(split, self._splits) if split in ("val", "test") else []
        if folder := self._splits.get(split) or (alike and self._splits[alike[0]]):
            return folder
        if (self.folder / split).is_dir():
            return self.folder / split
        raise folders.no_split(self.folder, split, self._splits)

    @cached_property
    def _splits(self) -> dict[str, Path]:
        """A `train/` that holds images and no folders is a class, such as VOC's."""

        def named(folder: Path) -> list[Path]:
            return [inner for inner in folders.subfolders(folder) if folders.folder_stage(inner.name)]

        found = folders.find(self.folder, lambda folder: any(map(folders.subfolders, named(folder))))
        if not found:
            return {folders.WHOLE: folders.unwrap(self.folder)}
        splits = named(folders.only(found, self.folder, "split folders"))
        return {split.name: split / split.name if _doubled(split) else split for split in splits}


@dataclass(frozen=True, kw_only=True)
class Birds525(ClassFolders):
    """`train/`, `valid/` and `test/`. The classes come from the folders, since `birds.csv` spells one differently."""

    official_counts = {"train": 84635, "valid": 2625, "test": 2625}
    instructions = "Fetch BIRDS 525 SPECIES from Kaggle, and unpack it into this folder"

    @classmethod
    def fit(cls, root: Path) -> Fit:
        return Fit.NAMED if folders.holding(root, "birds.csv", "train") else Fit.NONE


def _doubled(split: Path) -> bool:
    return folders.subfolders(split) == [split / split.name]
