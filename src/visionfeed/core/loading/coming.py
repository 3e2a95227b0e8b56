"""Which files a worker is going to read, so that it can ask for them ahead."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Generic, TypeVar

from torch.utils.data import get_worker_info

from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.step import BatchIndices, Companions, Purpose, Turn
from visionfeed.storage.ahead import Coming, ReadAhead

T = TypeVar("T")

SAMPLES_AHEAD = 128  # of each worker, beyond its batch; at 1,000 a second, they hide 128 ms

_JOBS_PER_PLAN = 32


def with_coming(batches: Iterable[BatchIndices], workers: int) -> Iterator[BatchIndices]:
    """Each batch with the samples that follow it in its worker. Workers are dealt batches in turn."""
    workers = max(workers, 1)
    queues: list[deque[BatchIndices]] = [deque() for _ in range(workers)]
    turns: list[list[Turn]] = [[] for _ in range(workers)]
    numbered = enumerate(batches)
    done = 0
    while True:
        queue, coming = queues[done % workers], turns[done % workers]
        while (not queue or len(coming) < len(queue[0]) + SAMPLES_AHEAD) and (found := next(numbered, None)):
            number, batch = found
            queues[number % workers].append(batch)
            turns[number % workers] += batch.turns()
        if not queue:
            return
        batch = queue.popleft()
        del coming[: len(batch)]
        batch.coming, batch.is_first = coming[:SAMPLES_AHEAD], done < workers
        yield batch
        done += 1


class ComingFiles:
    """One worker's reading ahead."""

    def __init__(self, dataset: AnySet) -> None:
        self._dataset = dataset
        self._ahead = ReadAhead()
        self._companions = Companions()
        self._files: dict[object, list[Coming]] = {}  # of the latest plan

    def reading_ahead(self, batch: BatchIndices) -> AbstractContextManager[None]:
        if batch.is_first:
            self._ahead.start_again()
            self._companions, self._files = Companions(), {}
        batch.step = replace(batch.step, companions=self._companions)
        self._ahead.expect(partial(self._plan, batch))
        return self._ahead.serving()

    def _plan(self, batch: BatchIndices) -> list[Coming]:
        """The files of each sample in turn, as far as the samples so far show what the recipe asks for."""
        dataset, others = self._dataset, self._companions.others
        work = dataset._work_for(batch.step, skipped=None)
        turns = [*batch.turns(), *batch.coming]
        own = {index for index, _, _ in turns}
        known, self._files = self._files, {}
        plan = []
        for turn in turns:
            index, slot, partner = turn
            partners = (partner,) if self._companions.has_partner and partner not in own else ()
            key = turn, partners, others
            if key not in known:
                indices = [index, *partners, *islice(work.others(Purpose.SAMPLE, slot, index), others)]
                known[key] = [file for each in indices for file in _files_of(dataset, each)]
            self._files[key] = known[key]
            plan += known[key]
        return plan


class InOrder(Generic[T]):
    """A job for `parallel_map`, which reads ahead. Job number n reads the sample at `indices[n]`."""

    def __init__(self, job: Callable[[int], T], dataset: AnySet, indices: Sequence[int], uses_cache: bool) -> None:
        self._job, self._dataset, self._indices, self._uses_cache = job, dataset, indices, uses_cache

    def __call__(self, number: int) -> T:
        worker = get_worker_info()
        stride = worker.num_workers if worker else 1
        if number // stride % _JOBS_PER_PLAN == 0:
            coming = self._indices[number : number + stride * (_JOBS_PER_PLAN + SAMPLES_AHEAD) : stride]
            files_of = partial(_files_of, self._dataset, uses_cache=self._uses_cache)
            self._ahead.expect(lambda: [file for index in coming for file in files_of(index)])
        with self._ahead.serving():
            return self._job(number)

    @cached_property
    def _ahead(self) -> ReadAhead:
        """Made in the worker, since it has threads."""
        return ReadAhead()


def _files_of(dataset: AnySet, index: int, uses_cache: bool = True) -> list[Coming]:
    record = dataset.records[index]
    cache = dataset.cache if uses_cache else None

    def is_needed() -> bool:
        return not (cache and cache.has(record.files, dataset._decode_details(record)))

    return [Coming(str(path), is_needed) for path in record.files]
