"""Which bands a dataset has, their statistics, and what they change in a recipe."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

import numpy as np

from visionfeed.core.listing.index import Index
from visionfeed.core.origin import is_built_in
from visionfeed.core.samples.moments import Moments
from visionfeed.core.samples.normalization import Normalization
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Recipe
from visionfeed.errors import BadArgument, DatasetError, require
from visionfeed.imaging.arrays import channels_first
from visionfeed.imaging.bands import RGB, Bands, Layout
from visionfeed.imaging.decode import read_image, read_layout, read_raster

T = TypeVar("T")
RecipeT = TypeVar("RecipeT", bound=Recipe)
Wanted = Literal["all"] | Sequence[int] | None  # the argument `bands`

_ALWAYS_PHOTOS = ".jpg", ".jpeg", ".png"
_VOTERS = 9  # images, so that an odd one is reported and does not decide
_MOST_IMAGES = 256  # for the statistics
_LEAST_IMAGES = 4
_ENOUGH_VALUES = 1 << 27
_CONSTANT = 1e-6  # of a band's mean: a smaller deviation is a matter of rounding
_LEAST_STD = 1e-30  # that float32 can divide by


def holds_bands(records: Index[Any]) -> bool:
    """Whether most images are no photos, so that they are read as bands by default."""
    paths = [str(record.files[0]) for record in records.sample(_VOTERS)]
    votes = []
    for path in paths:
        with suppress(DatasetError):  # a bad file is reported when it is loaded
            raster = None if path.lower().endswith(_ALWAYS_PHOTOS) else read_raster(path)
            votes.append(raster is not None and not raster.is_photo)
    return 2 * sum(votes) > len(votes)


def find_bands(records: Index[Any], wanted: Wanted) -> Bands:
    """Without their statistics."""
    layouts = {}
    for path, layout in _each_readable(records, read_layout):
        layouts[path] = layout
        if len(layouts) == _VOTERS:
            break
    [(usual, _)] = Counter(layouts.values()).most_common(1)
    chosen = _indices(wanted, usual)
    if max(chosen) >= usual.bands:
        path = next(path for path, layout in layouts.items() if layout == usual)
        remedy = f"Bands are counted from 0, so give numbers up to {usual.bands - 1}, or bands='all'"
        raise DatasetError(path, f"has {usual}, and so no band {max(chosen)}", remedy, "other bands")
    return Bands(usual, chosen)


def measured(bands: Bands, records: Index[Any], recipe: Recipe, normalization: Normalization | None) -> Bands:
    """With the recipe's statistics or, if it gives none, those of some images that are the same every time."""
    if given := _given(recipe, normalization, bands):
        return given
    moments, values = Moments(), 0
    images = _each_readable(records, lambda path: read_image(path, read_as=bands).image)
    for count, (_, image) in enumerate(images, 1):
        moments += Moments.of_image(channels_first(image))
        values += image.size
        if values >= _ENOUGH_VALUES and count >= _LEAST_IMAGES:
            break
    mean, std = np.array(moments.mean_and_std(), np.float32).tolist()  # rounded, as processors differ in their sums
    return dataclasses.replace(bands, mean=tuple(mean), std=usable_std(mean, std))


def usable_std(mean: Sequence[float], std: Sequence[float]) -> tuple[float, ...]:
    """A constant band is only shifted."""
    return tuple(
        spread if spread > max(_CONSTANT * abs(middle), _LEAST_STD) else 1.0
        for middle, spread in zip(mean, std, strict=True)
    )


def as_stored(bands: Bands | None) -> dict[str, Any]:
    """For a checkpoint. RGB is an empty dict, as in checkpoints from before bands were read."""
    return dataclasses.asdict(bands) | {"layout": tuple(bands.layout)} if bands else {}


def restored(
    stored: Mapping[str, Any], wanted: Wanted, recipe: Recipe, normalization: Normalization | None
) -> Bands | None:
    """A checkpoint's bands, which the arguments must not contradict."""
    bands = None
    if stored:
        bands = Bands(Layout(*stored["layout"]), *(tuple(stored[key]) for key in ("chosen", "mean", "std")))
    if wanted is not None and (bands is None or _indices(wanted, bands.layout) != bands.chosen):
        cause = f"was trained on {f'the bands {bands.chosen}' if bands else 'RGB'}, and not with bands={wanted!r}"
        remedy = "Leave out `bands`. To train on others, start a new run from its weights"
        raise DatasetError("checkpoint", cause, remedy, "checkpoint")
    return bands and (_given(recipe, normalization, bands) or bands)


