"""One detection sample, from its record to its arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.loading.collate import Sample
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.detection.boxes import clip, dropped
from visionfeed.detection.recipe import DetectionRecipe
from visionfeed.detection.record import DetectionRecord
from visionfeed.errors import require, warn
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.decode import read_image
from visionfeed.imaging.geometry import Window, bilinear_window


class DetectionBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    boxes: NotRequired[Tensor]  # float32 [B, G, 4]: corners in pixels of `image`. Absent in prediction, as are labels.
    labels: NotRequired[Tensor]  # int64 [B, G], from 1; 0 is padding
    difficult: NotRequired[Tensor]  # bool [B, G]: VOC's difficult and COCO's crowd boxes, which only evaluation keeps
    prior_labels: NotRequired[Tensor]  # int64 [B, P], if the recipe matches; 0 is background
    prior_offsets: NotRequired[Tensor]  # float32 [B, P, 4]; 0 where not positive
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    index: Tensor  # int64 [B], into the loader's dataset


@dataclass(eq=False, repr=False)
class DetectionSet(ImageSet[DetectionRecord, DetectionRecipe]):
    category_ids: Mapping[int, int | str] = field(default_factory=dict)  # from each label to the dataset's own id

    def __post_init__(self) -> None:
        self._numbers = ClassNumbers(self.classes[1:], first=1)

    @property
    def decode_settings(self) -> object:
        return self.recipe.least_size(self.training)

    def decode_details(self, record: DetectionRecord) -> object:
        return record.size

    def decode(self, record: DetectionRecord) -> Pixels:
        image, size = read_image(record.image, labelled_at=record.size, at_least=self.recipe.least_size(self.training))
        return Pixels((image,), size)

    def build(self, record: DetectionRecord, pixels: Pixels, rng: np.random.Generator) -> Sample:
        image = pixels.arrays[0]
        if not self.training:
            size = self.recipe.eval_size(pixels.original_size)
            image = bilinear_window(image, size, Window(0, 0, *size))
        objects = self.objects(record, pixels.original_size) if record.labelled else {}
        if objects and size_of(image) != pixels.original_size:
            objects["boxes"] *= np.tile(np.divide(size_of(image), pixels.original_size)[::-1], 2)
        if self.training:
            image, objects["boxes"], kept = self.recipe.augment(image, objects["boxes"], rng)
            objects["labels"], objects["difficult"] = objects["labels"][kept], objects["difficult"][kept]
        if objects:
            objects["boxes"] = objects["boxes"].astype(np.float32)
        sample = self.transformed({"image": image.transpose(2, 0, 1), **objects}, rng)
        sample["size"], sample["original_size"] = sample["image"].shape[1:], pixels.original_size
        return sample | self._targets(sample) if objects else sample

    def original(self, record: DetectionRecord) -> Sample:
        image, size = read_image(record.image, labelled_at=record.size)
        if not record.labelled:
            return {"image": image.transpose(2, 0, 1)}
        objects = self.objects(record, size)
        return {"image": image.transpose(2, 0, 1), **objects, "boxes": objects["boxes"].astype(np.float32)}

    def objects(self, record: DetectionRecord, size: Size) -> dict[str, Array]:
        """A record's boxes (in float64), labels and flags, on an image of this size."""
        annotated = np.array(record.boxes, np.float64).reshape(-1, 4)
        boxes, usable = clip(annotated * (size[::-1] * 2) if record.relative else annotated, size)
        if not usable.all():  # the annotation declared a larger image than this one
            warn(dropped(record.image, box) for box in annotated[~usable])
        labels = np.array([self._numbers.of(name, record.image) for name in record.labels or ()], np.int64)
        difficult = np.array(record.difficult or [False] * len(boxes), bool)
        return {"boxes": boxes[usable], "labels": labels[usable], "difficult": difficult[usable]}

    def _targets(self, sample: Sample) -> Sample:
        """The boxes that are left after the recipe and the transform, and their matches."""
        boxes, labels, difficult = sample["boxes"].reshape(-1, 4), sample["labels"], sample["difficult"]
        require(
            len(labels) == len(boxes), "the labels from a transform", len(labels), f"{len(boxes)}, one for each box"
        )
        if len(difficult) != len(boxes):  # SanitizeBoundingBoxes filters only the labels by default
            require(not difficult.any(), "`difficult` from a transform", len(difficult), "filtered as the boxes are")
            difficult = np.zeros(len(boxes), bool)
        boxes, usable = clip(boxes, sample["size"])
        boxes, labels, difficult = boxes[usable].astype(np.float32), labels[usable].astype(np.int64), difficult[usable]
        targets = {"boxes": boxes, "labels": labels, "difficult": difficult.astype(bool)}
        if self.recipe.matching:
            shares, plain = boxes / np.array(sample["size"][::-1] * 2, np.float32), ~targets["difficult"]
            targets["prior_labels"], targets["prior_offsets"] = self.recipe._matcher(shares[plain], labels[plain])
        return targets
