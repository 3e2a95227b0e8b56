"""The URLs among a DataModule's arguments, each with its client and what it has listed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from visionfeed import storage
from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.listing.datasets import datasets_of, each_given, roots_of
from visionfeed.core.listing.source import Source
from visionfeed.core.samples.cache import Cache, Pixels
from visionfeed.core.samples.cache.layout import cache_folder
from visionfeed.core.samples.cache.store import Store
from visionfeed.errors import BadArgument
from visionfeed.formats.writing import is_inside
from visionfeed.storage import Mounts, Status
from visionfeed.storage.fetched import Piece
from visionfeed.storage.remote import Remote

_of_command: dict[str, Remote] | None = None  # within `listing_once`: by URL and options


def given_paths(options: Arguments) -> list[str]:
    """Every text that may name a place: a source's `images` or list file may lie apart from its root."""
    given: list[Any] = datasets_of(options)
    values = [getattr(it, field.name) for it in given if isinstance(it, Source) for field in fields(it)]
    return [os.fspath(value) for value in each_given(*given, *values) if isinstance(value, str | os.PathLike)]


def cache_for_listing(options: Arguments) -> Path | None:
    """The cache's folder, unless it is inside a dataset, which opening the cache will then refuse."""
    folder = cache_folder(options.cache)
    return None if folder is None or is_inside(folder, roots_of(options)) else folder


def remotes_of(options: Arguments) -> Mounts:
    """Nothing is requested yet."""
    urls: dict[str, str] = {}
    for path in given_paths(options):
        if storage.is_url(root := storage.absolute(path)):
            if "?" in path and urls.get(str(root), path) != path:
                raise BadArgument(f"two datasets are at {root}, but for their queries. Download one of them")
            urls[str(root)] = path
    if not urls:
        return Mounts(())
    folder = cache_for_listing(options)
    shelf = _CacheShelf(folder, options.cache_limit) if folder else None
    remotes = {} if _of_command is None else _of_command
    keys = [repr((url, options.storage_options)) for url in urls.values()]
    for key, url in zip(keys, urls.values(), strict=True):
        if key not in remotes:
            remotes[key] = Remote(url, options.storage_options, shelf)
    return Mounts.of_remotes(remotes[key] for key in keys)


@contextmanager
def listing_once() -> Iterator[None]:
    """For a command, which may make several DataModules of the same data."""
    global _of_command
    before, _of_command = _of_command, {}
    try:
        yield
    finally:
        _of_command = before


class _CacheShelf:
    """Label files lie among the cache's entries, within its limit. Its troubles are reported by those of pixels."""

    def __init__(self, folder: Path, limit_gb: float | None) -> None:
        self._cache = Cache(Store(folder, limit_gb), "fetched")

    def get(self, name: str, status: Status) -> bytes | None:
        found = self._cache.get(self._cache.name_of(name), _state(status), index=0)
        return found.arrays["bytes"].tobytes() if found else None

    def put(self, pieces: Sequence[Piece]) -> None:
        with self._cache.gathering_writes():
            for name, status, data in pieces:
                entry = Pixels({"bytes": np.frombuffer(data, np.uint8)}, (0, 0))
                self._cache.put(self._cache.name_of(name), _state(status), entry)


def _state(status: Iterable[int]) -> int:
    return xxh3_64_intdigest(str(list(status)).encode())
