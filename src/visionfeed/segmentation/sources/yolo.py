"""Masks from the polygons of YOLO's label files."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.bases.list_splits import split_records
from visionfeed.core.listing.classes import ClassNumbers, fold, union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.shapes import Polygons
from visionfeed.formats.yolo import descriptions
from visionfeed.formats.yolo.dataset import YOLODataset, YOLOImage, sample_rows
from visionfeed.segmentation.record import Outlines, SegmentationRecord, SegmentationSource
from visionfeed.segmentation.sources.exported import unless_exported
from visionfeed.segmentation.sources.mask_folders import MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList


@dataclass(frozen=True, kw_only=True)
class YOLOSegmentation(SegmentationSource):
    """Background and the classes of `data.yaml` or `classes.txt`. Where polygons overlap, the smaller one is on top.

    Args:
        classes: The dataset's class names in the order wanted; or new names, by their number in the label files.
            Default: those that the dataset lists.
        labels: The name of the label folders, if it is not a usual one.
        keypoints: False says that long rows are polygons, where they could also be boxes with keypoints.
    """

    classes: list[str] | None = None
    labels: str | None = None
    keypoints: bool | None = None

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        lengths = {len(row.values) for row in sample_rows(root)}
        if any(length >= 6 and length % 2 == 0 for length in lengths):
            return unless_exported(root)
        if 4 not in lengths or not descriptions.config_files(root) or MaskFolders._match(root) or MaskList._match(root):
            return LayoutMatch.NONE
        return LayoutMatch.FALLBACK  # so that reading it says that boxes are no masks

    def class_names(self) -> Sequence[str]:
        return union([["background"], self._dataset.class_names])

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._dataset.default_splits(stage)

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        return split_records(self, split, self._dataset.parts(split), self._split_records)

    def _split_records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        for item in self._dataset.images(split):
            yield item if isinstance(item, Problem) else self._record(item)

    def _record(self, image: YOLOImage) -> SegmentationRecord | Problem:
        if image.labels is None:
            return SegmentationRecord(image.id, image.path)
        shapes = []
        for number, _, polygon in image.labels:
            if polygon is None:
                remedy = "Export polygons, or load the boxes with a DetectionDataModule"
                return DatasetError(image.path, "has an object with a box and no outline", remedy)
            label = self._numbers.of(self._dataset.names[number], image.path)
            shapes.append((label, Polygons([array("d", polygon)], relative=True)))
        return SegmentationRecord(image.id, image.path, Outlines(None, shapes, "smaller"))

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.class_names())

    @cached_property
    def _dataset(self) -> YOLODataset:
        return YOLODataset(self, fold)
