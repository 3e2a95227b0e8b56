"""Which files a worker is going to read, so that it can ask for them ahead."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import islice

from visionfeed.core.samples.context import BatchWork
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.step import BatchIndices, Companions, Purpose, Turn
from visionfeed.storage.ahead import Coming, ReadAhead

SAMPLES_AHEAD = 128  # of each worker, beyond its batch; at 1,000 a second, they hide 128 ms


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
        return self._ahead.serving(partial(self._plan, batch))

    def _plan(self, batch: BatchIndices) -> list[Coming]:
        """The files in the order of their reading, as far as the samples so far show what the recipe asks for."""
        dataset, others = self._dataset, self._companions.others
        work = BatchWork(batch.step, dataset._load, len(dataset), None, dataset.label_sets)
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


def _files_of(dataset: AnySet, index: int) -> list[Coming]:
    record = dataset.records[index]

    def is_needed() -> bool:
        return not (dataset.cache and dataset.cache.has(record.files, dataset._decode_details(record)))

    return [Coming(str(path), is_needed) for path in record.files]
