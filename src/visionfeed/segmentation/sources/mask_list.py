"""TorchSeg's lists of images and masks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visionfeed.core.source import Fit
from visionfeed.errors import Problem
from visionfeed.formats import folders, lists
from visionfeed.formats.text import read_lines
from visionfeed.segmentation.record import SegmentationRecord
from visionfeed.segmentation.sources.legend import OwnMasks

_LINE = re.compile(rf"({lists.IMAGE_PATH})(?:[\s,;]+({lists.IMAGE_PATH}))?")


@dataclass(frozen=True, kw_only=True)
class MaskList(OwnMasks):
    """`train.txt`, `val.txt` and `test.txt`, with an image, a tab and a mask on each line."""

    @classmethod
    def fit(cls, root: Path) -> Fit:
        return Fit.GENERAL if any(match[2] for match in lists.first_lines(root, _LINE)) else Fit.NONE

    def default_splits(self, stage: str) -> Sequence[str]:
        return folders.splits_for(stage, lists.split_files(self.folder))

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        path = self.list_file(split) or lists.split_file(self.folder, split)
        find_image, find_mask = (lists.PathFinder(self.folder, path) for _ in range(2))
        for line in read_lines(path):
            if match := _LINE.fullmatch(line.text):
                image, mask = find_image(match[1]), match[2] and find_mask(match[2])
                yield SegmentationRecord(folders.relative_id(image, self.folder), image, mask, self._legend.values)
            else:
                yield line.error("an image, a tab and a mask")
