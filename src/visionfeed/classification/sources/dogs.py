"""Stanford Dogs (Khosla et al., 2011)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import folders, stages, voc
from visionfeed.formats.text import read_mat

_SITE = "http://vision.stanford.edu/aditya86/ImageNetDogs"


@dataclass(frozen=True, kw_only=True)
class StanfordDogs(ClassificationSource):
    """`Images/` with `train_list.mat` and `test_list.mat`. Splits: train and test.

    Args:
        crop_to_box: Crop each image to the box around all its dogs. Needs `Annotation/`.
    """

    crop_to_box: bool = False

    official_counts = {"train": 12000, "test": 8580}

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.NAMED if folders.holding(root, "train_list.mat") else LayoutMatch.NONE

    def downloads(self) -> Sequence[folders.Download]:
        return [
            folders.Download(f"{_SITE}/lists.tar", "edbb9f16854ec66506b5f09b583e0656", "train_list.mat"),
            folders.Download(f"{_SITE}/images.tar", "1bb1f2a596ae7057f99d7d75860002ef", "Images"),
            folders.Download(f"{_SITE}/annotation.tar", "4298cc0031f6bc6e74612ac83b5988e2", "Annotation"),
        ]

    def class_names(self) -> Sequence[str]:
        names = {label: _breed(file) for rows in self._rows.values() for file, label in rows}
        return [names[label] for label in sorted(names)]

    def default_splits(self, stage: str) -> Sequence[str]:
        return [stage] if stage in self._rows else []

    def records(self, split: str) -> Iterator[ClassificationRecord | Problem]:
        if split not in self._rows:
            raise stages.no_split(self.folder, split, self._rows)
        images = folders.nearest(self.folder, "Images") or self.folder / "Images"
        boxes = folders.undouble(folders.locate(self.folder, "Annotation") / "Annotation") if self.crop_to_box else None
        for file, _ in self._rows[split]:
            try:
                box = _box(boxes / file.rpartition(".")[0]) if boxes else None
                yield ClassificationRecord(folders.stem(file), f"{images}/{file}", _breed(file), box)
            except DatasetError as error:
                yield error

    @cached_property
    def _rows(self) -> dict[str, list[tuple[str, int]]]:
        base = folders.locate(self.folder, "train_list.mat")
        rows = {}
        for split in self.official_counts:
            if (path := base / f"{split}_list.mat").exists():
                files, labels = (np.atleast_1d(read_mat(path, name)).tolist() for name in ("file_list", "labels"))
                rows[split] = [(str(file), int(label)) for file, label in zip(files, labels, strict=True)]
        return rows


def _breed(file: str) -> str:
    """`n02085620-Chihuahua/x.jpg` shows a Chihuahua."""
    return file.partition("/")[0].partition("-")[2]


def _box(path: Path) -> tuple[float, ...] | None:
    boxes = np.array(voc.read_objects(path).boxes)
    return (*boxes[:, :2].min(axis=0).tolist(), *(boxes[:, 2:].max(axis=0) + 1).tolist()) if len(boxes) else None
