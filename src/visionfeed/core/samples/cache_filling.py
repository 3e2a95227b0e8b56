"""Finding the cache file of a dataset, and filling it if there is none or its inputs have changed."""

import inspect
import os
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import xxhash
from filelock import FileLock

from visionfeed.core.samples import cache
from visionfeed.core.samples.cache import Cache
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.recipe import Recipe, is_users_own
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError

_REMEDY = "Make room, give another folder, or leave `cache` out"
_TRIAL_SAMPLES = 8
_FORMAT_1_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.v1\.(pixels|damaged)")
_FIXED_STEPS = "fixed_step", "prepare"


def open_cache(dataset: AnySet, folder: Path, workers: int) -> Cache:
    """One process fills the cache while the others wait."""
    identity, state = _keys(dataset)
    path = folder / f"{identity}-{state}.v{cache.VERSION}.pixels"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{identity}.lock"):
            if not path.exists() or cache.damage_mark(path).exists():
                _remove_outdated(folder, identity)
                _fill(dataset, path, workers)
            return Cache(path, len(dataset))
    except OSError as error:
        raise DatasetError(folder, f"the cache cannot be written ({error.strerror})", _REMEDY, "cache") from None


def _keys(dataset: AnySet) -> tuple[str, str]:
    """One key for which samples these are and how they are decoded, and one for the state of their inputs."""
    recipe = dataset.recipe
    settings = [
        type(dataset).__name__,
        len(dataset.classes),
        dataset.pixel_range,
        dataset.decode_details(dataset.records[0]),  # shows the source's options, such as cropping to a box
        recipe.least_size(dataset.training),
        recipe._fixed_settings(dataset.training),
    ]
    code = [cv2.__version__]
    if any(is_users_own(recipe, step) for step in _FIXED_STEPS):
        settings += [dataset.training, re.sub(r" at 0x\w+", "", str(recipe.settings()))]
        code += [_source_code(recipe), *_trial_digests(dataset)]
    identity = xxhash.xxh3_64(ascii(settings).encode())
    state = xxhash.xxh3_64(ascii(code).encode())
    for record in dataset.records:
        identity.update(ascii(record.files).encode())
        state.update(ascii(dataset.decode_details(record)).encode())
        for file in record.files:
            with suppress(OSError):  # decoding reports it
                status = os.stat(file)
                state.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return identity.hexdigest(), state.hexdigest()


def _source_code(recipe: Recipe) -> str:
    """Of the user's own fixed step, as far as it is in a file or a notebook."""
    code = ""
    for step in _FIXED_STEPS:
        with suppress(AttributeError, OSError, TypeError):
            code += inspect.getsource(getattr(recipe, step))
    return code


def _trial_digests(dataset: AnySet) -> list[str]:
    """What a user's fixed step does to a few samples shows changes that neither its settings nor its code do."""
    return [xxhash.xxh3_64_hexdigest(entry) for entry in _trial_entries(dataset)]


def _trial_entries(dataset: AnySet) -> list[bytes]:
    entries = []
    for index in np.unique(np.linspace(0, len(dataset) - 1, _TRIAL_SAMPLES, dtype=int)).tolist():
        with suppress(DatasetError):
            entries.append(_entry(dataset, index))
    return entries


def _remove_outdated(folder: Path, identity: str) -> None:
    for path in folder.iterdir():
        if path.name.startswith(f"{identity}-") or _FORMAT_1_NAME.fullmatch(path.name):
            path.unlink(missing_ok=True)


def _fill(dataset: AnySet, path: Path, workers: int) -> None:
    _check_space(dataset, path.parent)
    results = parallel_map(partial(_entry, dataset), len(dataset), workers, "Filling the cache")
    entries = (b"" if isinstance(result, DatasetError) else result for result in results)
    unfinished = path.with_suffix(".partial")
    try:
        cache.write(unfinished, entries, len(dataset))
        unfinished.replace(path)  # only a whole file ever has the final name
    finally:
        unfinished.unlink(missing_ok=True)


def _check_space(dataset: AnySet, folder: Path) -> None:
    sizes = [len(entry) for entry in _trial_entries(dataset)]
    needed = len(dataset) * sum(sizes) / max(len(sizes), 1)
    free = shutil.disk_usage(folder).free
    if needed > free:
        cause = f"has {free / 1e6:,.0f} MB free, and the cache needs about {needed / 1e6:,.0f} MB"
        raise DatasetError(folder, cause, _REMEDY, "cache")


def _entry(dataset: AnySet, index: int) -> bytes:
    return cache.pack(dataset.decode(dataset.records[index]))
