"""The DataLoader of an evaluation set, and the base of the training one. It yields finished batches."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, Protocol

import torch
from torch.utils.data import DataLoader

from visionfeed.core.loading.batch_maker import BatchMaker, MadeBatch
from visionfeed.core.loading.collate import Batch, Collate
from visionfeed.core.loading.pool import WorkerPool
from visionfeed.core.loading.samplers import EvalBatches, ShardedBatches
from visionfeed.core.loading.shared_memory import SharedMemory
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.step import BatchIndices
from visionfeed.core.workers import PREFETCH, Workers
from visionfeed.errors import DatasetError


class Place(Protocol):
    """What a loader asks of the place where it runs."""

    device: torch.device  # as far as it was known when the loader was made

    def workers(self, most: int) -> int:
        """The number that was asked for, or else this rank's share of the cores, up to `most`."""

    def start_pass(self) -> torch.device:
        """Prepare whoever takes the batches of the pass that is starting, and return their device."""


class Loader(DataLoader[Any]):
    """It is a DataLoader so that Lightning shards it, but it runs workers of its own on whole batches.

    Lightning rebuilds a loader from its constructor's arguments, so each one is also an attribute.
    """

    dataset: AnySet
    batch_sampler: ShardedBatches
    collate_fn: Collate
    _iterator: WorkerPool | None  # type: ignore[assignment]  # the idle pool, under the name that Lightning clears to end it

    def __init__(self, dataset: AnySet, compact: bool, place: Place, **options: Any) -> None:
        self.compact = compact
        self.place = place
        self.skipped: dict[str, DatasetError] = {}  # by path
        self._warned: set[str] = set()
        has_workers = options.get("num_workers", 0) > 0
        options["persistent_workers"] = has_workers
        options["prefetch_factor"] = PREFETCH if has_workers else None
        super().__init__(dataset, **options)
        # For prediction, Lightning wraps the batch sampler; the first loader has been checked by then.
        if isinstance(self.batch_sampler, EvalBatches) and len(dataset) < self.batch_sampler.shard().ranks:
            cause = f"has fewer samples ({len(dataset)}) than there are ranks ({self.batch_sampler.shard().ranks})"
            raise DatasetError(dataset.name, cause, "Evaluate it on fewer devices", "layout")

    def __getstate__(self) -> dict[str, Any]:
        """For ranks that are spawned. Each starts workers of its own."""
        return vars(self) | {"_iterator": None}

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        return self._load(self.batch_sampler)  # type: ignore[arg-type]

    def _load(self, batches: Iterable[BatchIndices]) -> Iterator[Batch]:
        """One pass. If it fails, its workers are not used again."""
        device = self.place.start_pass()
        pool = self._take_pool()
        try:
            with closing(pool.load(batches, self.compact, device)) as loaded:
                for made, staged in loaded:
                    self._report_problems(made)
                    yield staged.take()
        except GeneratorExit:  # the caller has left the pass early
            pass
        # After an error in a `*_dataloader` hook, Lightning leaves a `__setattr__` that would keep the workers alive.
        vars(self)["_iterator"] = pool

    def _take_pool(self) -> WorkerPool:
        """The idle pool, or a new one: for the first pass, a pass inside another, and one after a worker has died."""
        pool, self._iterator = self._iterator, None
        if pool and pool.workers.are_alive():
            return pool
        count = min(self.num_workers, self.place.workers(self.num_workers))  # other ranks may have started since
        maker = BatchMaker(self.dataset, self.collate_fn, SharedMemory.for_workers(count))
        workers = Workers(maker, count, self.multiprocessing_context, self.timeout, self.worker_init_fn)
        return WorkerPool(maker, workers)

    def _report_problems(self, made: MadeBatch) -> None:
        for error in made.skipped:
            if error.path not in self.skipped:
                self.skipped[error.path] = error
                warnings.warn(error.as_skipped(), stacklevel=2)
        for warning in made.warned:
            if str(warning) not in self._warned:
                self._warned.add(str(warning))
                warnings.warn(warning, stacklevel=2)
        if made.error:
            raise made.error
