"""Checking what a recipe or a transform has returned, since either may be a user's own code."""

import numpy as np

from visionfeed.core.samples.fields import MAP_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.recipe import Recipe
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Array, channels_first
from visionfeed.imaging.bands import Layout


def in_batch_layout(sample: Sample, recipe: Recipe, fields: Fields) -> Sample:
    """The result of a recipe's step, with the channels first and the boxes in float32."""
    if not isinstance(sample, dict):
        raise ValueError(f"each step of a recipe must return its sample as a dict, not {type(sample).__name__}")
    laid_out = dict(sample)
    maps = []
    for key, value in sample.items():
        kind = fields.get(key)
        if kind is None:
            _refuse_undeclared_image(key, value)
        elif kind is Kind.IMAGE:
            laid_out[key] = channels_first(value)
            check_image(laid_out[key], "a recipe", recipe._layout)
        elif kind is Kind.BOXES:
            laid_out[key] = np.asarray(value, np.float32)
        elif kind in MAP_KINDS:
            maps.append(key)
    for key in maps:
        if laid_out[key].shape != fields.image_size(laid_out):
            raise BadArgument(
                f"the {key!r} from {type(recipe).__name__} has another size than its image. Move it with the image, as"
                " `resized` and `cropped` do, or declare it as Kind.PLAIN"
            )
    return laid_out


def check_image(image: Array, origin: str, expected: Layout) -> None:
    """An image [C, H, W], or a stack of them."""
    if image.dtype != expected.dtype or image.ndim < 3 or image.shape[-3] != expected.bands:
        raise ValueError(
            f"{origin} must return images as {expected.dtype} with {expected.bands} channels,"
            f" not {image.dtype} {list(image.shape)};"
            " the loader normalises afterwards, with the recipe's mean and std"
        )


def _refuse_undeclared_image(key: str, value: object) -> None:
    if isinstance(value, np.ndarray) and value.ndim >= 3 and value.shape[-1] == 3 and value.dtype == np.uint8:
        raise BadArgument(
            f"the {key!r} from a recipe looks like an image. Give the recipe field_kinds = {{{key!r}: Kind.IMAGE}} to"
            " have it normalised, or Kind.PLAIN to leave it as it is"
        )
