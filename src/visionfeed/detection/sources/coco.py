"""COCO (Lin et al., 2014), and COCO JSON as CVAT, Roboflow and Label Studio save it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.classes import union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import Problem
from visionfeed.formats import coco, coco_files
from visionfeed.formats.folders import Download
from visionfeed.formats.stages import STAGE_NAMES


@dataclass(frozen=True, kw_only=True)
class COCODetection(DetectionSource):
    """A split is a JSON file, or its short name, such as `val2017` or `valid`. Crowd boxes count as difficult.

    Args:
        classes: All class names, in the order wanted. Default: the files' own categories.
    """

    classes: list[str] | None = None

    official_counts = {"train2017": 118287, "val2017": 5000}

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.GENERAL if coco_files.annotation_files(root) else LayoutMatch.NONE

    def downloads(self) -> Sequence[Download]:
        return coco_files.DOWNLOADS

    def class_names(self) -> Sequence[str]:
        return self.classes or union(file.categories.values() for file in self._used_files())

    def category_ids(self) -> Mapping[str, int | str]:
        return {name: own for file in self._used_files() for own, name in file.categories.items()}

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._files.default_splits(stage)

    def records(self, split: str) -> Iterator[DetectionRecord | Problem]:
        for entry in self._read(split).entries:
            if isinstance(entry, Problem):
                yield entry
            elif entry.objects is None:
                yield DetectionRecord(entry.id, entry.image, size=entry.size)
            else:
                boxes, crowds = [item.box for item in entry.objects], [item.crowd for item in entry.objects]
                yield DetectionRecord(entry.id, entry.image, boxes, entry.names, crowds, entry.size)

    def _used_files(self) -> list[coco.COCOFile]:
        return [self._read(split) for stage in STAGE_NAMES for split in self.splits(stage)]

    def _read(self, split: str) -> coco.COCOFile:
        return self._files.read(split, self.list_file(split))

    @cached_property
    def _files(self) -> coco_files.COCOFiles:
        return coco_files.COCOFiles(self.folder, shapes=False)
