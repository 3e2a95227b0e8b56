"""What is particular to a classification sample: its label, and the box that it may be cropped to."""

import math
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.classification.record import ClassificationRecord
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.fields import Sample
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array, Size, channels_first, size_of
from visionfeed.imaging.decode import read_image
from visionfeed.imaging.geometry import Window


class ClassificationBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    label: NotRequired[Tensor]  # int64 [B]. Absent in prediction.
    index: Tensor  # int64 [B], into the loader's dataset


class ClassificationSet(ImageSet[ClassificationRecord, ClassificationRecipe]):
    def read_files(self, record: ClassificationRecord, at_least: Size | None) -> Pixels:
        if record.box is None:
            image, size = read_image(record.image, at_least=at_least, pixel_range=self.pixel_range)
            return Pixels({"image": image}, size)
        image, size = read_image(record.image, pixel_range=self.pixel_range)
        return Pixels({"image": _cropped(image, record.box, record.image)}, size)

    def labels_of(self, record: ClassificationRecord, pixels: Pixels) -> Sample:
        return {} if record.label is None else {"label": self._numbers.of(record.label, record.image)}

    def with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        return sample

    def original(self, record: ClassificationRecord) -> Sample:
        pixels = self.read_files(record, at_least=None)
        return {"image": channels_first(pixels.arrays["image"]), **self.labels_of(record, pixels)}

    def decode_details(self, record: ClassificationRecord) -> object:
        return record.box

    def labels(self) -> Array:
        """Each sample's label, without decoding anything."""
        return np.array([self._numbers.of(record.label or "", record.image) for record in self.records], np.int32)

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)


def _cropped(image: Array, box: tuple[float, ...], path: str) -> Array:
    if all(map(math.isfinite, box)):
        left, top, right, bottom = map(round, box)
        window = Window(top, left, bottom - top, right - left).clip(size_of(image))
        if window.height and window.width:
            return image[window.slices]
    cause = f"its box {box} has no pixel inside the image"
    raise DatasetError(path, cause, "Correct the box, or leave crop_to_box off", "bad box")
