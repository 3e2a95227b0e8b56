"""The settings that a dataset's entries are keyed on. None depends on which records the dataset has."""

import inspect
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import PIL
import torch
import xxhash

from visionfeed.core.origin import is_built_in
from visionfeed.core.samples.cache import entry
from visionfeed.core.samples.cache.entry import Pixels
from visionfeed.core.samples.cache.lookup import Cache
from visionfeed.core.samples.cache.store import Store
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.recipe import FIXED_STEPS, Recipe
from visionfeed.errors import DatasetError

_DECODING = 3  # raised whenever the same files and settings come to give other pixels
_TRIALS = 8
_PATH = "path of the trial"  # kept among a trial's arrays


def open_cache(dataset: AnySet, folder: Path, limit_gb: float | None, root: Path) -> Cache:
    """`root` is the dataset's folder. Nothing is decoded here, unless the fixed step is a user's own."""
    recipe = dataset.recipe
    settings = [
        _DECODING,
        type(dataset).__name__,
        dataset.read_as,
        "blocks" if dataset._cuts_tiles else dataset._least_size,
        recipe._fixed_settings(dataset.training),
        (cv2.__version__, PIL.__version__, torch.__version__),
    ]
    may_write_into_input = not is_built_in(type(recipe))
    cache = Cache(Store(folder, limit_gb), _digest(settings), copies=may_write_into_input)
    try:
        cache.store.keep_private()
        cache.store.remove_leftovers()
    except OSError as error:
        cache.note_failure(error)
    if dataset._has_own_fixed_step:
        arguments = re.sub(r" at 0x\w+", "", str(recipe.settings()))
        if recipe._tile and not dataset.training:  # a step that resizes is run on each tile
            arguments += f" on tiles of {recipe._tile}"
        behavior = [_result_of(dataset, trial) for trial in _trials(dataset, cache, root)]
        cache.settings = _digest([settings, dataset.training, arguments, _source_code(recipe), behavior])
    return cache


def _digest(settings: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(settings).encode())


def _source_code(recipe: Recipe) -> str:
    """Of the user's own fixed step, as far as it is in a file or a notebook."""
    code = ""
    for step in FIXED_STEPS:
        with suppress(AttributeError, OSError, TypeError):
            code += inspect.getsource(getattr(recipe, step))
    return code


def _trials(dataset: AnySet, cache: Cache, root: Path) -> Iterator[Pixels]:
    """A few decoded samples. The first run keeps its own in the cache, so that runs on other lists try the same."""
    indices = np.linspace(0, len(dataset) - 1, _TRIALS, dtype=int).tolist()
    for number, index in enumerate(indices):
        name = cache.name_of("trial", str(root), dataset.training, number)
        trial = cache.get(name, 0, number)
        if trial is None:
            record = dataset.records[index]
            try:
                arrays, size = dataset._read_files(record, dataset._least_size)
            except DatasetError:
                continue
            path = np.frombuffer(os.fsencode(record.files[0]), np.uint8)
            trial = Pixels(arrays | {_PATH: path}, size)
            cache.put(name, 0, trial)
        yield trial


def _result_of(dataset: AnySet, trial: Pixels) -> object:
    """What a user's fixed step does to a sample shows changes that neither its settings nor its code do."""
    arrays = {key: np.copy(array) for key, array in trial.arrays.items()}
    path = os.fsdecode(arrays.pop(_PATH).tobytes())
    try:
        fixed = dataset.recipe.fixed_step(arrays, path, dataset.training)
    except Exception as error:  # the trial may have left the dataset; if not, loading it raises this again
        return type(error).__name__
    pixels = Pixels({key: np.asarray(value) for key, value in fixed.items()}, trial.original_size)
    return xxhash.xxh3_64_hexdigest(entry.pack("", 0, pixels)) if entry.can_pack(pixels) else None
