"""How fast a DataModule feeds on this machine, and where its time goes."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Table

from visionfeed.core.cores import usable_cores
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.loading.delivery import Recycler, deliver
from visionfeed.core.loading.stream import Stream
from visionfeed.core.samples.step import BatchIndices, Pass
from visionfeed.tools.caching import fill

_SAMPLES_PER_PASS = 200_000


@dataclass(frozen=True)
class Speeds:
    rates: dict[int, float]  # training samples per second, by number of workers
    milliseconds: dict[str, float]  # per sample in one process, by step

    def __rich__(self) -> Group:
        rates, steps = Table("workers", "samples/s"), Table("step", "ms/sample", "share")
        for workers, rate in self.rates.items():
            rates.add_row(str(workers), f"{rate:,.1f}")
        for step, spent in self.milliseconds.items():
            steps.add_row(step, f"{spent:.2f}", f"{spent / sum(self.milliseconds.values()):.0%}")
        return Group(rates, steps)


def bench(dm: DataModule[Any], workers: Sequence[int] | None = None, seconds: float = 3.0) -> Speeds:
    """Time the training loader for each number of workers. Default: 0, then doubling up to the usable cores."""
    dm.setup("fit")
    if dm.train_set.cache:
        fill(dm.train_set, dm.num_workers)
    if workers is None:
        workers = sorted({0, usable_cores(), *(2**power for power in range(usable_cores().bit_length()))})
    return Speeds({count: _rate(dm, count, seconds) for count in workers}, _steps(dm, seconds))


def _rate(dm: DataModule[Any], workers: int, seconds: float) -> float:
    trial = copy(dm)
    trial.num_workers = workers
    trial.steps_per_epoch = max(1, _SAMPLES_PER_PASS // _stream(dm).global_batch_size)
    loader = trial.train_dataloader()

    def sizes() -> Iterator[int]:
        while True:
            yield from (len(batch["index"]) for batch in loader)

    batches, turn = sizes(), range(max(workers, 1))  # workers deliver together, so whole turns are counted
    for _ in turn:
        next(batches)
    start, samples = time.perf_counter(), 0
    while not samples or time.perf_counter() - start < seconds:
        samples += sum(next(batches) for _ in turn)
    return samples / (time.perf_counter() - start)


def _stream(dm: DataModule[Any]) -> Stream:
    return dm.train_dataloader().run.stream(ranks=1, stored_seed=None)


def _steps(dm: DataModule[Any], seconds: float) -> dict[str, float]:
    loader = dm.train_dataloader()
    recycler = Recycler()
    spent: Counter[str] = Counter()

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        """Without the time of the steps within it."""
        start, before = time.perf_counter_ns(), spent.total()
        yield
        spent[step] += time.perf_counter_ns() - start - (spent.total() - before)

    reading = "read the cache" if dm.train_set.cache else "read and decode"
    building = "recipe and transform" if dm.train_set.transform else "recipe"
    dataset = copy(dm.train_set)
    vars(dataset)["_load"] = timed(reading)(dataset._load)

    stream = replace(_stream(dm), drop_last=False)  # a set may be smaller than a batch
    count = 0
    for step in (step for epoch in itertools.count() for step in stream.steps_of(Pass(epoch))):
        with timed(building):
            samples = list(dataset._samples(BatchIndices(step), skipped=[]))
        with timed("collate"):
            arrays = loader.collate_fn.arrays(samples, len(samples), np.empty)
        with timed(building):
            arrays |= dataset._batch_targets(arrays, np.empty)
        with timed("deliver (main process)"):
            deliver(arrays, dataset.recipe, dm.compact, loader.place.device, recycler)
        count += len(samples)
        if spent.total() >= seconds * 1e9:
            break
    return {step: nanoseconds / count / 1e6 for step, nanoseconds in spent.items()}
