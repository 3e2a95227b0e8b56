"""Equally many forward passes on all ranks in evaluation. A sharded model's passes each wait for every rank."""

from collections.abc import Callable
from enum import IntEnum

import torch
from lightning.pytorch import Trainer
from torch import Tensor
from torch.nn import functional as F


class _Intent(IntEnum):
    """What a rank does next, from the least to the most that the others must wait for."""

    END = 0  # its loader has no more batches
    STEP = 1  # it goes on to its next batch
    PASS = 2  # it makes a forward pass


class Lockstep:
    """For one step. Ranks say what they do next, and one that has finished joins the others with spare passes."""

    def __init__(self, trainer: Trainer, network: Callable[[Tensor], object]) -> None:
        self._strategy = trainer.strategy
        self._network = network
        self._spare_input: Tensor | None = None

    def announce_pass(self, images: Tensor) -> None:
        self._spare_input = images[:1]
        self._busiest(_Intent.PASS)

    def finish(self, is_last_batch: bool) -> None:
        """Stay until the others have ended this step and, after the last batch, any further steps of theirs."""
        if self._spare_input is None:  # a subclass calls the network itself, on every rank
            return
        own = _Intent.END if is_last_batch else _Intent.STEP
        busiest = self._busiest(own)
        while busiest > own:
            if busiest is _Intent.PASS:
                self._network(self._spare_input)
            busiest = self._busiest(own)

    def _busiest(self, own: _Intent) -> _Intent:
        vote = F.one_hot(torch.tensor(own.value), len(_Intent)).to(self._strategy.root_device)
        votes = self._strategy.reduce(vote, reduce_op="sum")  # the one reduction that every strategy has
        return max(intent for intent in _Intent if votes[intent.value])


def is_last_batch(trainer: Trainer, batch_idx: int, dataloader_idx: int) -> bool:
    if trainer.predicting:
        counts = trainer.num_predict_batches
    elif trainer.testing:
        counts = trainer.num_test_batches
    elif trainer.sanity_checking:
        counts = trainer.num_sanity_val_batches
    else:
        counts = trainer.num_val_batches
    return batch_idx + 1 >= counts[dataloader_idx]
