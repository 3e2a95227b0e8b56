"""The boxes around shapes that were drawn in LabelMe or CVAT."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.bases.drawn_source import DrawnSource
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources.coco import COCODetection
from visionfeed.detection.sources.voc import VOCDetection
from visionfeed.detection.sources.yolo import YOLODetection
from visionfeed.errors import DatasetWarning, Problem
from visionfeed.formats.drawings import cvat_files, labelme_files
from visionfeed.formats.drawings.drawing import IGNORED, Drawing, Drawings, is_background, objects


@dataclass(frozen=True, kw_only=True)
class DrawnDetection(DrawnSource[DetectionRecord], DetectionSource):
    """Each shape with an area gives the upright box around it. The parts of a group give one box."""

    def class_names(self) -> Sequence[str]:
        return [name for name in self._names if not is_background(name)]

    def _records_of(self, drawing: Drawing) -> Iterator[DetectionRecord | Problem]:
        if drawing.shapes is None:
            yield DetectionRecord(self._id(drawing), drawing.image)
            return
        shapes = [shape for shape in drawing.shapes if shape.name != IGNORED and not is_background(shape.name)]
        found = objects(shapes)
        names = [name for name, _ in found]
        for name in names:
            self._numbers.of(name, drawing.file)  # the catalog would catch an unknown class too, but not name this file
        yield DetectionRecord(self._id(drawing), drawing.image, [box for _, box in found], names, size=drawing.size)
        if without_area := [shape.name for shape in shapes if shape.box is None]:
            cause = f"has a line or point labelled {without_area[0]!r}, which has no area and gives no box"
            yield DatasetWarning(drawing.image, cause, "If it marks an object, draw a box around that", "no area")

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.class_names())


@dataclass(frozen=True, kw_only=True)
class LabelMeDetection(DrawnDetection):
    """LabelMe's JSON files, one for each image, with or without split folders. `labels.txt` may list the classes."""

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return _unless_exported(root) if labelme_files.has_labelme_files(root) else LayoutMatch.NONE

    def _read_drawings(self) -> Drawings:
        return labelme_files.read_drawings(self.folder, self.images)


@dataclass(frozen=True, kw_only=True)
class CVATDetection(DrawnDetection):
    """The XML of "CVAT for images", of a task or a project. Its subsets are the splits."""

    _reads = "CVAT"

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return _unless_exported(root) if cvat_files.annotation_files(root) else LayoutMatch.NONE

    def _read_drawings(self) -> Drawings:
        return cvat_files.read_drawings(self.folder, self.images)


def _unless_exported(root: Path) -> LayoutMatch:
    """A tool's own files often lie beside what they were converted to. That is what the user trains on."""
    exports = VOCDetection, COCODetection, YOLODetection
    is_exported = any(source._match(root) >= LayoutMatch.GENERAL for source in exports)
    return LayoutMatch.NONE if is_exported else LayoutMatch.GENERAL
