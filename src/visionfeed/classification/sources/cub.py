"""CUB-200-2011 (Wah et al., 2011)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import folders, stages
from visionfeed.formats.text import finite, read_lines

_MARKS = "images.txt", "image_class_labels.txt"


@dataclass(frozen=True, kw_only=True)
class CUB(ClassificationSource):
    """`CUB_200_2011/`. Splits: train and test.

    Args:
        crop_to_box: Crop each image to its bird.
    """

    crop_to_box: bool = False

    official_counts = {"train": 5994, "test": 5794}

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.NAMED if folders.holding(root, *_MARKS) else LayoutMatch.NONE

    def downloads(self) -> Sequence[folders.Download]:
        url = "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz"
        return [folders.Download(url, "97eceeb196236b17998738112f37df78", "images.txt")]

    def class_names(self) -> Sequence[str]:
        return [name for _, (name,) in sorted(self._table("classes.txt", str).items())]

    def default_splits(self, stage: str) -> Sequence[str]:
        return [] if stage == "val" else [stage]

    def records(self, split: str) -> Iterator[ClassificationRecord | Problem]:
        if split not in self.official_counts:
            raise stages.no_split(self._base, split, self.official_counts)
        names, labels = self._table("classes.txt", str), self._table("image_class_labels.txt", int)
        trains = self._table("train_test_split.txt", ("0", "1").index)
        boxes = self._table("bounding_boxes.txt", finite, finite, finite, finite) if self.crop_to_box else None
        for number, (name,) in self._table("images.txt", str).items():
            image = f"{self._base}/images/{folders.posix(name)}"
            try:
                if trains[number] == [split == "train"]:
                    box = None if boxes is None else _corners(*boxes[number])
                    yield ClassificationRecord(number, image, names[labels[number][0]][0], box)
            except KeyError:
                cause = f"image {number} lacks a split, a known class or a box in the lists"
                yield DatasetError(image, cause, "Restore the text files from the download")

    def _table(self, name: str, *types: Callable[[str], Any]) -> dict[int, list[Any]]:
        """The rest of each line by its id. The files are joined by id, never by position."""
        table = {}
        for line in read_lines(self._base / name):
            number, *values = line.fields(int, *types, expected=f"an id and {len(types)} more, as in the download")
            if number in table:
                raise line.error("the only line with its id")
            table[number] = values
        return table

    @cached_property
    def _base(self) -> Path:
        return folders.locate(self.folder, *_MARKS)


def _corners(x: float, y: float, width: float, height: float) -> tuple[float, ...]:
    return x, y, x + width, y + height
