"""Running a user's own transform, repeatably."""

import copy
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format

from visionfeed.core.samples.fields import FLIP_ORDER, MAP_KINDS, OBJECT_KINDS, SHAPE_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.following import require_shapes_moved
from visionfeed.core.samples.objects import around_shapes, flip_order_of, with_objects
from visionfeed.core.samples.pipelines import is_pipeline
from visionfeed.core.samples.returned import check_image
from visionfeed.core.samples.tv_points import Points
from visionfeed.errors import BadArgument, require
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.bands import Layout

Transform = Callable[[dict[str, Any]], Mapping[str, Any]]

_FIRST_CHECKED = 32  # samples in each process, since a transform may leave most of them alone
_CHECK_INTERVAL = 128


class TransformRunner:
    """One set's transform, as a function of a sample and its generator."""

    def __init__(self, transform: Transform, fields: Fields, zero_is_background: bool) -> None:
        self.transform, self._fields = transform, fields
        self._pipeline = None
        self._calls = self._chances_to_check = 0
        if is_pipeline(transform):
            from visionfeed.core.samples.pipelines.pipeline import Pipeline

            self._pipeline = Pipeline(transform, fields, zero_is_background)

    @property
    def normalizes(self) -> bool:
        """Whether its images are finished."""
        return self._pipeline is not None and self._pipeline.normalizes

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """The result has an `original_box` if the transform itself tells where it has put the image."""
        if self._pipeline and not self._pipeline.has_own_code:
            return self._applied(sample, rng)
        self._calls += 1
        again = self._applied(sample, copy.deepcopy(rng)) if self._calls <= _FIRST_CHECKED else None
        result = self._applied(sample, rng)
        if again and not all(np.array_equal(result[key], again[key], equal_nan=True) for key in _arrays_in(result)):
            raise BadArgument(
                "the transform does not repeat, so it has a random generator of its own, which would break resuming."
                " Seed that from a global one at each call, such as `random`. Give an albumentations Compose itself as"
                " the transform, without a function around it"
            )
        return result

    def is_check_due(self) -> bool:
        """For a check that runs the transform again, which training can afford for few samples but the first."""
        self._chances_to_check += 1
        return self._chances_to_check <= _FIRST_CHECKED or self._chances_to_check % _CHECK_INTERVAL == 0

    def _applied(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if not self._pipeline:
            return apply(self.transform, sample, self._fields, rng)
        seeds = rng.integers(2**32, size=3).tolist()
        with _global_generators_seeded(seeds) if self._pipeline.has_own_code else nullcontext():
            result = self._pipeline(sample, seeds)
        for key in self._fields.keys_of(sample, Kind.IMAGE):
            dtype = "uint8" if sample[key].dtype == np.uint8 and not self.normalizes else "float32"
            check_image(result[key], "a transform", Layout(sample[key].shape[-3], dtype))
        return result


def _arrays_in(sample: Sample) -> list[str]:
    return [key for key in sample if key != FLIP_ORDER]


def apply(transform: Transform, sample: Sample, fields: Fields, rng: np.random.Generator) -> Sample:
    """Call the transform on `tv_tensors`, by which torchvision knows how to move each field."""
    sample = sample | {key: _as_transforms_take_it(sample[key]) for key in fields.keys_of(sample, Kind.IMAGE)}
    seeds = rng.integers(2**32, size=3).tolist()
    result = _called(transform, sample, fields, seeds)
    boxes, labels = fields.main_key(sample, Kind.BOXES), fields.main_key(sample, Kind.PER_OBJECT)
    if not (boxes and labels and fields.keys_of(sample, *SHAPE_KINDS)):
        return result
    rows = np.arange(len(sample[labels]))
    if len(result[labels]) != len(rows):  # SanitizeBoundingBoxes does not say which objects it has dropped
        rows = _called(transform, sample | {labels: rows}, fields, seeds)[labels]
        if not np.array_equal(sample[labels].take(rows, mode="clip"), result[labels]):
            return result
        unfiltered = [key for key in fields.keys_of(sample, *OBJECT_KINDS) if len(result[key]) != len(rows)]
        result |= {key: result[key][rows] for key in unfiltered}
    before = with_objects(sample, fields, rows)
    if len(result[boxes]) != len(rows) or np.array_equal(result[boxes], before[boxes]):
        return result
    return result | {boxes: around_shapes(result[boxes], result, before, fields)}


def _called(transform: Transform, sample: Sample, fields: Fields, seeds: list[int]) -> Sample:
    given = _to_tv_tensors(sample, fields)
    with _global_generators_seeded(seeds):
        returned = transform(dict(given))
    if not isinstance(returned, Mapping) or not set(given) <= set(returned):
        raise ValueError(f"a transform must return a dict with the keys that it was given: {', '.join(given)}")
    require_shapes_moved(given, dict(returned), fields, "the transform")
    image = fields.first_image(sample)
    layout = Layout(image.shape[-3], image.dtype.name)
    return {key: _to_array(key, value, fields[key], layout) for key, value in returned.items()}


def to_tensors(sample: Sample) -> dict[str, Tensor]:
    """Copies, since the arrays may be views of the read-only cache."""
    return {key: torch.from_numpy(np.array(value, order="C")) for key, value in sample.items()}


@contextmanager
def _global_generators_seeded(seeds: list[int]) -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    torch_state = torch.get_rng_state()
    python_seed, numpy_seed, torch_seed = seeds
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    torch.default_generator.manual_seed(torch_seed)  # torch.manual_seed would reseed the GPUs too
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(torch_state)


def _as_transforms_take_it(image: Array) -> Array:
    """Libraries have few operations for 16 bits, and float32 holds each such value exactly."""
    return image if image.dtype == np.uint8 else image.astype(np.float32, copy=False)


def _to_tv_tensors(sample: Sample, fields: Fields) -> dict[str, Tensor]:
    tensors = to_tensors({key: value for key, value in sample.items() if key != FLIP_ORDER})
    for key in fields.keys_of(sample, Kind.IMAGE):
        tensors[key] = tv_tensors.Image(tensors[key])
    for key in fields.keys_of(sample, *MAP_KINDS, Kind.MASKS) + fields.object_maps(sample, fields.image_size(sample)):
        tensors[key] = tv_tensors.Mask(tensors[key])
    for key in fields.keys_of(sample, Kind.BOXES):
        tensors[key] = tv_tensors.BoundingBoxes(tensors[key], format="XYXY", canvas_size=fields.image_size(sample))
    for key in fields.keys_of(sample, Kind.KEYPOINTS, Kind.ORIENTED_BOXES):
        tensors[key] = Points.of(tensors[key], fields.image_size(sample), flip_order_of(key, sample, fields))
    return tensors


def _to_array(key: str, value: object, kind: Kind, layout: Layout) -> Array:
    if kind is Kind.BOXES and isinstance(value, tv_tensors.BoundingBoxes):
        value = convert_bounding_box_format(value, new_format=tv_tensors.BoundingBoxFormat.XYXY)
    array = np.asarray(value)
    require(array.dtype.kind in "biuf", f"{key!r} from a transform", value, "a tensor, an array or a number")
    if kind is Kind.IMAGE:
        check_image(array, "a transform", layout)
    return array
