"""What is particular to a classification sample: its label and soft target, and the box that it may be cropped to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.classification.recipes.base import PARTNER_LABEL, PARTNER_WEIGHT, SMOOTHING, ClassificationRecipe
from visionfeed.classification.record import ClassificationRecord
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Sample
from visionfeed.core.samples.recipe import is_users_own
from visionfeed.errors import BadArgument, DatasetError, require, require_probability
from visionfeed.formats.classes import ClassNumbers
from visionfeed.imaging.arrays import Array, Size, channels_first, size_of
from visionfeed.imaging.decode import read_image
from visionfeed.imaging.geometry import Window


class ClassificationBatch(TypedDict):
    image: Tensor  # float32 [B, 3, H, W]
    label: NotRequired[Tensor]  # int64 [B]. Absent in prediction, and in multi-label data.
    target: NotRequired[Tensor]  # float32 [B, K]: multi-label data's classes, or labels that a recipe mixes or smooths
    labelled: NotRequired[Tensor]  # bool [B, K], if joined multi-label datasets label different classes
    index: Tensor  # int64 [B], into the loader's dataset


@dataclass(eq=False, repr=False)
class ClassificationSet(ImageSet[ClassificationRecord, ClassificationRecipe]):
    multi_label: bool = False

    _hidden_from_transform = PARTNER_LABEL, PARTNER_WEIGHT, SMOOTHING

    def _read_files(self, record: ClassificationRecord, at_least: Size | None) -> Pixels:
        if record.box is None:
            is_exact = not self.training
            image, size = read_image(record.image, at_least=at_least, keeps_places=is_exact, read_as=self.read_as)
            tells_size = is_exact and size != size_of(image) and not is_users_own(self.recipe, "fixed_step")
            return Pixels({"image": image, **({ORIGINAL_SIZE: np.array(size)} if tells_size else {})}, size)
        image, size = read_image(record.image, read_as=self.read_as)
        return Pixels({"image": _cropped(image, record.box, record.image)}, size)

    def _labels_of(self, record: ClassificationRecord, pixels: Pixels) -> Sample:
        if isinstance(record.label, str):
            return {"label": self._numbers.of(record.label, record.image)}
        return {"target": self._many_hot(record)} if self.multi_label and record.labelled else {}

    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        if "label" in sample and any(key in hidden for key in self._hidden_from_transform):
            return sample | {"target": self._target(sample["label"], hidden)}
        if self.multi_label and SMOOTHING in hidden:
            return sample | {"target": _smoothed(sample["target"], hidden[SMOOTHING])}
        return sample

    def _build(self, sample: Sample, context: Context) -> Sample:
        label = sample.get("label")
        built = super()._build(sample, context)
        if self.transform and "target" in built and built.get("label") != label:
            raise BadArgument(
                "a transform may not change `label` when the recipe makes a `target`, whose other label it cannot see;"
                " rename or merge classes with class_map={...}"
            )
        return built

    def _original(self, record: ClassificationRecord) -> Sample:
        pixels = self._read_files(record, at_least=None)
        return {"image": channels_first(pixels.arrays["image"]), **self._labels_of(record, pixels)}

    def _decode_details(self, record: ClassificationRecord) -> object:
        return record.box

    def labels(self) -> Array:
        """Each sample's label, without decoding anything. In multi-label data, its target."""
        if self.multi_label:
            return np.array([self._many_hot(record) for record in self.records])
        return np.array([self._numbers.of(name, it.image) for it in self.records for name in it.names], np.int32)

    def _many_hot(self, record: ClassificationRecord) -> Array:
        target = np.zeros(len(self.classes), np.float32)
        target[[self._numbers.of(name, record.image) for name in record.names]] = 1
        return target

    def _target(self, label: int, mixing: Sample) -> Array:
        """Smoothing spreads its share over all classes, and the two labels divide the rest by their weights."""
        if (PARTNER_LABEL in mixing) != (PARTNER_WEIGHT in mixing):
            raise BadArgument(f"a recipe that mixes must return both {PARTNER_LABEL!r} and {PARTNER_WEIGHT!r}")
        partner_label = mixing.get(PARTNER_LABEL, label)
        partner_weight = mixing.get(PARTNER_WEIGHT, 0)
        smoothing = mixing.get(SMOOTHING, 0)
        count = len(self.classes)
        require(0 <= partner_label < count, PARTNER_LABEL, partner_label, f"a label below {count}")
        require_probability(PARTNER_WEIGHT, partner_weight)
        require_probability(SMOOTHING, smoothing)

        target = np.full(count, smoothing / count, np.float32)
        target[label] += (1 - smoothing) * (1 - partner_weight)
        target[partner_label] += (1 - smoothing) * partner_weight
        return target

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)


def _smoothed(target: Array, smoothing: float) -> Array:
    """As for one label, so that an image of one class has the same target in both kinds of data."""
    require_probability(SMOOTHING, smoothing)
    return np.asarray(target * (1 - smoothing) + smoothing / max(len(target), 2), np.float32)


def _cropped(image: Array, box: tuple[float, ...], path: str) -> Array:
    if all(map(math.isfinite, box)):
        left, top, right, bottom = map(round, box)
        window = Window(top, left, bottom - top, right - left).clip(size_of(image))
        if window.height and window.width:
            return image[window.slices]
    cause = f"its box {box} has no pixel inside the image"
    raise DatasetError(path, cause, "Correct the box, or leave crop_to_box off", "bad box")
