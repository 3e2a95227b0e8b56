"""TorchSeg's lists of images and masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import Problem
from visionfeed.formats import folders, lists
from visionfeed.segmentation.record import SegmentationRecord
from visionfeed.segmentation.sources.own_masks import OwnMasks


@dataclass(frozen=True, kw_only=True)
class MaskList(OwnMasks):
    """`train.txt`, `val.txt` and `test.txt`, with an image, a tab and a mask on each line."""

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.GENERAL if any(map(_is_mask, lists.first_labels(root))) else LayoutMatch.NONE

    def default_splits(self, stage: str) -> Sequence[str]:
        return lists.default_splits(self.folder, stage)

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        path = self.list_file(split) or lists.split_file(self.folder, split)
        find_image, find_mask = (lists.PathFinder(self.folder, path) for _ in range(2))
        for line, image, mask in lists.read_rows(path):
            if not image or (mask and not _is_mask(mask)):
                yield line.error("an image, a tab and a mask")
            else:
                image = find_image(image)
                name = folders.relative_id(image, self.folder)
                yield SegmentationRecord(name, image, find_mask(mask) if mask else None, self._labels)


def _is_mask(text: str) -> bool:
    return lists.cut_path(text)[0] == text
