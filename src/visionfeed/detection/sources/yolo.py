"""YOLO labels, as Ultralytics, Roboflow, Darknet, CVAT and labelImg keep them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.bases.list_splits import split_records
from visionfeed.core.listing.classes import fold, union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import Problem
from visionfeed.formats import folders
from visionfeed.formats.yolo import descriptions
from visionfeed.formats.yolo.dataset import YOLODataset, YOLOImage
from visionfeed.formats.yolo.pairing import label_file


@dataclass(frozen=True, kw_only=True)
class YOLODetection(DetectionSource):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects.

    Args:
        classes: The dataset's class names in the order wanted; or new names, by their number in the label files.
            Default: those that the dataset lists.
        labels: The name of the label folders, if it is not a usual one.
        keypoints: Whether long rows are boxes with keypoints, or else polygons. Default: as the files show.
    """

    classes: list[str] | None = None
    labels: str | None = None
    keypoints: bool | None = None

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        if descriptions.config_files(root):
            return LayoutMatch.GENERAL
        return LayoutMatch.FALLBACK if any(map(label_file, folders.walk(root))) else LayoutMatch.NONE

    def _corrections(self) -> Iterable[str]:
        return self._dataset.corrections()

    def class_names(self) -> Sequence[str]:
        return union([self._dataset.class_names])

    def category_ids(self, split: str | None = None) -> Mapping[str, int | str]:
        return {name: number for number, name in self._dataset.names.items()}

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._dataset.default_splits(stage)

    def records(self, split: str) -> Iterator[DetectionRecord | Problem]:
        return split_records(self, split, self._dataset.parts(split), self._split_records)

    def _split_records(self, split: str) -> Iterator[DetectionRecord | Problem]:
        for item in self._dataset.images(split):
            yield item if isinstance(item, Problem) else self._record(item)

    def _record(self, image: YOLOImage) -> DetectionRecord:
        if image.labels is None:
            return DetectionRecord(image.id, image.path, relative=True)
        boxes = [label.box for label in image.labels]
        names = [self._dataset.names[label.number] for label in image.labels]
        return DetectionRecord(image.id, image.path, boxes, names, relative=True)

    @cached_property
    def _dataset(self) -> YOLODataset:
        return YOLODataset(self, fold)
