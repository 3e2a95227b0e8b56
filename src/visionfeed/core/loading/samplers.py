"""Batch samplers. Under DDP, Lightning rebuilds them around its DistributedSampler, which names this rank's shard."""

from collections.abc import Iterator
from typing import Any

import torch.distributed as dist
from torch.utils.data import BatchSampler, DistributedSampler, SequentialSampler

from visionfeed.core.loading.stream import Stream
from visionfeed.core.samples.dataset import Request


class ProcessShard(SequentialSampler):
    """Stands where no DistributedSampler is injected: on one device, or in a plain loop under torchrun."""

    epoch: int | None = None

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch


class Batches(BatchSampler):
    def __init__(
        self, sampler: Any, batch_size: int, drop_last: bool, trainer_shard: tuple[int, int] | None = None
    ) -> None:
        super().__init__(sampler, batch_size, drop_last)
        self.trainer_shard = trainer_shard

    def shard(self) -> tuple[int, int]:
        """This process's rank, and the number of ranks. A Trainer may use fewer than `torch.distributed` has."""
        if isinstance(self.sampler, DistributedSampler):
            return self.sampler.rank, self.sampler.num_replicas
        if self.trainer_shard is None and dist.is_available() and dist.is_initialized():
            return dist.get_rank(), dist.get_world_size()
        return self.trainer_shard or (0, 1)


class TrainBatches(Batches):
    """This rank's share of each step. The loader says which pass comes next, since Lightning rebuilds this object."""

    next_pass: tuple[Stream, int, int]  # the stream, the epoch, and how many of its batches to leave out

    def __iter__(self) -> Iterator[Request]:
        stream, epoch, done = self.next_pass
        rank, ranks = self.shard()
        indices = stream.indices(epoch)
        # Ranks are dealt slots in turn, so step k is the same stretch of the shuffle for any number of them.
        slots = list(DistributedSampler[int](indices, ranks, rank, seed=stream.shuffle_seed(epoch)))  # type: ignore[arg-type]
        size = stream.global_batch_size // ranks
        for start in range(done * size, len(slots), size):
            batch = slots[start : start + size]
            yield Request(indices[batch].tolist(), batch, stream.seed, epoch)


class EvalBatches(Batches):
    """Each sample once over all ranks, without the repeats that a DistributedSampler pads with."""

    def __iter__(self) -> Iterator[Request]:
        return (Request(batch, batch) for batch in self._batches())

    def __len__(self) -> int:
        return len(self._batches())

    def _batches(self) -> list[range]:
        rank, ranks = self.shard()
        whole: Any = self.sampler.dataset if isinstance(self.sampler, DistributedSampler) else self.sampler
        count, size = len(whole), self.batch_size
        mine = range(rank, count, ranks)
        batches = [mine[start : start + size] for start in range(0, len(mine), size)]
        # Ranks that sync at every step need equally many steps.
        if size > 1 and len(batches) * size < len(range(0, count, ranks)):
            batches[-1:] = batches[-1][:-1], batches[-1][-1:]
        return batches
