"""Random erasing (Zhong et al., 2020), as timm's `pixel` mode has it."""

from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np

from visionfeed.classification.recipes import crops
from visionfeed.core.samples.recipe import Recipe
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.geometry import Window

_AREAS = 0.02, 1 / 3
_ASPECTS = 0.3, 1 / 0.3
_QUANTILES = 1 << 16


def draw_erased_window(size: Size, rng: np.random.Generator) -> Window | None:
    shape = crops.random_shape(size, _AREAS, _ASPECTS, rng, margin=1)
    return crops.anywhere(shape, size, rng) if shape else None


def erase(image: Array, window: Window, recipe: Recipe, rng: np.random.Generator) -> Array:
    """Fill the window with noise that is standard normal after normalising, as far as the image's type holds it."""
    erased = image.copy(order="K")
    quantiles = rng.integers(_QUANTILES, size=(image.shape[2], *window.size), dtype=np.uint16)
    for channel, (mean, std) in enumerate(zip(recipe.mean, recipe.std, strict=True)):
        levels = _normal_levels(recipe._unit * mean, recipe._unit * std, image.dtype.name)
        erased[window.slices][..., channel] = levels.take(quantiles[channel])
    return erased


@lru_cache(256)
def _normal_levels(mean: float, std: float, dtype: str) -> Array:
    """The value at each quantile. Looking one up is several times faster than drawing a normal number."""
    levels = mean + std * _standard_normal()
    if np.issubdtype(dtype, np.integer):
        levels = levels.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return levels.astype(dtype)


@cache
def _standard_normal() -> Array:
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
