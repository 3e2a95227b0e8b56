"""Filling a cache ahead of training, measuring it and clearing it."""

import math
import os
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rich.filesize import decimal
from rich.table import Table

from visionfeed.core.cores import worker_count
from visionfeed.core.loading.coming import InOrder
from visionfeed.core.samples.cache.layout import SHARDS, Layout, remove
from visionfeed.core.samples.cache.ledger import Ledger
from visionfeed.core.samples.cache.lookup import DAMAGE, CacheTrouble
from visionfeed.core.samples.cache.store import DAY, Store
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.tiles import scene_of
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, warn
from visionfeed.imaging.geometry import Window
from visionfeed.storage.archive_cache import kept_files, remove_kept

_AGES = {"used in the last day": DAY, "used in the last week": 7 * DAY, "unused for longer": math.inf}
_LEFTOVERS = "unfinished, or of release 0.1.0"
_ARCHIVES = "of archives"
_LOCK_SECONDS = 60


@dataclass
class Amount:
    files: int = 0
    size: int = 0  # bytes

    def add(self, size: int) -> None:
        self.files += 1
        self.size += size


@dataclass
class Usage:
    total: Amount = field(default_factory=Amount)
    groups: dict[str, Amount] = field(default_factory=lambda: {group: Amount() for group in [*_AGES, _LEFTOVERS]})

    def add(self, group: str, size: int) -> None:
        self.groups.setdefault(group, Amount()).add(size)
        self.total.add(size)

    def __rich__(self) -> Table:
        table = Table("entries", "files", "size")
        for group, amount in (self.groups | {"all": self.total}).items():
            table.add_row(group, f"{amount.files:,}", decimal(amount.size))
        return table


def fill(dataset: AnySet, workers: int | None = None) -> None:
    """Decode what the dataset's cache lacks, until the cache can take no more."""
    workers = worker_count(workers)
    unusable = []
    damage = []
    job = InOrder(partial(_cache_sample, dataset), dataset, range(len(dataset)), uses_cache=True)
    for result in parallel_map(job, len(dataset), workers, f"Caching {dataset.name}"):
        if isinstance(result, DatasetError):
            unusable.append(result.as_skipped())
            continue
        damage += [trouble for trouble in result if trouble.kind == DAMAGE]
        obstacles = [trouble for trouble in result if trouble.kind != DAMAGE]
        if obstacles:
            warnings.warn(obstacles[0].as_skipped(), stacklevel=2)
            break
    if damage:
        warnings.warn(damage[0].as_skipped(), stacklevel=2)
    warn(unusable)


def usage(folder: Path) -> Usage:
    layout = Layout(folder)
    found = Usage()
    now = time.time()
    for shard in range(SHARDS):
        for file in layout.entries(shard):
            group = next(group for group, age in _AGES.items() if now - file.last_used < age)
            found.add(group, file.size)
    for file in [*layout.partials(), *layout.format_1_files()]:
        found.add(_LEFTOVERS, file.size)
    for _, status in kept_files(folder):
        found.add(_ARCHIVES, status.st_size)
    return found


def clear(folder: Path, unused_days: float | None = None) -> None:
    """Remove all entries, or those that were not used for so many days. Jobs may be running."""
    used_before = math.inf if unused_days is None else time.time() - unused_days * DAY
    remove_kept(folder, used_before)
    store = Store(folder, limit_gb=None)
    store.remove_leftovers()
    layout = store.layout
    if not os.path.isdir(layout.root):
        return
    ledger = Ledger(layout, _LOCK_SECONDS)
    for shard in range(SHARDS):  # one at a time, so that running jobs get the lock in between
        ledger.sweep(iter([shard]), used_before, enough_files=math.inf)
    if unused_days is None:
        _remove_structure(layout)


def _cache_sample(dataset: AnySet, index: int) -> list[CacheTrouble]:
    record = dataset.records[index]
    if dataset._cuts_tiles:
        scene = scene_of(dataset, record)
        scene.part(Window(0, 0, *scene.summary.original_size))
    else:
        dataset._cache_the_rest(record, dataset._pixels(index, record))
    return dataset.cache.take_troubles() if dataset.cache else []


def _remove_structure(layout: Layout) -> None:
    for file in layout.partials():
        remove(file.path)
    remove(layout.ledger)
    for folder in [*map(layout.shard_folder, range(SHARDS)), layout.partial_folder, layout.root]:
        with suppress(OSError):  # it holds someone else's files, or a running job's
            os.rmdir(folder)
