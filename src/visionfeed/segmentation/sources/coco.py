"""Masks drawn from COCO JSON (Lin et al., 2014)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from visionfeed.core.listing.classes import ClassNumbers, union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import coco, coco_files, folders, stages
from visionfeed.formats.voc import VOC_CLASSES
from visionfeed.segmentation.record import Outlines, SegmentationRecord, SegmentationSource

_COCO_NAMES = {"aeroplane": "airplane", "diningtable": "dining table", "motorbike": "motorcycle"}
_COCO_NAMES |= {"pottedplant": "potted plant", "sofa": "couch", "tvmonitor": "tv"}
_VOC_LABELS = {alias: n for n, name in enumerate(VOC_CLASSES, 1) for alias in (name, _COCO_NAMES.get(name, name))}
_LEAST_AREA = 1000


@dataclass(frozen=True, kw_only=True)
class COCOSegmentation(SegmentationSource):
    """Background and the file's own categories. Where objects overlap, the label is 255.

    Args:
        voc_classes: Use VOC's 21 classes, and train only on images where their objects cover over 1000 pixels.
    """

    voc_classes: bool = False

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.GENERAL if coco_files.annotation_files(root) else LayoutMatch.NONE

    def downloads(self) -> Sequence[folders.Download]:
        return coco_files.DOWNLOADS

    def class_names(self) -> Sequence[str]:
        if self.voc_classes:
            return ["background", *VOC_CLASSES]
        files = [self._read(split) for stage in stages.STAGE_NAMES for split in self.splits(stage)]
        return union([["background"], *(file.categories.values() for file in files)])

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._files.default_splits(stage)

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        numbers = ClassNumbers(self.class_names())
        label = _voc_label if self.voc_classes else partial(numbers.of, path=self.folder)
        filtered = self.voc_classes and split in self.splits("train")
        for entry in self._read(split).entries:
            if isinstance(entry, Problem):
                yield entry
            elif entry.objects is None:
                yield SegmentationRecord(entry.id, entry.image)
            elif any(item.shape is None for item in entry.objects):
                yield DatasetError(entry.image, "has an object with a box and no outline", "Export polygons or masks")
            else:
                kept = [pair for pair in zip(map(label, entry.names), entry.objects, strict=True) if pair[0]]
                if not filtered or sum(item.area for _, item in kept) > _LEAST_AREA:
                    shapes = [(number, item.shape or []) for number, item in kept]
                    yield SegmentationRecord(entry.id, entry.image, Outlines(entry.size, shapes))

    def _read(self, split: str) -> coco.COCOFile:
        return self._files.read(split, self.list_file(split))

    @cached_property
    def _files(self) -> coco_files.COCOFiles:
        return coco_files.COCOFiles(self.folder, shapes=True)


def _voc_label(name: str) -> int:
    return _VOC_LABELS.get(name, 0)
