"""The Oxford-IIIT Pet dataset (Parkhi et al., 2012)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError
from visionfeed.formats import folders, stages
from visionfeed.formats.text import read_lines

_SITE = "https://www.robots.ox.ac.uk/~vgg/data/pets/data"


@dataclass(frozen=True, kw_only=True)
class OxfordPets(ClassificationSource):
    """`images/` and `annotations/`. Splits: trainval, test, or a list of the same form."""

    official_counts = {"trainval": 3680, "test": 3669}

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.NAMED if _list_folders(root) else LayoutMatch.NONE

    def downloads(self) -> Sequence[folders.Download]:
        return [
            folders.Download(
                f"{_SITE}/annotations.tar.gz", "95a8c909bbe2e81eed6a22bccdf3f68f", "annotations/trainval.txt"
            ),
            folders.Download(f"{_SITE}/images.tar.gz", "5c4f3ee8e5d25df40f4fd59a7f44e54c", "images"),
        ]

    def class_names(self) -> Sequence[str]:
        splits = {*self._lists, *(split for stage in stages.STAGE_NAMES for split in self.splits(stage))}
        pairs = sorted({(label, _breed(name)) for split in splits for name, label in self._rows(split)})
        if not len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())):
            raise DatasetError(self.folder, "its lists give one breed two numbers, or the reverse", "Restore the lists")
        return [breed for _, breed in pairs]

    def default_splits(self, stage: str) -> Sequence[str]:
        return stages.splits_for(stage, self._lists)

    def records(self, split: str) -> Iterator[ClassificationRecord]:
        images = folders.nearest(self.folder, "images") or self.folder / "images"
        for name, _ in self._rows(split):
            yield ClassificationRecord(name, f"{images}/{name}.jpg", _breed(name))

    def _rows(self, split: str) -> list[tuple[str, int]]:
        if not (path := self.list_file(split) or self._lists.get(split)):
            raise stages.no_split(self.folder, split, self._lists)
        lines = (line for line in read_lines(path) if not line.text.startswith("#"))
        rows = (line.fields(str, int, int, int, expected="a name, a class, a species and a breed") for line in lines)
        return [(name, label) for name, label, _, _ in rows]

    @cached_property
    def _lists(self) -> dict[str, Path]:
        folder = folders.only(_list_folders(self.folder), self.folder, "annotations/trainval.txt")
        return {split: path for split in self.official_counts if (path := folder / f"{split}.txt").exists()}


def _list_folders(root: Path) -> list[Path]:
    return folders.find(root, lambda folder: folder.name == "annotations" and (folder / "trainval.txt").exists())


def _breed(name: str) -> str:
    return name.rpartition("_")[0]