def with_bands(recipe: RecipeT, bands: Bands | None, normalization: Normalization | None = None) -> RecipeT:
    """The recipe for these images: in their units, and without the steps that assume RGB.

    A pipeline's normalisation takes the place of its own. Bands have that among their statistics already.
    """
    if bands is None and normalization:
        return _normalized_as(recipe, normalization)
    if bands is None:
        if dataclasses.is_dataclass(type(recipe)):  # a plain class of a user's may normalise as it likes
            for name, values in (("mean", recipe.mean), ("std", recipe.std)):
                require(_suits_rgb(values), f"the recipe's {name}", values, "3 numbers in 0..1 for RGB images")
        return recipe
    return recipe._with(**recipe.without_rgb)._with(_bands=bands, mean=bands.mean, std=bands.std, fill=bands.fill)


def _indices(wanted: Wanted, layout: Layout) -> tuple[int, ...]:
    return tuple(range(layout.bands) if wanted is None or isinstance(wanted, str) else wanted)


def _given(recipe: Recipe, normalization: Normalization | None, bands: Bands) -> Bands | None:
    if not normalization or normalization.per_image:
        return _given_by(recipe, bands)
    mean, std = normalization.in_pixels(bands.layout)
    _require_same(_given_by(recipe, bands), mean, std)
    return dataclasses.replace(bands, mean=mean, std=std)


def _normalized_as(recipe: RecipeT, normalization: Normalization) -> RecipeT:
    mean, std = (tuple(round(value / 255, 12) for value in values) for values in normalization.in_pixels(RGB))
    is_chosen = (tuple(recipe.mean), tuple(recipe.std)) != (type(recipe).mean, type(recipe).std)
    _require_same(recipe if is_chosen and not normalization.per_image else None, mean, std)
    return recipe._with(mean=mean, std=std, fill=tuple(round(255 * min(max(each, 0), 1)) for each in mean))


def _require_same(chosen: Recipe | Bands | None, mean: Sequence[float], std: Sequence[float]) -> None:
    if chosen and not np.allclose((chosen.mean, chosen.std), (mean, std)):
        raise BadArgument(
            f"the recipe has mean={chosen.mean} and std={chosen.std}, and the pipeline normalises with mean={mean} and"
            f" std={std}. Images are normalised once, so leave out the recipe's numbers or the pipeline's Normalize"
        )


def _given_by(recipe: Recipe, bands: Bands) -> Bands | None:
    """A recipe's own numbers and ImageNet's are for photos, even where there are three bands."""
    mean, std, count = tuple(recipe.mean), tuple(recipe.std), len(bands.chosen)
    own: Any = next(base for base in type(recipe).__mro__ if is_built_in(base))
    is_published = mean in (IMAGENET_MEAN, own.mean) and std in (IMAGENET_STD, own.std)
    if is_published or (count != 3 and _suits_rgb(mean) and _suits_rgb(std)):
        return None
    if not len(mean) == len(std) == count or mean == IMAGENET_MEAN or std == IMAGENET_STD:
        raise BadArgument(
            f"the images have {count} channels, so give the recipe {count} numbers as mean and {count} as std, in the"
            f" files' units, or neither to have them measured. It has mean={mean} and std={std}"
        )
    return dataclasses.replace(bands, mean=tuple(map(float, mean)), std=tuple(map(float, std)))


def _suits_rgb(values: Sequence[float]) -> bool:
    return len(values) == 3 and all(0 <= value <= 1 for value in values)


def _each_readable(records: Index[Any], read: Callable[[str], T]) -> Iterator[tuple[str, T]]:
    """Of a sample of the images. A bad file is reported when it is loaded, unless all are bad."""
    errors = []
    paths = [str(record.files[0]) for record in records.sample(_MOST_IMAGES)]
    for path in paths:
        try:
            yield path, read(path)
        except DatasetError as error:
            errors.append(error)
    if len(errors) == len(paths):
        raise errors[0]
