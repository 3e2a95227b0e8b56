"""What is particular to a stereo sample: its two views, its camera and its ground truth."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NotRequired, TypedDict

import numpy as np
from torch import Tensor

from visionfeed.core.samples.cache import Pixels
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.fields import ORIGINAL_SIZE, SIZE, Fields, Kind, Sample
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, Place
from visionfeed.core.samples.recipe import fields_of
from visionfeed.errors import DatasetError
from visionfeed.formats.views import Truth
from visionfeed.imaging.arrays import Array, Size, channels_first, size_of
from visionfeed.imaging.decode import read_image
from visionfeed.stereo.recipes.base import READ_NEIGHBORS, RIGHT_DISPARITY, TWINS, StereoRecipe
from visionfeed.stereo.record import Neighbor, StereoRecord
from visionfeed.stereo.truth import read_truth


class StereoBatch(TypedDict):
    left: Tensor  # float32 [B, 3, H, W]
    right: NotRequired[Tensor]  # the same; prediction and one camera's video may lack it
    neighbors: NotRequired[Tensor]  # float32 [B, F, 3, H, W], Monodepth2's frames from the camera that `left` shows
    has_neighbor: NotRequired[Tensor]  # bool [B, F], in evaluation; where it is False, the neighbour repeats `left`
    left_augmented: NotRequired[Tensor]  # Monodepth2's recoloured twins
    right_augmented: NotRequired[Tensor]
    neighbors_augmented: NotRequired[Tensor]
    intrinsics: NotRequired[Tensor]  # float32 [B, 3, 3], true for these pixels; where there is calibration
    baseline: NotRequired[Tensor]  # float32 [B], metres
    disparity_offset: NotRequired[Tensor]  # float32 [B]: depth = fx * baseline / (disparity + offset), in these pixels
    depth: NotRequired[Tensor]  # float32 [B, H0, W0], metres at the original size, in evaluation; 0 is unknown
    disparity: NotRequired[Tensor]  # the same, in original pixels. In RAFTStereo's training: [B, H, W], for these
    size: Tensor  # int64 [B, 2]: height and width inside the batch's padding
    original_size: Tensor  # int64 [B, 2]: on disk
    original_box: NotRequired[Tensor]  # float32 [B, 4]: where the file's image lies, if evaluation crops or pads
    index: Tensor  # int64 [B], into the loader's dataset


class StereoSet(ImageSet[StereoRecord, StereoRecipe]):
    _record_labels_have_places = True
    _hidden_from_transform = "camera", "depth", "disparity", READ_NEIGHBORS, RIGHT_DISPARITY
    _must_stay = (
        "a stereo transform may only change colours, and this one has resized, moved or exchanged frames. Leave that to"
        " the recipe, which keeps the camera true: `size` resizes, and `mirror` flips a pair and swaps the views"
    )

    @cached_property
    def _fields(self) -> Fields:
        """Disparity lies on the sample's own pixels only in training."""
        fields = fields_of(self.recipe)
        return Fields(fields, disparity=Kind.DENSE_MAP) if self.training else fields

    def _read_files(self, record: StereoRecord, at_least: Size | None) -> Pixels:
        left = read_image(record.left, at_least=at_least, read_as=self.read_as)
        if record.right is None:
            return Pixels({"left": left.image}, left.size)
        right = read_image(record.right, at_least=at_least, read_as=self.read_as)
        if right.size != left.size:
            cause = f"is {right.size[1]}x{right.size[0]} and its left view is {left.size[1]}x{left.size[0]}"
            raise DatasetError(record.right, cause, "Use a rectified pair", "size mismatch")
        return Pixels({"left": left.image, "right": right.image}, left.size)

    def _labels_of(self, record: StereoRecord, pixels: Pixels) -> Sample:
        labels: Sample = {"camera": None}
        if record.camera:
            labels["camera"] = record.camera.resized(pixels.original_size, size_of(pixels.arrays["left"]))
        if record.truth:
            labels[record.truth.kind] = self._read_truth(record.truth, pixels.original_size)
        if self.training and record.truth and record.truth.right:
            labels[RIGHT_DISPARITY] = self._read_truth(record.truth.right, pixels.original_size)
        if record.neighbors:  # decoded only once the recipe has chosen the camera
            labels[READ_NEIGHBORS] = partial(self._read_neighbors, record, pixels)
        if record.neighbors and not self.training:
            labels["has_neighbor"] = np.array([neighbor is not None for neighbor in record.neighbors])
        return labels

    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        return sample | {SIZE: hidden[SIZE], ORIGINAL_SIZE: hidden[ORIGINAL_SIZE]} | _geometry(hidden)

    def _original(self, record: StereoRecord) -> Sample:
        pixels = self._read_files(record, at_least=None)
        views = {key: channels_first(view) for key, view in pixels.arrays.items()}
        return views | _geometry(self._labels_of(record, pixels))

    def _after_transform(self, sample: Sample, rng: np.random.Generator) -> tuple[Sample, Place]:
        """Where frames have twins, the transform gets those under the plain keys, and the clean frames stay clean."""
        if not self.transform:
            return sample, WHOLE_SAMPLE
        clean = {key: sample[key] for key, twin in TWINS.items() if twin in sample}
        given = dict(sample)
        for key in clean:
            given[key] = given.pop(TWINS[key])
        transformed, place = super()._after_transform(given, rng)
        return transformed | {TWINS[key]: transformed[key] for key in clean} | clean, place

    def _cache_the_rest(self, record: StereoRecord, pixels: Pixels) -> None:
        if self.training:
            self._labels_of(record, pixels)
        for neighbor in record.neighbors:
            if neighbor and neighbor.position is None:
                for path in filter(None, (neighbor.left, neighbor.right)):
                    self._in_own_entry([path], None, partial(self._decode_frame, path))

    def _in_own_entry(self, files: list[str], details: object, decode: Callable[[], Pixels]) -> Pixels:
        """For what a sample needs besides its two views."""
        return self.cache.load(hash(files[0]), files, details, decode) if self.cache else decode()

    def _read_truth(self, truth: Truth, size: Size) -> Array:
        """Only training caches it, since evaluation reads it seldom."""
        if not (self.training and truth.path):
            return read_truth(truth, size)
        files = [truth.path, truth.visible] if truth.visible else [truth.path]
        details = truth.kind, truth.levels, size
        pixels = self._in_own_entry(files, details, lambda: Pixels({"truth": read_truth(truth, size)}, size))
        return pixels.arrays["truth"]

    def _decode_frame(self, path: str) -> Pixels:
        return self._decode(StereoRecord(path, left=path))

    def _read_neighbors(self, record: StereoRecord, own: Pixels, view: str) -> Array:
        frames = []
        for neighbor in record.neighbors:
            frames.append(self._read_neighbor(neighbor, view, own.original_size) if neighbor else own.arrays[view])
        return np.stack(frames)

    def _read_neighbor(self, neighbor: Neighbor, view: str, size: Size) -> Array:
        path = getattr(neighbor, view)
        pixels = None
        if neighbor.position is None:
            pixels, view = self._in_own_entry([path], None, partial(self._decode_frame, path)), "left"
        elif self.cache:
            record = self.records[neighbor.position]
            pixels = self.cache.find(neighbor.position, record.files, self._decode_details(record))
        if pixels is None:
            pixels, view = self._decode_frame(path), "left"
        if pixels.original_size != size:
            height, width = pixels.original_size
            cause = f"is {width}x{height} and its neighbour is {size[1]}x{size[0]}"
            raise DatasetError(path, cause, "Keep each video in a folder of its own", "size mismatch")
        return pixels.arrays[view]


def _geometry(labels: Sample) -> Sample:
    """The camera and the ground truth as a batch has them."""
    geometry: Sample = {}
    if camera := labels.get("camera"):
        geometry["intrinsics"] = camera.matrix()
        if camera.baseline:
            geometry["baseline"] = np.float32(camera.baseline)
        if camera.disparity_offset is not None:
            geometry["disparity_offset"] = np.float32(camera.disparity_offset)
    return geometry | {key: labels[key] for key in ("depth", "disparity") if key in labels}
