"""What is particular to a stereo sample: its two views, its camera and its ground truth."""

from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.fields import ORIGINAL_SIZE, SIZE, Kind, Sample
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Size, channels_first, size_of
from visionfeed.imaging.decode import read_image
from visionfeed.stereo.recipe import StereoRecipe
from visionfeed.stereo.record import StereoRecord
from visionfeed.stereo.truth import read_truth
from visionfeed.stereo.unmoved import require_unmoved


class StereoBatch(TypedDict):
    left: Tensor  # float32 [B, 3, H, W]
    right: NotRequired[Tensor]  # the same; prediction may lack it
    intrinsics: NotRequired[Tensor]  # float32 [B, 3, 3], true for these pixels; where there is calibration
    baseline: NotRequired[Tensor]  # float32 [B], metres
    disparity_offset: NotRequired[Tensor]  # float32 [B]: depth = fx * baseline / (disparity + offset), in these pixels
    depth: NotRequired[Tensor]  # float32 [B, H0, W0], metres at the original size, in evaluation; 0 is unknown
    disparity: NotRequired[Tensor]  # the same, in original pixels
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    original_box: NotRequired[Tensor]  # float32 [B, 4]: where the file's image lies, if evaluation crops or pads
    index: Tensor  # int64 [B], into the loader's dataset


class StereoSet(ImageSet[StereoRecord, StereoRecipe]):
    hidden_from_transform = "camera", "depth", "disparity"

    def read_files(self, record: StereoRecord, at_least: Size | None) -> Pixels:
        left = read_image(record.left, at_least=at_least, pixel_range=self.pixel_range)
        if record.right is None:
            return Pixels({"left": left.image}, left.size)
        right = read_image(record.right, at_least=at_least, pixel_range=self.pixel_range)
        if right.size != left.size:
            cause = f"is {right.size[1]}x{right.size[0]} and its left view is {left.size[1]}x{left.size[0]}"
            raise DatasetError(record.right, cause, "Use a rectified pair", "size mismatch")
        return Pixels({"left": left.image, "right": right.image}, left.size)

    def labels_of(self, record: StereoRecord, pixels: Pixels) -> Sample:
        labels: Sample = {"camera": None}
        if record.camera:
            labels["camera"] = record.camera.resized(pixels.original_size, size_of(pixels.arrays["left"]))
        if record.truth:
            labels[record.truth.kind] = read_truth(record.truth, pixels.original_size)
        return labels

    def transformed(self, sample: Sample, rng: np.random.Generator) -> Sample:
        transformed = super().transformed(sample, rng)
        require_unmoved(sample, transformed, self.fields.keys_of(sample, Kind.IMAGE))
        return transformed

    def with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        return sample | {SIZE: hidden[SIZE], ORIGINAL_SIZE: hidden[ORIGINAL_SIZE]} | _geometry(hidden)

    def original(self, record: StereoRecord) -> Sample:
        pixels = self.read_files(record, at_least=None)
        views = {key: channels_first(view) for key, view in pixels.arrays.items()}
        return views | _geometry(self.labels_of(record, pixels))


def _geometry(labels: Sample) -> Sample:
    """The camera and the ground truth as a batch has them."""
    geometry: Sample = {}
    if camera := labels.get("camera"):
        geometry["intrinsics"] = camera.matrix()
        geometry["baseline"] = np.float32(camera.baseline)
        if camera.disparity_offset is not None:
            geometry["disparity_offset"] = np.float32(camera.disparity_offset)
    return geometry | {kind: labels[kind] for kind in ("depth", "disparity") if kind in labels}
