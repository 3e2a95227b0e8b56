"""One stereo sample, from its record to its arrays."""

from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.loading.collate import Sample
from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.errors import DatasetError, require
from visionfeed.imaging.arrays import Array, Size, planar
from visionfeed.imaging.decode import read_image
from visionfeed.imaging.geometry import resize
from visionfeed.stereo.camera import Camera
from visionfeed.stereo.recipe import StereoRecipe
from visionfeed.stereo.record import StereoRecord
from visionfeed.stereo.truth import read_truth


class StereoBatch(TypedDict):
    left: Tensor  # float32 [B, 3, H, W]
    right: NotRequired[Tensor]  # the same; prediction may lack it
    intrinsics: NotRequired[Tensor]  # float32 [B, 3, 3], true for these pixels; where there is calibration
    baseline: NotRequired[Tensor]  # float32 [B], metres
    depth: NotRequired[Tensor]  # float32 [B, H0, W0], metres at the original size, in evaluation; 0 is unknown
    disparity: NotRequired[Tensor]  # the same, in original pixels
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    index: Tensor  # int64 [B], into the loader's dataset


class StereoSet(ImageSet[StereoRecord, StereoRecipe]):
    @property
    def decode_settings(self) -> Size:
        return self.recipe.size[0], self.recipe.size[1]

    def decode(self, record: StereoRecord) -> Pixels:
        height, width = self.decode_settings
        views, size = _read_views(record, at_least=(2 * height, 2 * width))
        return Pixels(tuple(planar(resize(view, (height, width))) for view in views), size)

    def build(self, record: StereoRecord, pixels: Pixels, rng: np.random.Generator) -> Sample:
        views = list(pixels.arrays)
        camera = record.camera and record.camera.resized(pixels.original_size, self.decode_settings)
        if self.training:
            *views, camera = self.recipe.augment(views[0], views[1], camera, rng)
        sample, size = self.transformed(_views(views), rng), views[0].shape[:2]
        if self.transform:
            shapes = {sample[key].shape[1:] for key in _views(views)}
            require(shapes == {size}, "the size from a stereo transform", shapes, f"{size}: it may only change colours")
        sample["size"], sample["original_size"] = size, pixels.original_size
        return sample | _geometry(record, camera, pixels.original_size)

    def original(self, record: StereoRecord) -> Sample:
        views, size = _read_views(record)
        return _views(views) | _geometry(record, record.camera and record.camera.resized(size, size), size)


def _read_views(record: StereoRecord, at_least: Size | None = None) -> tuple[list[Array], Size]:
    views = [read_image(path, at_least=at_least) for path in record.files]
    (height, width), (right_height, right_width) = views[0].size, views[-1].size
    if views[0].size != views[-1].size:
        cause = f"is {right_width}x{right_height} and its left view is {width}x{height}"
        raise DatasetError(record.files[-1], cause, "Use a rectified pair", "size mismatch")
    return [view.image for view in views], views[0].size


def _views(views: list[Array]) -> Sample:
    return {key: view.transpose(2, 0, 1) for key, view in zip(("left", "right"), views, strict=False)}


def _geometry(record: StereoRecord, camera: Camera | None, original_size: Size) -> Sample:
    sample: Sample = {"intrinsics": camera.matrix(), "baseline": np.float32(camera.baseline)} if camera else {}
    if record.truth:
        sample[record.truth.kind] = read_truth(record.truth, original_size)
    return sample
