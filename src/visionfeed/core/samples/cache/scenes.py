"""A large image, of which a tile needs only a part. The cache keeps it in blocks, each of which is an entry."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from visionfeed.core.samples.cache.entry import Pixels
from visionfeed.core.samples.cache.lookup import Cache, state_of
from visionfeed.core.samples.fields import PIXEL_KINDS, Fields
from visionfeed.imaging.arrays import Array, Size, has_bands
from visionfeed.imaging.geometry import Window

_BLOCK = 320  # pixels a side. Smaller ones cost more files, and larger ones more bytes that a tile does not show.


class Scene:
    """An image that has been decoded. Its `summary` has the fields that are no images or maps."""

    def __init__(self, pixels: Pixels, fields: Fields) -> None:
        arrays, size = pixels
        self._layers = {
            key: arrays[key] for key in fields.keys_of(arrays, *PIXEL_KINDS) if arrays[key].shape[:2] == size
        }
        self.summary = Pixels({key: array for key, array in arrays.items() if key not in self._layers}, size)

    def part(self, window: Window) -> dict[str, Array]:
        """The images and maps in a window that lies inside the image."""
        return _joined([(Window(0, 0, *self.summary.original_size), self._layers)], window)


class CachedScene:
    """The same, from the cache. The image is decoded and stored if an entry that is needed is missing."""

    def __init__(self, cache: Cache, files: Sequence[str], details: object, decode: Callable[[], Scene]) -> None:
        self._cache = cache
        self._decode = decode
        self._name = cache.name_of(files, details)
        self._state = state_of(files)
        self._decoded: Scene | None = None
        self.summary = self._entry(self._name) or self._stored_anew().summary

    def part(self, window: Window) -> dict[str, Array]:
        blocks = []
        for place in _blocks_under(window, self.summary.original_size):
            block = None if self._decoded else self._entry(self._name_of(place))
            if block is None:
                return (self._decoded or self._stored_anew()).part(window)
            blocks.append((place, block.arrays))
        return _joined(blocks, window)

    def _stored_anew(self) -> Scene:
        scene = self._decoded = self._decode()
        size = scene.summary.original_size
        with self._cache.gathering_writes():
            for place in _blocks_under(Window(0, 0, *size), size):
                self._cache.put(self._name_of(place), self._state, Pixels(scene.part(place), size))
        self._cache.put(self._name, self._state, scene.summary)  # last, since `Cache.has` takes it for the whole
        return scene

    def _entry(self, name: str) -> Pixels | None:
        return self._cache.get(name, self._state, index=hash(name))

    def _name_of(self, block: Window) -> str:
        return self._cache.name_of(self._name, *block)


def _blocks_under(window: Window, size: Size) -> Iterator[Window]:
    tops, lefts = (range(span.start - span.start % _BLOCK, span.stop, _BLOCK) for span in window.slices)
    return (Window(top, left, _BLOCK, _BLOCK).clip(size) for top, left in product(tops, lefts))


def _joined(blocks: Sequence[tuple[Window, dict[str, Array]]], window: Window) -> dict[str, Array]:
    """New arrays, so that a tile does not keep its whole image in memory."""
    joined = {key: _empty(window.size, like) for key, like in blocks[0][1].items()}
    for place, arrays in blocks:
        source, target = window.within(place).clip(place.size), place.within(window).clip(window.size)
        for key, array in arrays.items():
            joined[key][target.slices] = array[source.slices]
    return joined


def _empty(size: Size, like: Array) -> Array:
    if has_bands(like):
        return np.empty((like.shape[2], *size), like.dtype).transpose(1, 2, 0)
    return np.empty((*size, *like.shape[2:]), like.dtype)
