"""The detection sources that have more to them than their format's reader, or that type checkers should know."""

from collections.abc import Sequence
from dataclasses import dataclass

from visionfeed.detection.projection import DetectionFormat
from visionfeed.formats.reader import Download, ImageOptions
from visionfeed.formats.readers import COCO, CVAT, VOC, YOLO, LabelMe
from visionfeed.formats.readers.coco import official as coco
from visionfeed.formats.readers.voc import official as voc
from visionfeed.formats.readers.yolo.reader import YOLOOptions


@dataclass(frozen=True, kw_only=True)
class VOCDetection(ImageOptions, DetectionFormat, reader=VOC):
    """`VOCdevkit/`, with splits such as `2007/trainval`; or any folders of images and XML files of the same names."""

    official_counts = voc.COUNTS
    _archives = list(voc.DOWNLOADS.values())

    def _official_count(self, split: str) -> int | None:
        is_official = not self._shapes and set(self.class_names()) >= set(voc.VOC_CLASSES)  # masks have shorter lists
        return super()._official_count(split) if is_official else None


@dataclass(frozen=True, kw_only=True)
class COCODetection(ImageOptions, DetectionFormat, reader=COCO):
    """A split is a JSON file, its short name (`val2017`, `valid`) or a list of images. Crowd boxes are difficult."""

    official_counts = coco.COUNTS

    def downloads(self) -> Sequence[Download]:
        return coco.downloads(self.train, self.val, self.test)

    def _official_count(self, split: str) -> int | None:
        return super()._official_count(split) if {"person", "toothbrush"} <= set(self.class_names()) else None


@dataclass(frozen=True, kw_only=True)
class YOLODetection(YOLOOptions, DetectionFormat, reader=YOLO):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects."""


@dataclass(frozen=True, kw_only=True)
class LabelMeDetection(ImageOptions, DetectionFormat, reader=LabelMe):
    """LabelMe's JSON files, one for each image, with or without split folders. `labels.txt` may list the classes."""


@dataclass(frozen=True, kw_only=True)
class CVATDetection(ImageOptions, DetectionFormat, reader=CVAT):
    """The XML of "CVAT for images", of a task or a project. Its subsets are the splits."""
