"""Which sample fills each slot of each training epoch. Nothing here depends on workers or ranks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from visionfeed.core.listing.index import samples_text
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.loading.aspects import grouped
from visionfeed.core.loading.balance import Draws
from visionfeed.core.loading.selection import Selection, require_same_selection
from visionfeed.core.samples.step import Pass, Step
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array

STATE_VERSION = 3
_READABLE_VERSIONS = (1, 2, 3)  # earlier versions lack some keys, and mean the same by those that they have

State = Mapping[str, Any]


class Sampling(NamedTuple):
    """How a stream chooses its samples."""

    draws: Draws
    is_tall: Array | None  # of each sample, if batches are grouped by it
    arguments: Mapping[str, object]  # of the DataModule, which a run cannot change inside an epoch


@dataclass(frozen=True)
class Stream:
    """An endless cycle through one seeded order of the data, cut into epochs.

    An epoch takes up where the last one ended, so short epochs, long epochs and dropped tails cover the data evenly,
    and one that is no longer than the data has no sample twice. Each epoch's slots are then shuffled.
    """

    name: str
    size: int
    fingerprint: str
    seed: int
    global_batch_size: int
    steps_per_epoch: int | None
    drop_last: bool
    sampling: Sampling
    selection: Selection
    split: StoredSplit

    @cached_property
    def steps(self) -> int:
        """The number of steps in an epoch."""
        if self.steps_per_epoch:
            return self.steps_per_epoch
        whole, rest = divmod(self.sampling.draws.pass_length, self.global_batch_size)
        steps = whole + 1 if rest and not self.drop_last else whole
        if steps == 0:
            cause = f"has {self.size} training samples, fewer than one batch of {self.global_batch_size}"
            raise DatasetError(self.name, cause, "Use a smaller batch, drop_last=False or steps_per_epoch", "layout")
        return steps

    def steps_of(self, one_pass: Pass, first: int = 0) -> Iterator[Step]:
        """The steps of a pass, from number `first` on."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=[one_pass.key])
        slots = self._shuffled_slots(seeds).reshape(self.steps, self.global_batch_size)
        samples = self._samples_by_slot(one_pass)[slots]
        if self.sampling.is_tall is not None:
            samples = grouped(samples, self.sampling.is_tall, np.random.default_rng(seeds))
        for number in range(first, self.steps):
            yield Step(samples[number].tolist(), slots[number].tolist(), self.seed, one_pass, number)

    def state(self, epoch: int, batches: int) -> dict[str, Any]:
        """The stored form of "next comes batch number `batches` of `epoch`"."""
        position = {"version": STATE_VERSION, "epoch": epoch, "batches": batches}
        return position | self._identity() | {"selection": self.selection, "split": self.split._asdict()}

    def check_resumable(self, state: State) -> None:
        require_same_selection(state, self.selection)
        changed = {key: now for key, now in self._identity().items() if state.get(key) != now}
        changes = [f"{key} was {state.get(key)} and is {now}" for key, now in changed.items()]
        if state["batches"] and changes:
            cause = f"cannot be resumed inside epoch {state['epoch']}, because {', '.join(changes)}"
            remedy = "Restore what has changed, or resume from the end of an epoch"
            raise DatasetError(self.name, cause, remedy, "checkpoint")

    def _samples_by_slot(self, one_pass: Pass) -> Array:
        slots = self.steps * self.global_batch_size
        first = one_pass.key * slots
        return self.sampling.draws.samples_at(np.arange(first, first + slots, dtype=np.int64), self.seed)

    def _shuffled_slots(self, seeds: np.random.SeedSequence) -> Array:
        generator = torch.Generator().manual_seed(int(seeds.generate_state(1)[0]))
        slots = self.steps * self.global_batch_size
        return torch.randperm(slots, generator=generator, dtype=torch.int32, device="cpu").numpy()

    def _identity(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "dataset": samples_text(self.size, self.fingerprint),
            "global_batch_size": self.global_batch_size,
            "steps_per_epoch": self.steps,
            **self.sampling.arguments,
        }


def check_version(state: State) -> None:
    if state.get("version") not in _READABLE_VERSIONS:
        cause = f"holds data state of version {state.get('version')}, and this release reads up to {STATE_VERSION}"
        raise DatasetError("checkpoint", cause, "Upgrade visionfeed", "checkpoint")
