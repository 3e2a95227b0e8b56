"""Images with mask files in which each object has its own number, as in Penn-Fudan and in microscopy."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from visionfeed.detection.projection import DetectionFormat
from visionfeed.errors import DatasetError, require
from visionfeed.formats.annotated import Annotated, Labels
from visionfeed.formats.arrangements import FilePerImage
from visionfeed.formats.files import Files, pairing
from visionfeed.formats.files.names import folder_of, is_for_masks, posix, stem
from visionfeed.formats.numbered_masks import read_numbered
from visionfeed.formats.reader import ImageOptions, LayoutMatch
from visionfeed.formats.regions import region_of
from visionfeed.imaging.arrays import Array

_ENDING = re.compile(r"[-_.](cp_)?(masks?|seg|labels?|inst(ances?)?|gt)$", re.IGNORECASE)
_OF_OBJECTS = re.compile("^SegmentationObject$|instance", re.IGNORECASE)
_CLASS_LISTS = "classes.txt", "class_names.txt", "labelmap.txt", "_classes.csv"
_MASKS_TO_JUDGE = 30


@dataclass(frozen=True, kw_only=True)
class InstanceMaskOptions(ImageOptions):
    """The arguments of mask files with a number for each object.

    Args:
        classes: The one class of all objects. Default: `object`.
        masks: The name of the masks' folders, if it is not a usual one.
    """

    masks: str | None = None


class NumberedMasks(FilePerImage):
    """A mask has its image's name in a folder such as `masks`, or has an ending such as `_mask` in any folder."""

    holds = Labels.BOXES | Labels.SHAPES
    options_type = InstanceMaskOptions
    options: InstanceMaskOptions

    def match(self) -> LayoutMatch:
        is_paired = self._masks and any(pairing.labelled_splits(self.pairs))
        return LayoutMatch.FALLBACK if is_paired else LayoutMatch.NONE

    def listed_classes(self) -> Sequence[str]:
        return ["object"]

    def read(self, path: str) -> Annotated:
        size, objects = read_numbered(path, *self.classes())
        return Annotated(size=size, objects=list(objects.values()))

    def doubts(self) -> Iterator[DatasetError]:
        """Semantic masks look much the same."""
        lists = [path for name in _CLASS_LISTS if (path := self.files.nearest(name))]
        if lists or self._seem_to_number_classes():
            cause = "seems to have a number for each class in its masks, or several classes"
            remedy = (
                f"If each number is one object, all of one class, write {self.source_line()}."
                " Else export the objects as COCO, or use a SegmentationDataModule"
            )
            yield DatasetError(self.files.root, cause, remedy, "layout")

    @cached_property
    def label_files(self) -> list[str]:
        if not self._masks:
            raise self.not_found(f"mask files in a folder such as {self.options.masks or 'masks'!r}")
        return self._masks

    @cached_property
    def pairs(self) -> pairing.Splits:
        masks = set(self.label_files)
        at_root = os.path.join(self.files.root, "mask")  # so that the names of the folders above do not count
        photos = [image for image in self.photos([at_root]) if image not in masks and not self._is_mask(image)]
        stems = set(map(stem, photos))

        def image_name(mask: str) -> str:
            short = _ENDING.sub("", stem(mask))
            return next((name for name in (stem(mask), f"{short}_img", f"{short}_image") if name in stems), short)

        remedy = f"If there are several sets of masks, choose one: {self.source_line(masks=...)}"
        return pairing.pair_by_split(self.files.root, photos, self.label_files, image_name, remedy)

    @cached_property
    def _masks(self) -> list[str]:
        images = list(self.files.walk(self.files.root))
        if named := self.options.masks:
            return [path for path in images if f"/{posix(named).strip('/')}/" in posix(self._below_root(path))]
        of_objects = [path for path in images if any(map(_OF_OBJECTS.search, self._folders(path)))]
        return of_objects or list(filter(self._is_mask, images))

    def _is_mask(self, path: str) -> bool:
        return bool(_ENDING.search(stem(path))) or any(map(is_for_masks, self._folders(path)[-2:]))

    def _folders(self, path: str) -> list[str]:
        return folder_of(self._below_root(path)).split(os.sep)

    def _below_root(self, path: str) -> str:
        return path.removeprefix(str(self.files.root))

    def _seem_to_number_classes(self) -> bool:
        """A class lies in several places, and a few classes' numbers recur from mask to mask with gaps between them."""
        masks = [read_numbered(path, "") for path in self._masks[:: len(self._masks) // _MASKS_TO_JUDGE + 1]]
        regions = [region_of(it.shape, size) for size, objects in masks for it in objects.values() if it.shape]
        scattered = sum(_is_scattered(region.inside) for region in regions)
        numbers = {number for _, objects in masks for number in objects}
        with_gaps = sum(max(objects, default=0) > len(objects) for _, objects in masks)
        are_few = len(numbers) > 1 and max(numbers) <= _MASKS_TO_JUDGE
        return 3 * scattered > len(regions) or (are_few and 3 * with_gaps > len(masks))


def _is_scattered(inside: Array) -> bool:
    _, _, statistics, _ = cv2.connectedComponentsWithStats(inside.astype(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return bool(areas.max() < 0.8 * areas.sum())


@dataclass(frozen=True, kw_only=True)
class InstanceMasks(InstanceMaskOptions, DetectionFormat, reader=NumberedMasks):
    """Images with mask files in which 0 is the background, and each object has a number or a colour of its own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.classes is None or len(self.classes) == 1, "classes", self.classes, "a list of one name")

    @classmethod
    def _match(cls, files: Files) -> LayoutMatch:
        """Most folders of masks are for semantic segmentation, so only `masks=True` looks for this layout."""
        return LayoutMatch.NONE

    @classmethod
    def _fits(cls, files: Files) -> bool:
        return bool(cls(files.root)._seeing(files)._reader.match())
