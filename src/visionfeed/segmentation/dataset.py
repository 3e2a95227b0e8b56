"""One segmentation sample, from its record to its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import cv2
import numpy as np
from torch import Tensor

from visionfeed.core.loading.collate import IGNORE, Sample
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.errors import DatasetError, require
from visionfeed.imaging.arrays import Array, size_of
from visionfeed.imaging.geometry import Window, nearest_window, pad, resize
from visionfeed.segmentation.edges import find_edges
from visionfeed.segmentation.masks import MAX_CLASSES, read_pair
from visionfeed.segmentation.recipe import SegmentationRecipe, Segmented
from visionfeed.segmentation.record import SegmentationRecord


class SegmentationBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    mask: NotRequired[Tensor]  # int64 [B, H, W]; 255 is ignored. Absent in prediction.
    edge: NotRequired[Tensor]  # int64 [B, H, W] in {0, 1, 255}, if the recipe has edges
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    index: Tensor  # int64 [B], into the loader's dataset


@dataclass(eq=False, repr=False)
class SegmentationSet(ImageSet[SegmentationRecord, SegmentationRecipe]):
    submission_values: Sequence[int] | None = None  # each label as the dataset's own files write it

    def __post_init__(self) -> None:
        if len(self.classes) > MAX_CLASSES:
            cause = f"has {len(self.classes)} classes, and masks hold {MAX_CLASSES}"
            raise DatasetError(self.path(0).parent, cause, "Merge or leave out classes", "over a limit")

    @property
    def decode_settings(self) -> object:
        return len(self.classes)

    def decode_details(self, record: SegmentationRecord) -> object:
        return record.mask, record.values

    def decode(self, record: SegmentationRecord) -> Pixels:
        arrays = read_pair(record, len(self.classes))
        return Pixels(arrays, size_of(arrays[0]))

    def build(self, record: SegmentationRecord, pixels: Pixels, rng: np.random.Generator) -> Sample:
        image, mask, edge = pixels.arrays[0], pixels.arrays[1] if record.labelled else None, None
        if self.training and mask is not None:
            image, mask, edge = Segmented(*self.recipe.augment(image, mask, rng))
        elif (size := self.recipe.eval_size(pixels.original_size)) != pixels.original_size:
            image = resize(image, size)
            mask = None if mask is None else nearest_window(mask, size, Window(0, 0, *size), "center")
        sample = self.transformed(_sample(image, mask), rng)
        size = sample["image"].shape[1:]
        if mask is not None and self.transform:
            require(sample["mask"].shape == size, "the mask from a transform", sample["mask"].shape, f"{size}")
            labels = sample["mask"]
            stray = labels[(labels != IGNORE) & ((labels < 0) | (labels >= len(self.classes)))]
            require(not stray.size, "each value in a mask from a transform", stray[:1].tolist(), "a label or 255")
            sample["mask"] = np.ascontiguousarray(sample["mask"], np.uint8)
        if mask is not None and self.recipe.edges:
            sample["edge"] = self._edges(sample["mask"], edge) if edge is None or self.transform else edge
        sample["size"], sample["original_size"] = size, pixels.original_size
        return sample

    def original(self, record: SegmentationRecord) -> Sample:
        image, *mask = read_pair(record, len(self.classes))
        return _sample(image, mask[0].astype(np.int64) if mask else None)

    def _edges(self, mask: Array, before_transform: Array | None) -> Array:
        """Edges from the crop alone. The recipe's padding, wherever a transform has put it, makes none."""
        place = Window(0, 0, *size_of(mask))
        if before_transform is not None and (before_transform == IGNORE).any():
            left, top, width, height = cv2.boundingRect((mask != IGNORE).view(np.uint8))
            if width == 0:
                return mask
            place = Window(top, left, height, width)
        edge = find_edges(mask[place.slices], self.recipe.edge_width, self.recipe.ignore_aware_edges)
        return pad(edge, place, size_of(mask), IGNORE)


def _sample(image: Array, mask: Array | None) -> Sample:
    return {"image": image.transpose(2, 0, 1)} | ({} if mask is None else {"mask": mask})
