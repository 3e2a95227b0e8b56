"""CUB-200-2011 (Wah et al., 2011), and NABirds (Van Horn et al., 2015), which has the same lists."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from visionfeed.classification.projection import CroppedFormat
from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.files.names import posix
from visionfeed.formats.published import Published
from visionfeed.formats.reader import Download
from visionfeed.formats.shapes import as_corners
from visionfeed.formats.text import finite

_URL = "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz"


class CUBLists(Published):
    """Text files that give each image's path, class, split and box by its id."""

    holds = Labels.CLASSES
    marks = "images.txt", "image_class_labels.txt"
    id_type: ClassVar[type[int] | type[str]] = int

    def is_download(self) -> bool:
        lines = (line for place in self.places[:1] for line in self.files.peek(place / "images.txt", 4096).splitlines())
        ids = [line.split()[0] for line in lines if line.strip()][:20]
        return bool(ids) and any(map(str.isdecimal, ids)) == (self.id_type is int)

    def splits(self) -> Collection[str]:
        return "train", "test"

    def classes(self) -> Sequence[str]:
        return list(self._names.values())

    def items(self, split: str) -> Iterator[Item]:
        trains = self.rows_by_id("train_test_split.txt", self.id_type, ("0", "1").index)
        boxes = self.rows_by_id("bounding_boxes.txt", self.id_type, *[finite] * 4) if self.options.crop_to_box else None
        for image_id, (name,) in self.rows_by_id("images.txt", self.id_type, str).items():
            image = f"{self.base}/images/{posix(name)}"
            try:
                (is_training,) = trains[image_id]
                if is_training == (split == "train"):
                    crop = None if boxes is None else as_corners("xywh", boxes[image_id])
                    yield Annotated(id=image_id, image=image, classes=[self._names[self._labels[image_id]]], crop=crop)
            except KeyError:
                cause = f"image {image_id} lacks a split, a known class or a box in the lists"
                yield DatasetError(image, cause, "Restore the text files from the download")

    @cached_property
    def _names(self) -> dict[int, str]:
        """By class number, in that order."""
        return {number: name for number, (name,) in sorted(self.rows_by_id("classes.txt", int, str).items())}

    @cached_property
    def _labels(self) -> dict[int | str, int]:
        return {key: number for key, (number,) in self.rows_by_id("image_class_labels.txt", self.id_type, int).items()}


class NABirdsLists(CUBLists):
    id_type = str

    def classes(self) -> Sequence[str]:
        """classes.txt also names the families and orders above them."""
        used = set(self._labels.values())
        return [name for number, name in self._names.items() if number in used]


@dataclass(frozen=True, kw_only=True)
class CUB(CroppedFormat, reader=CUBLists):
    """`CUB_200_2011/`. Splits: train and test."""

    official_counts = {"train": 5994, "test": 5794}
    _archives = [Download(_URL, "97eceeb196236b17998738112f37df78", "images.txt")]


@dataclass(frozen=True, kw_only=True)
class NABirds(CroppedFormat, reader=NABirdsLists):
    """`nabirds/`, as the 555 classes that have images. Splits: train and test."""

    official_counts = {"train": 23929, "test": 24633}
    instructions = "Fetch it from https://dl.allaboutbirds.org/nabirds, and unpack it into this folder"
