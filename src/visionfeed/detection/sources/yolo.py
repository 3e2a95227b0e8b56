"""YOLO labels, as Ultralytics, Roboflow, Darknet, CVAT and labelImg keep them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visionfeed.core.listing.bases.yolo_source import YOLOImage, YOLOSource
from visionfeed.core.listing.classes import union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import DatasetError
from visionfeed.formats import folders
from visionfeed.formats.text import read_lines
from visionfeed.formats.yolo import descriptions
from visionfeed.formats.yolo.pairing import LabelFiles, label_file


@dataclass(frozen=True, kw_only=True)
class YOLODetection(YOLOSource[DetectionRecord], DetectionSource):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects."""

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        if descriptions.config_files(root):
            return LayoutMatch.GENERAL
        return LayoutMatch.FALLBACK if any(map(label_file, folders.walk(root))) else LayoutMatch.NONE

    def _corrections(self) -> Iterator[str]:
        if self.classes and self._classes_are_moved:
            yield "`classes` is now matched by name to the classes that the YOLO dataset lists"
        names_file = self._config.names_file
        if names_file and not self.classes:
            lines = [line.text for line in read_lines(names_file)]
            if dict(enumerate(lines)) != self._names:
                yield f"the header, comments or ids in {names_file.name} are no longer part of the class names"
        if self._config.places.has_contested_parent_path():
            yield "a YOLO path that starts with .. is now taken literally"
        found: LabelFiles = {}
        for split in (*self.splits("train"), *self.splits("val")):
            with suppress(DatasetError):  # then that release could not list it either
                found |= self._finder.find([item for item in self._listed(split) if isinstance(item, str)])
        if any(label != label_file(image) for image, label in found.items()):
            yield "YOLO label files that were passed over are now read"
        if not self._config.keypoints and self._has_keypoints(found.values()):
            yield "YOLO rows with keypoints are now read as boxes"

    def class_names(self) -> Sequence[str]:
        return union([self._ordered_names])

    def category_ids(self, split: str | None = None) -> Mapping[str, int | str]:
        return {name: number for number, name in self._names.items()}

    def _record(self, image: YOLOImage) -> DetectionRecord:
        if image.labels is None:
            return DetectionRecord(image.id, image.path, relative=True)
        boxes = [label.box for label in image.labels]
        names = [self._names[label.number] for label in image.labels]
        return DetectionRecord(image.id, image.path, boxes, names, relative=True)
