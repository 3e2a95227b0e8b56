"""YOLO labels, as Ultralytics, Roboflow, Darknet, CVAT and labelImg keep them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.classes import distinct
from visionfeed.core.source import Fit
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats import folders, yolo


@dataclass(frozen=True, kw_only=True)
class YOLODetection(DetectionSource):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects.

    Args:
        classes: The class names, by their number in the label files. Default: those that the dataset lists.
    """

    classes: list[str] | None = None

    @classmethod
    def fit(cls, root: Path) -> Fit:
        if yolo.config_files(root):
            return Fit.GENERAL
        return Fit.FALLBACK if any(yolo.label_file(image) for image in folders.walk(root)) else Fit.NONE

    def class_names(self) -> Sequence[str]:
        return distinct(self._names)

    def category_ids(self) -> Mapping[str, int | str]:
        return {name: number for number, name in enumerate(self._names)}

    def default_splits(self, stage: str) -> Sequence[str]:
        return folders.splits_for(stage, self._config.splits or self._folder_splits)

    def records(self, split: str) -> Iterator[DetectionRecord | Problem]:
        images = self._images(split)
        labels = [yolo.label_file(image) for image in images]
        labelled = any(labels)
        for image, label in zip(images, labels, strict=True):
            name = folders.relative_id(image, self._config.folder)
            try:
                boxes, names = yolo.read_labels(label, self._names, self._config.keypoints) if label else ([], [])
                yield DetectionRecord(name, image, boxes, names if labelled else None, relative=True)
            except DatasetError as error:
                yield error
        yield from _orphans(images, labels)

    def _images(self, split: str) -> list[str]:
        places = self._config.splits.get(split) or self._config.splits.get(folders.stage_of(split) or "")
        if named := self.list_file(split):
            places = [str(named)]
        if places:
            return [image for place in places for image in yolo.listed_images(self._config, place)]
        known = self._folder_splits if not self._config.splits else {}
        if (name := folders.stage_of(split) or split) not in known:
            raise folders.no_split(self.folder, split, self._config.splits or known)
        return known[name]

    @cached_property
    def _config(self) -> yolo.Config:
        return yolo.read_config(self.folder)

    @cached_property
    def _folder_splits(self) -> dict[str, list[str]]:
        return folders.group_by_split(self._config.folder, folders.walk(self._config.folder))

    @property
    def _names(self) -> list[str]:
        if not (names := self.classes or self._config.names):
            remedy = f"Write YOLODetection({str(self.root)!r}, classes=[...]), or add classes.txt"
            raise DatasetError(
                self.folder, "has no data.yaml, obj.names or classes.txt to name its classes", remedy, "layout"
            )
        return names


def _orphans(images: list[str], labels: list[str | None]) -> Iterator[Problem]:
    """Label files whose image is nowhere, though their neighbours' images are in this split."""
    places = {
        os.path.dirname(label): os.path.dirname(image) for image, label in zip(images, labels, strict=True) if label
    }
    for label_folder, image_folder in places.items():
        present = folders.by_stem(folders.files(image_folder))
        for label in folders.files(label_folder, (".txt",)):
            name = folders.stem(label)
            if (
                name not in present
                and name not in ("classes", "labels")
                and not folders.stage_of(name)
                and not name.startswith("README")
            ):
                yield DatasetWarning(
                    label, "has no image of the same name", "Add the image, or remove this file", "missing partner"
                )
