"""Objects that a recipe's size would shrink too much, and the tiles that keep them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visionfeed.core.task import Tiling
from visionfeed.detection.boxes import boxes_in_pixels
from visionfeed.errors import DatasetError, DatasetWarning
from visionfeed.imaging.decode import read_size

if TYPE_CHECKING:
    from visionfeed.detection.dataset import DetectionSet

_SAMPLE_SIZE = 200  # images
_MOST_LOST = 0.5  # of all objects
_MOST_LOST_OF_A_CLASS = 0.9
_ENOUGH_OF_A_CLASS = 10  # objects, to judge it by
_LEAST_GAIN = 1.5  # in scale, for which tiles are worth their cost
_STRIDE = 32  # of most networks

# In pixels of the model's input.
_VISIBLE_SIDE = 4
_SMALL_EXTENT = 12  # half that of the finest priors
_GOOD_EXTENT = 24


class _Object(NamedTuple):
    image: str
    name: str
    side: float  # the shorter one, in pixels of the model's input
    extent: float  # the root of its area, in the same
    side_in_file: float
    extent_in_file: float


def require_visible_objects(dataset: "DetectionSet") -> None:
    """Some tiny objects are normal. Losing most of them, or nearly all of one class, is not."""
    tiling = needed_tiling(dataset)
    if tiling and isinstance(tiling.problem, DatasetError):
        raise tiling.problem


def needed_tiling(dataset: "DetectionSet") -> Tiling | None:
    """Its problem is an error if objects are lost, and a warning if most are so small that few would be found."""
    limits = dataset.recipe._limits
    objects = list(_sampled_objects(dataset, limits.zoom)) if limits else []
    if not limits or not objects:
        return None
    for title, group, most_lost in _groups(objects):
        lost = [each for each in group if each.side <= limits.least_side]
        if len(lost) > most_lost * len(group):
            usual = _usual(lost)
            tile = _tile_for(usual, limits.size, limits.zoom)
            enough = math.ceil(limits.size * _VISIBLE_SIDE / usual.side / _STRIDE) * _STRIDE
            cause = (
                f"has objects that are too small to train on at the recipe's size of {limits.size}: {len(lost)} of"
                f" {len(group)} sampled {title} shrink to about {usual.side:.1f} pixels"
            )
            remedy = f"Write tile={tile}, or recipe=YOLO(size={enough}), or leave such classes out"
            return Tiling(tile, DatasetError(usual.image, cause, remedy, "small objects"))

    usual = _usual(objects)
    if usual.extent >= _SMALL_EXTENT or usual.extent_in_file * limits.zoom < _LEAST_GAIN * usual.extent:
        return None
    tile = _tile_for(usual, limits.size, limits.zoom)
    cause = (
        f"has objects of about {usual.extent_in_file:.0f} pixels, which shrink to {usual.extent:.1f} at the recipe's"
        f" size of {limits.size}"
    )
    return Tiling(tile, DatasetWarning(usual.image, cause, f"Write tile={tile}", "small objects"))


def _groups(objects: list[_Object]) -> Iterator[tuple[str, list[_Object], float]]:
    yield "objects", objects, _MOST_LOST
    for name in dict.fromkeys(each.name for each in objects):
        of_class = [each for each in objects if each.name == name]
        if len(of_class) >= _ENOUGH_OF_A_CLASS:
            yield f"objects of the class {name!r}", of_class, _MOST_LOST_OF_A_CLASS


def _usual(objects: list[_Object]) -> _Object:
    """With the median of each measure."""
    return _Object(objects[0].image, objects[0].name, *np.median([each[2:] for each in objects], axis=0).tolist())


def _tile_for(usual: _Object, size: int, zoom: float) -> int:
    """The largest in which the object is easy to find. Pixels are enlarged only if it would be lost otherwise."""
    scale = max(min(_GOOD_EXTENT / usual.extent_in_file / zoom, 1), _VISIBLE_SIDE / usual.side_in_file / zoom)
    tile = max(int(size / scale), 1)
    return tile if tile <= size else max(size, tile - tile % _STRIDE)


def _sampled_objects(dataset: "DetectionSet", zoom: float) -> Iterator[_Object]:
    for record in dataset.records.sample(_SAMPLE_SIZE):
        with suppress(DatasetError):  # a bad file is reported when it is loaded
            size = read_size(record.image, labelled_at=record.size)
            boxes = boxes_in_pixels(record, size)
            in_file = boxes[:, 2:] - boxes[:, :2]
            at_input = in_file * zoom * np.divide(dataset.recipe._scaled_size(size), size)[::-1]
            measures = [it for sides in (at_input, in_file) for it in (sides.min(axis=1), sides.prod(axis=1) ** 0.5)]
            for name, row in zip(record.labels or (), np.transpose(measures).tolist(), strict=True):
                yield _Object(record.image, name, *row)
