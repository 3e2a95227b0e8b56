"""Tiles: training on random windows of large images, and evaluating the whole images at the same scale."""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from visionfeed.core.samples.cache.scenes import CachedScene, Scene
from visionfeed.core.samples.fields import ORIGINAL_SIZE, PIXEL_KINDS, Sample
from visionfeed.core.samples.moving import cropped, moved, padding_of
from visionfeed.core.samples.pixel_map import Place
from visionfeed.core.samples.recipe import Recipe, pick
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.geometry import Window, pad
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.windows import start_within

if TYPE_CHECKING:
    from visionfeed.core.samples.dataset import AnySet

RecipeT = TypeVar("RecipeT", bound=Recipe)

_LEFT_EMPTY = 0.2  # of the windows that show no object, from which a model learns the background
_UNFIXED = "the fixed step is left to each tile"  # a key among a scene's arrays


def with_tile(recipe: RecipeT, tile: int | None) -> RecipeT:
    """The recipe for tiles of this side."""
    return recipe if tile is None else recipe._with(_tile=tile)


def tiles_in(size: Size, tile: int) -> float:
    """How many have the area of an image. A side that is shorter than a tile takes a whole one."""
    return max(size[0] / tile, 1) * max(size[1] / tile, 1)


def random_tile(dataset: "AnySet", record: Any, rng: np.random.Generator) -> Sample:
    """A sample that looks to a recipe as if its file were this tile. A smaller image is padded."""
    tile, fields, fill = dataset.recipe._tile, dataset._fields, dataset.recipe.fill
    scene = scene_of(dataset, record)
    size = scene.summary.original_size
    window = _random_window(size, tile, dataset._spots_of_objects(record, scene.summary), rng)
    seen = window.clip(size)
    layers = {
        key: pad(part, seen.within(window), window.size, padding_of(fields[key], fill))
        for key, part in scene.part(seen).items()
    }
    others = dataset._fields_of_tile(record, scene.summary, window)
    sample = moved(layers | others, fields, Placement.of(size, window), fill, layers)
    if sample.pop(_UNFIXED, False):
        fixed = dataset.recipe.fixed_step(layers, record.files[0], True)
        sample = moved(sample, fields, Placement.of(window.size, size=size_of(fields.first_image(fixed))), made=fixed)
    return sample | {ORIGINAL_SIZE: window.size}


def fixed_by_tiles(dataset: "AnySet", arrays: Sample, fixed: Sample, path: str) -> Sample:
    """In place of `fixed`, where a user's fixed step has resized a whole image: it is meant for each tile."""
    recipe, fields = dataset.recipe, dataset._fields
    if added := [key for key in fields.keys_of(fixed, *PIXEL_KINDS) if key not in arrays]:
        raise BadArgument(
            f"with `tile`, a fixed_step cannot both resize the image and add {added[0]!r}, which may be that of the"
            " whole file. Resize in `training_step` instead"
        )
    if dataset.training:
        return arrays | {_UNFIXED: True}
    tile, size = recipe._tile, size_of(fields.first_image(arrays))
    tops, lefts = (range(0, side, tile) for side in size)
    windows = (Window(top, left, tile, tile) for top, left in product(tops, lefts))
    tiles = [recipe.fixed_step(cropped(arrays, fields, window, recipe.fill), path, False) for window in windows]
    height, width = np.rint(np.multiply(size, size_of(fields.first_image(tiles[0]))) / tile).astype(int).clip(min=1)
    rows = [tiles[start : start + len(lefts)] for start in range(0, len(tiles), len(lefts))]
    return fixed | {
        key: np.vstack([np.hstack([each[key] for each in row]) for row in rows])[:height, :width] for key in arrays
    }


def require_same_scale(before: Size, after: Size, place: Place) -> None:
    """A transform gets tiles in training and whole images in evaluation, which one size would scale differently."""
    left, top, right, bottom = place
    if (abs(np.abs([bottom - top, right - left]) * after - before) > 1).any():
        raise BadArgument(
            "with `tile`, an eval_transform gets whole images, and may not resize them. Leave that to the recipe, as"
            " in Plain(size=...), which resizes each tile and scales whole images by as much"
        )


def scene_of(dataset: "AnySet", record: Any) -> Scene | CachedScene:
    def decode() -> Scene:
        return Scene(dataset._decode(record), dataset._fields)

    if dataset.cache:
        with suppress(OSError):  # decoding reports the file
            return CachedScene(dataset.cache, record.files, dataset._decode_details(record), decode)
    return decode()


def _random_window(size: Size, tile: int, spots: Array, rng: np.random.Generator) -> Window:
    """Anywhere, but most of those that hold none of the objects' spots [N, 2] go to one of them instead."""
    window = _window_at(size, tile, [pick(rng, 0, side - 1) - tile // 2 for side in size])
    offsets = spots - window[:2]
    if not len(spots) or ((offsets >= 0) & (offsets < tile)).all(axis=1).any() or rng.random() < _LEFT_EMPTY:
        return window
    spot = spots[pick(rng, 0, len(spots) - 1)]
    return _window_at(size, tile, [int(place) - pick(rng, 0, tile - 1) for place in spot])


def _window_at(size: Size, tile: int, corner: list[int]) -> Window:
    """Moved into the image, so that its borders are seen often enough."""
    top, left = (start_within(side, tile, start) for start, side in zip(corner, size, strict=True))
    return Window(top, left, tile, tile)
