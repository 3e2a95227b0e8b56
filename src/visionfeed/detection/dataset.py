"""What is particular to a detection sample: its boxes before the recipe, and their matches after it."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.listing.source import ClassIds
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet, Rename
from visionfeed.core.samples.fields import ORIGINAL_SIZE, SIZE, Kind, Sample
from visionfeed.core.samples.objects import with_objects
from visionfeed.detection.boxes import boxes_in_pixels, dropped
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.record import DetectionRecord
from visionfeed.detection.shapes import Shapes
from visionfeed.errors import require, warn
from visionfeed.formats.classes import ClassNumbers
from visionfeed.imaging.arrays import Array, Size, channels_first, size_of
from visionfeed.imaging.boxes import clip_boxes, corner_scale, resize_boxes
from visionfeed.imaging.decode import read_image


class DetectionBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    boxes: NotRequired[Tensor]  # float32 [B, G, 4]: corners in pixels of `image`. Absent in prediction, as are labels.
    labels: NotRequired[Tensor]  # int64 [B, G], from 1; 0 is padding
    difficult: NotRequired[Tensor]  # bool [B, G]: VOC's difficult and COCO's crowd boxes, which only evaluation keeps
    prior_labels: NotRequired[Tensor]  # int64 [B, P], if the recipe matches; 0 is background
    prior_offsets: NotRequired[Tensor]  # float32 [B, P, 4]; 0 where not positive
    labelled: NotRequired[Tensor]  # bool [B, K], if joined datasets label different classes
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    original_box: NotRequired[Tensor]  # float32 [B, 4]: where the file's image lies, if evaluation crops or pads
    index: Tensor  # int64 [B], into the loader's dataset


class DetectionSet(ImageSet[DetectionRecord, DetectionRecipe]):
    category_ids: Mapping[int, int | str]  # from each label to the dataset's own id
    shapes = Shapes()

    _labels_have_sizes = True
    _record_labels_have_places = True

    def _read_files(self, record: DetectionRecord, at_least: Size | None) -> Pixels:
        image, size = read_image(
            record.image,
            labelled_at=record.size,
            ignores_exif=self._ignores_exif,
            at_least=at_least,
            pixel_range=self.pixel_range,
        )
        return Pixels({"image": image}, size)

    def _labels_of(self, record: DetectionRecord, pixels: Pixels) -> Sample:
        if not record.labelled:
            return {}
        objects = self._objects(record, pixels.original_size)
        objects["boxes"] = resize_boxes(objects["boxes"], pixels.original_size, size_of(pixels.arrays["image"]))
        return objects

    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        sizes = {SIZE: hidden[SIZE], ORIGINAL_SIZE: hidden[ORIGINAL_SIZE]}
        if "labels" not in sample:
            return sample | sizes
        sample = self._with_usable_objects(sample, hidden[SIZE]) | sizes
        if self.recipe.matching:
            fractions = sample["boxes"] / np.array(corner_scale(hidden[SIZE]), np.float32)
            plain = ~sample["difficult"]
            matches = self.recipe._matcher(fractions[plain], sample["labels"][plain])
            sample["prior_labels"], sample["prior_offsets"] = matches
        return sample

    def _original(self, record: DetectionRecord) -> Sample:
        pixels = self._read_files(record, at_least=None)
        sample = {"image": channels_first(pixels.arrays["image"]), **self._labels_of(record, pixels)}
        if record.labelled:
            sample["boxes"] = sample["boxes"].astype(np.float32)
        return sample

    def _objects(self, record: DetectionRecord, size: Size) -> dict[str, Array]:
        """A record's boxes (in float64), labels and flags, on an image of this size."""
        annotated = boxes_in_pixels(record, size)
        boxes, usable = clip_boxes(annotated, size)
        all_usable = all(usable)  # quicker than NumPy's on a few boxes
        if not all_usable:  # the declared size was wrong
            warn(dropped(record.image, box) for box in annotated[~usable])
        labels = np.array([self._numbers.of(name, record.image) for name in record.labels or ()], np.int64)
        difficult = np.array(record.difficult or [False] * len(boxes), bool)
        objects = {"boxes": boxes, "labels": labels, "difficult": difficult}
        return objects if all_usable else with_objects(objects, self._fields, usable)

    def _size_of_labels(self, record: DetectionRecord) -> Size | None:
        return record.size

    def _decode_details(self, record: DetectionRecord) -> object:
        return record.size

    def _take_ids(self, class_ids: ClassIds, rename: Rename) -> None:
        """A merged class has the id of the first of its parts, and a class that this source lacks has a free one."""
        ids: dict[int, int | str] = {}
        for name, own_id in class_ids:
            if label := self._numbers.get(rename(name) or ""):
                ids.setdefault(label, own_id)
        labels = range(1, len(self.classes))
        for label in labels:
            if label not in ids:
                taken = set(ids.values())
                ids[label] = next(number for number in itertools.count(label) if number not in taken)
        self.category_ids = {label: ids[label] for label in labels}

    def _with_usable_objects(self, sample: Sample, size: Size) -> Sample:
        """The objects that the recipe and the transform have left inside the image."""
        boxes = sample["boxes"].reshape(-1, 4)
        difficult = sample["difficult"]
        if len(difficult) != len(boxes):  # SanitizeBoundingBoxes filters only the labels by default
            require(not difficult.any(), "`difficult` from a transform", len(difficult), "filtered as the boxes are")
            difficult = np.zeros(len(boxes), bool)
        boxes, usable = clip_boxes(boxes, size)
        sample = sample | {
            "boxes": boxes.astype(np.float32),
            "labels": sample["labels"].astype(np.int64),
            "difficult": difficult.astype(bool),
        }
        for key in self._fields.keys_of(sample, Kind.PER_OBJECT):
            count = len(sample[key])
            require(
                count == len(boxes), f"the {key} from a recipe or transform", count, f"{len(boxes)}, one for each box"
            )
        return sample if all(usable) else with_objects(sample, self._fields, usable)

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes[1:], first=1)
