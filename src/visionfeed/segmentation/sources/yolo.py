"""Masks from the polygons of YOLO's label files."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from visionfeed.core.listing.bases.yolo_source import YOLOImage, YOLOSource
from visionfeed.core.listing.classes import ClassNumbers, union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError
from visionfeed.formats import folders
from visionfeed.formats.shapes import Polygons
from visionfeed.formats.yolo import descriptions
from visionfeed.formats.yolo.label_files import SAMPLE_FILES, Row, rows_in
from visionfeed.formats.yolo.pairing import LabelFinder
from visionfeed.segmentation.record import Outlines, SegmentationRecord, SegmentationSource
from visionfeed.segmentation.sources.exported import unless_exported
from visionfeed.segmentation.sources.mask_folders import MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList

_SAMPLE_IMAGES = 2000


@dataclass(frozen=True, kw_only=True)
class YOLOSegmentation(YOLOSource[SegmentationRecord], SegmentationSource):
    """Background and the classes of `data.yaml` or `classes.txt`. Where polygons overlap, the smaller one is on top."""

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        lengths = {len(row.values) for row in _sample_rows(root)}
        if any(length >= 6 and length % 2 == 0 for length in lengths):
            return unless_exported(root)
        if 4 not in lengths or not descriptions.config_files(root) or MaskFolders._match(root) or MaskList._match(root):
            return LayoutMatch.NONE
        return LayoutMatch.FALLBACK  # so that reading it says that boxes are no masks

    def class_names(self) -> Sequence[str]:
        return union([["background"], self._ordered_names])

    def _record(self, image: YOLOImage) -> SegmentationRecord:
        if image.labels is None:
            return SegmentationRecord(image.id, image.path)
        shapes = []
        for number, _, polygon in image.labels:
            if polygon is None:
                remedy = "Export polygons, or load the boxes with a DetectionDataModule"
                raise DatasetError(image.path, "has an object with a box and no outline", remedy)
            label = self._numbers.of(self._names[number], image.path)
            shapes.append((label, Polygons([array("d", polygon)], relative=True)))
        return SegmentationRecord(image.id, image.path, Outlines(None, shapes, "smaller"))

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.class_names())


def _sample_rows(root: Path) -> Iterator[Row]:
    """Of the label files of a root's first images."""
    if root.is_file() and not descriptions.config_files(root):
        return iter(())
    folder = root.parent if root.is_file() else root
    images = list(islice(folders.walk(folder), _SAMPLE_IMAGES))
    found = LabelFinder(folder, None).find(images)
    return rows_in(islice(found.values(), SAMPLE_FILES))
