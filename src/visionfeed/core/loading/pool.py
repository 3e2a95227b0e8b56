"""A loader's workers, and the way of their batches to the caller."""

from collections.abc import Generator, Iterable
from functools import partial

import torch

from visionfeed.core.loading.batch_maker import BatchMaker, MadeBatch
from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.coming import with_coming
from visionfeed.core.loading.delivery import Recycler, deliver, mark_exact
from visionfeed.core.loading.staging import Staged, Stager, can_stage_for, side_stream, stage
from visionfeed.core.samples.step import BatchIndices
from visionfeed.core.workers import Workers


class WorkerPool:
    """One pass at a time can use it."""

    def __init__(self, maker: BatchMaker, workers: Workers[BatchIndices, MadeBatch]) -> None:
        self.workers = workers
        self._maker = maker
        self._recycler = Recycler()
        self._stager = Stager()

    def load(
        self, batches: Iterable[BatchIndices], compact: bool, device: torch.device
    ) -> Generator[tuple[MadeBatch, Staged], None, None]:
        self._stager.wait()
        made_batches = self.workers.map(with_coming(batches, self.workers.count))
        # Without workers, users' transforms would run on the thread, and reseed the model's generators under it.
        runs_ahead = bool(self.workers.processes) and can_stage_for(device)
        stream = side_stream(device) if runs_ahead else None
        maker, recycler = self._maker, self._recycler

        def delivered(made: MadeBatch) -> Batch:
            batch = deliver(maker.open(made), maker.dataset.recipe, compact, device, recycler)
            mark_exact(batch, maker.dataset._fields)
            return batch

        staged = ((made, stage(partial(delivered, made), stream)) for made in made_batches)
        return self._stager.ahead(staged) if runs_ahead else staged
