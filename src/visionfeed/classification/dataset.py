"""One classification sample, from its record to its arrays."""

import math
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np
import xxhash
from torch import Tensor

from visionfeed.classification.recipe import ClassificationRecipe
from visionfeed.classification.record import ClassificationRecord
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.loading.collate import Sample
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.transform import check_image
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.decode import Decoded, read_image
from visionfeed.imaging.geometry import Window

_PROBE_SIZES = (90, 60), (900, 1400)


class ClassificationBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    label: NotRequired[Tensor]  # int64 [B]. Absent in prediction.
    index: Tensor  # int64 [B], into the loader's dataset


@dataclass(eq=False, repr=False)
class ClassificationSet(ImageSet[ClassificationRecord, ClassificationRecipe]):
    def __post_init__(self) -> None:
        self._numbers = ClassNumbers(self.classes)

    @property
    def decode_settings(self) -> object:
        """The recipe's first step is known by what it does, so that even a change to a user's own code shows."""
        probes = (np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8) for size in _PROBE_SIZES)
        prepared = (self.recipe.prepare(probe, self.training) for probe in probes)
        digests = [(image.shape, xxhash.xxh3_64_hexdigest(image.tobytes())) for image in prepared]
        return digests, self.recipe.least_size(self.training)

    def decode_details(self, record: ClassificationRecord) -> object:
        return record.box

    def decode(self, record: ClassificationRecord) -> Pixels:
        image, size = _read(record, self.recipe.least_size(self.training))
        image = self.recipe.prepare(image, self.training)
        check_image(image.transpose(2, 0, 1), "a recipe")
        return Pixels((image,), size)

    def build(self, record: ClassificationRecord, pixels: Pixels, rng: np.random.Generator) -> Sample:
        image = self.recipe.augment(pixels.arrays[0], rng) if self.training else pixels.arrays[0]
        return self.transformed(self._sample_of(record, image), rng)

    def original(self, record: ClassificationRecord) -> Sample:
        return self._sample_of(record, _read(record, None).image)

    def labels(self) -> Array:
        """Each sample's label, without decoding anything."""
        return np.array([self._numbers.of(record.label or "", record.image) for record in self.records], np.int32)

    def _sample_of(self, record: ClassificationRecord, image: Array) -> Sample:
        if record.label is None:
            return {"image": image.transpose(2, 0, 1)}
        return {"image": image.transpose(2, 0, 1), "label": self._numbers.of(record.label, record.image)}


def _read(record: ClassificationRecord, at_least: Size | None) -> Decoded:
    if record.box is None:
        return read_image(record.image, at_least=at_least)
    image, size = read_image(record.image)
    if all(map(math.isfinite, record.box)):
        left, top, right, bottom = map(round, record.box)
        if (cropped := image[Window(top, left, bottom - top, right - left).clip(size).slices]).size:
            return Decoded(cropped, size)
    cause = f"its box {record.box} has no pixel inside the image"
    raise DatasetError(record.image, cause, "Correct the box, or leave crop_to_box off", "bad box")
