"""Running a user's own step in evaluation, and learning where it has put the image."""

import copy
from collections.abc import Callable

import numpy as np

from visionfeed.core.samples.fields import ORIGINAL_BOX, Fields, Kind, Sample
from visionfeed.core.samples.pixel_map import Place
from visionfeed.core.samples.probing import find_place
from visionfeed.imaging.arrays import Array, channels_first, size_of


def follow_step(step: Callable[[Sample], Sample], sample: Sample, fields: Fields) -> Sample:
    """The result of a recipe's evaluation step, with an `original_box` even if the step has recorded none."""
    evaluated = step(dict(sample))
    if not isinstance(evaluated, dict) or ORIGINAL_BOX in evaluated:
        return evaluated
    key = fields.keys_of(sample, Kind.IMAGE)[0]

    def on_picture(picture: Array) -> Array:
        return np.asarray(step(sample | {key: picture})[key])

    return evaluated | {ORIGINAL_BOX: find_place(on_picture, size_of(sample[key]), size_of(evaluated[key]))}


def follow_transform(
    transform: Callable[[Sample, np.random.Generator], Sample], sample: Sample, fields: Fields, rng: np.random.Generator
) -> tuple[Sample, Place]:
    """The transform's result, and where the image that it was given lies in that. Images have the channels first."""
    unused_rng = copy.deepcopy(rng)
    transformed = transform(sample, rng)
    key = fields.keys_of(sample, Kind.IMAGE)[0]

    def on_picture(picture: Array) -> Array:
        result = transform(sample | {key: channels_first(picture)}, copy.deepcopy(unused_rng))
        return np.asarray(result[key]).transpose(1, 2, 0)

    return transformed, find_place(on_picture, fields.image_size(sample), fields.image_size(transformed))
