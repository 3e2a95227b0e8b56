"""What is particular to a segmentation sample: its mask, and its edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired, TypedDict

import cv2
import numpy as np
from torch import Tensor

from visionfeed.core.listing.source import ClassIds
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.dataset import ImageSet, Rename
from visionfeed.core.samples.fields import ORIGINAL_SIZE, SIZE, Sample
from visionfeed.errors import DatasetError, require
from visionfeed.formats.annotated import is_background
from visionfeed.imaging.arrays import IGNORE, Array, Size, channels_first, size_of
from visionfeed.imaging.decode import read_size
from visionfeed.imaging.geometry import Window, pad
from visionfeed.segmentation.edges import find_edges
from visionfeed.segmentation.masks import MAX_CLASSES
from visionfeed.segmentation.recipes.base import SegmentationRecipe
from visionfeed.segmentation.record import Outlines, SegmentationRecord
from visionfeed.segmentation.relabelling import read_relabelled
from visionfeed.segmentation.spots import spots_in

_SPOTS = "spots of objects"  # for tiles, among the decoded arrays


class SegmentationBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    mask: NotRequired[Tensor]  # int64 [B, H, W]; 255 is ignored. Absent in prediction.
    edge: NotRequired[Tensor]  # int64 [B, H, W] in {0, 1, 255}, if the recipe has edges
    labelled: NotRequired[Tensor]  # bool [B, K], if joined datasets label different classes
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    original_box: NotRequired[Tensor]  # float32 [B, 4]: where the file's image lies, if evaluation crops or pads
    tile_size: NotRequired[Tensor]  # int64 [B, 2]: in evaluation with `tile`, a tile's height and width in `image`
    index: Tensor  # int64 [B], into the loader's dataset


@dataclass(eq=False, repr=False)
class SegmentationSet(ImageSet[SegmentationRecord, SegmentationRecipe]):
    submission_values: Sequence[int] | None = None  # each label as the dataset's own files write it
    background: int | None = 0  # the label under which the classes that a dataset does not label may hide

    _labels_have_sizes = True
    _hidden_from_transform = ("edge",)  # resampling would change their width, so they are found again

    def __post_init__(self) -> None:
        if len(self.classes) > MAX_CLASSES:
            cause = f"has {len(self.classes)} classes, and masks hold {MAX_CLASSES}"
            raise DatasetError(self.path(0).parent, cause, "Export it with fewer classes", "over a limit")

    def _read_files(self, record: SegmentationRecord, at_least: Size | None) -> Pixels:
        """Always at full size, since the image must match its mask."""
        arrays = read_relabelled(record, len(self.classes), self.read_as, self._ignores_exif)
        return Pixels(arrays, size_of(arrays["image"]))

    def _decode(self, record: SegmentationRecord) -> Pixels:
        pixels = super()._decode(record)
        if self._cuts_tiles:
            pixels.arrays[_SPOTS] = spots_in(pixels.arrays["mask"], self._named_background)
        return pixels

    def _spots_of_objects(self, record: SegmentationRecord, summary: Pixels) -> Array:
        return summary.arrays[_SPOTS]

    def _fields_of_tile(self, record: SegmentationRecord, summary: Pixels, window: Window) -> Sample:
        return {key: array for key, array in summary.arrays.items() if key != _SPOTS}

    def _after_recipe(self, sample: Sample, context: Context) -> Sample:
        """A recipe takes a tile's padding for an ignored region, and draws an edge around it."""
        result = super()._after_recipe(sample, context)
        if self._cuts_tiles and self.recipe.edges and _has_ignored_side(sample["mask"]):
            return result | {"edge": self._edges(result["mask"], result["mask"])}
        return result

    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        if "mask" in sample and self.transform:
            sample["mask"] = self._checked_mask(sample["mask"], hidden[SIZE])
        if "mask" in sample and self.recipe.edges:
            recipes_edge = hidden.get("edge")
            still_true = recipes_edge is not None and not self.transform
            sample["edge"] = recipes_edge if still_true else self._edges(sample["mask"], recipes_edge)
        return sample | {SIZE: hidden[SIZE], ORIGINAL_SIZE: hidden[ORIGINAL_SIZE]}

    def _original(self, record: SegmentationRecord) -> Sample:
        arrays = self._read_files(record, at_least=None).arrays
        sample = {"image": channels_first(arrays["image"])}
        if "mask" in arrays:
            sample["mask"] = arrays["mask"].astype(np.int64)
        return sample

    @staticmethod
    def _size_of_labels(record: SegmentationRecord) -> Size | None:
        if isinstance(record.mask, Outlines):
            return record.mask.size
        return read_size(record.mask) if record.mask else None

    def _decode_details(self, record: SegmentationRecord) -> object:
        details = record.mask, record.values, record.new_labels, len(self.classes)
        return (details, self._named_background) if self._cuts_tiles else details

    @cached_property
    def _named_background(self) -> int | None:
        return next((label for label, name in enumerate(self.classes) if is_background(name)), None)

    @property
    def _zero_is_background(self) -> bool:
        """As in any binary mask, whatever its classes are called."""
        return self._named_background == 0 or len(self.classes) == 2

    def _take_ids(self, class_ids: ClassIds, rename: Rename) -> None:
        names = [name for name, _ in class_ids]
        values = [int(value) for _, value in class_ids]
        if names == list(self.classes):
            self.submission_values = values
            return
        by_new_name: dict[str | None, int] = {}
        for name, value in zip(names, values, strict=True):
            by_new_name.setdefault(rename(name), value)  # a merged class is written as the first of its parts
        if by_new_name.keys() >= set(self.classes):
            self.submission_values = [by_new_name[name] for name in self.classes]

    def _checked_mask(self, mask: Array, size: Size) -> Array:
        require(mask.shape == size, "the mask from a transform", mask.shape, f"{size}")
        is_label = (mask >= 0) & (mask < len(self.classes))
        if mask.dtype.kind == "f":
            is_label &= mask == np.floor(mask)
        strays = mask[~is_label & (mask != IGNORE)]
        require(not strays.size, "each value in a mask from a transform", strays[:1].tolist(), "a label or 255")
        return np.ascontiguousarray(mask, np.uint8)

    def _edges(self, mask: Array, before_transform: Array | None) -> Array:
        """Edges from the crop alone. The recipe's padding, wherever a transform has put it, makes none."""
        place = Window(0, 0, *size_of(mask))
        was_padded = before_transform is not None and (before_transform == IGNORE).any()
        if was_padded:
            left, top, width, height = cv2.boundingRect((mask != IGNORE).view(np.uint8))
            if width == 0:
                return mask
            place = Window(top, left, height, width)
        edge = find_edges(mask[place.slices], self.recipe.edge_width, self.recipe.ignore_aware_edges)
        return pad(edge, place, size_of(mask), IGNORE)


def _has_ignored_side(mask: Array) -> bool:
    return bool((mask[-1] == IGNORE).all() or (mask[:, -1] == IGNORE).all())
