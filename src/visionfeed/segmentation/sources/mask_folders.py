"""Images and masks that are paired by name."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import Problem
from visionfeed.formats import folders, pairing, stages, voc
from visionfeed.segmentation.record import SegmentationRecord
from visionfeed.segmentation.sources.own_masks import OwnMasks

_MASK_SUFFIX = re.compile(r"([_.-](?i:mask|label|labels|gt|seg|segmentation)|_L)$")
_MASK_FOLDER = re.compile(
    r"(?<!un)(mask|label|annot)|trimap|^segmentation(class(png)?)?s?$|^segs?$|(^|_)(gt|ann)($|_)|ground.?truth", re.I
)
_IMAGE_FOLDER = re.compile(r"^(jpeg)?(images?|imgs?|stills|frames|rgb)$", re.I)
_NEITHER = re.compile(r"visuali[sz]ation|SegmentationObject|SegmentationClassNpy", re.I)


@dataclass(frozen=True, kw_only=True)
class MaskFolders(OwnMasks):
    """Masks in a folder such as `masks/` or `labels/`, or beside the images as `x_mask.png`; with or without splits.

    Args:
        images: The name of the image folders, if there are other images under the root.
        masks: The name of the mask folders, if it is not a usual one.
    """

    images: str | None = None
    masks: str | None = None

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.FALLBACK if all(cls(root)._sorted_files()) else LayoutMatch.NONE

    def default_splits(self, stage: str) -> Sequence[str]:
        return stages.splits_for(stage, self._lists or self._pairs)

    def records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        for item in pairing.select(self.folder, self._pairs, split, self.list_file(split), self._lists):
            if isinstance(item, Problem):
                yield item
            else:
                yield SegmentationRecord(folders.relative_id(item[0], self.folder), *item, self._labels)

    def _mask_files(self) -> Sequence[str]:
        return self._sorted_files()[1]

    @cached_property
    def _lists(self) -> dict[str, Path]:
        return voc.loose_image_sets(self.folder, "Segmentation")

    @cached_property
    def _pairs(self) -> pairing.Splits:
        images, masks = self._sorted_files()
        if not images or not masks:
            expected = "images and masks (name unusual folders with images=... and masks=...)"
            raise folders.not_found(self.folder, expected)
        stems = set(map(folders.stem, images))

        def image_name(mask: str) -> str:
            return name if (name := folders.stem(mask)) in stems else _MASK_SUFFIX.sub("", name)

        return pairing.pair_by_split(self.folder, images, masks, image_name)

    def _sorted_files(self) -> tuple[list[str], list[str]]:
        images: list[str] = []
        masks: list[str] = []
        root = folders.unwrap(self.folder)
        roles: dict[str, str | None] = {}
        for path in folders.walk(root):
            if (folder := os.path.dirname(path)) not in roles:
                roles[folder] = self._role(Path(folder).relative_to(root).as_posix())
            if role := roles[folder]:
                named_as_mask = not self.masks and _MASK_SUFFIX.search(folders.stem(path))
                (masks if role == "mask" or named_as_mask else images).append(path)
        return images, masks

    def _role(self, folder: str) -> str | None:
        if self.masks and f"/{self.masks}/" in f"/{folder}/":
            return "mask"
        if self.images and f"/{self.images}/" in f"/{folder}/":
            return "image"
        for part in reversed(folder.split("/")):
            if _NEITHER.search(part):
                return None
            if _IMAGE_FOLDER.match(part):
                break
            if _MASK_FOLDER.search(part):
                return None if self.masks else "mask"
        return None if self.images else "image"
