"""YOLO labels, as Ultralytics, Roboflow, Darknet, CVAT and labelImg keep them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.classes import union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats import folders, stages, yolo, yolo_labels

_NO_LABEL_FILE = re.compile("classes|labels|README.*")


@dataclass(frozen=True, kw_only=True)
class YOLODetection(DetectionSource):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects.

    Args:
        classes: The class names, by their number in the label files. Default: those that the dataset lists.
    """

    classes: list[str] | None = None

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        if yolo.config_files(root):
            return LayoutMatch.GENERAL
        return (
            LayoutMatch.FALLBACK
            if any(yolo_labels.label_file(image) for image in folders.walk(root))
            else LayoutMatch.NONE
        )

    def class_names(self) -> Sequence[str]:
        return union([self._names])

    def category_ids(self) -> Mapping[str, int | str]:
        return {name: number for number, name in enumerate(self._names)}

    def default_splits(self, stage: str) -> Sequence[str]:
        return stages.splits_for(stage, self._config.splits or self._folder_splits)

    def records(self, split: str) -> Iterator[DetectionRecord | Problem]:
        images = self._images(split)
        labels = [yolo_labels.label_file(image) for image in images]
        labelled, names, keypoints = any(labels), self._names, self._config.keypoints
        for image, label in zip(images, labels, strict=True):
            name = folders.relative_id(image, self._config.folder)
            try:
                boxes, classes = yolo_labels.read_labels(label, names, keypoints) if label else ([], [])
                yield DetectionRecord(name, image, boxes, classes if labelled else None, relative=True)
            except DatasetError as error:
                yield error
        yield from _orphans(images, labels)

    def _images(self, split: str) -> list[str]:
        if named := self.list_file(split):
            return yolo.listed_images(self._config, str(named))
        if described := self._config.splits:
            places = described[stages.choose(self.folder, split, described)]
            return [image for place in places for image in yolo.listed_images(self._config, place)]
        return self._folder_splits[stages.choose(self.folder, split, self._folder_splits)]

    @cached_property
    def _config(self) -> yolo.Config:
        return yolo.read_config(self.folder)

    @cached_property
    def _folder_splits(self) -> dict[str, list[str]]:
        if not (splits := stages.group_by_split(self._config.folder, folders.walk(self._config.folder))):
            raise folders.not_found(self._config.folder, "images with YOLO label files of the same names")
        return splits

    @property
    def _names(self) -> list[str]:
        if not (names := self.classes or self._config.names):
            remedy = f"Write YOLODetection({str(self.root)!r}, classes=[...]), or add classes.txt"
            cause = "has no data.yaml, obj.names or classes.txt to name its classes"
            raise DatasetError(self.folder, cause, remedy, "layout")
        return names


def _orphans(images: list[str], labels: list[str | None]) -> Iterator[Problem]:
    """Label files whose image is nowhere, though their neighbours' images are in this split."""
    pairs = zip(images, labels, strict=True)
    places = {os.path.dirname(label): os.path.dirname(image) for image, label in pairs if label}
    for label_folder, image_folder in places.items():
        present = folders.by_stem(folders.files(image_folder))
        for name, label in folders.by_stem(folders.files(label_folder, (".txt",))).items():
            if not (name in present or _NO_LABEL_FILE.fullmatch(name) or stages.folder_stage(name)):
                remedy = "Add the image, or remove this file"
                yield DatasetWarning(label, "has no image of the same name", remedy, "missing partner")
