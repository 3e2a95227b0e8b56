"""Which sample fills each slot of each training epoch. Nothing here depends on workers or ranks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array

STATE_VERSION = 1


@dataclass(frozen=True)
class Stream:
    """An endless cycle through one seeded order of the data, cut into epochs.

    An epoch takes up where the last one ended, so short epochs, long epochs and dropped tails cover the data evenly,
    and one that is no longer than the data has no sample twice. The sampler shuffles each epoch's slots.
    """

    name: str
    size: int
    fingerprint: str
    seed: int
    global_batch_size: int
    steps_per_epoch: int | None
    drop_last: bool
    balance: Array | None = None  # each sample's class, if the classes are to take turns

    @property
    def steps(self) -> int:
        whole, rest = divmod(self.size, self.global_batch_size)
        steps = self.steps_per_epoch or whole + (rest > 0 and not self.drop_last)
        if steps == 0:
            cause = f"has {self.size} training samples, fewer than one batch of {self.global_batch_size}"
            raise DatasetError(self.name, cause, "Use a smaller batch, drop_last=False or steps_per_epoch", "layout")
        return steps

    def indices(self, epoch: int) -> Array:
        """The sample in each slot of an epoch."""
        slots = self.steps * self.global_batch_size
        positions: Array = epoch * slots + np.arange(slots, dtype=np.int64)
        order: Array = np.random.default_rng(self.seed).permutation(self.size)
        if self.balance is None:
            return order.take(positions % self.size)
        by_class = order[np.argsort(self.balance[order], kind="stable")]
        _, starts, counts = np.unique(self.balance[by_class], return_index=True, return_counts=True)
        turns, classes = positions // len(counts), positions % len(counts)
        return np.asarray(by_class[starts[classes] + turns % counts[classes]])

    def shuffle_seed(self, epoch: int) -> int:
        return int(np.random.SeedSequence(self.seed, spawn_key=[epoch]).generate_state(1)[0])

    def state(self, epoch: int, batches: int) -> dict[str, Any]:
        """The stored form of "next comes batch number `batches` of `epoch`"."""
        return {"version": STATE_VERSION, "epoch": epoch, "batches": batches, **self._identity()}

    def check_resumable(self, state: Mapping[str, Any]) -> None:
        changes = [f"{key} was {state[key]} and is {now}" for key, now in self._identity().items() if state[key] != now]
        if state["batches"] and changes:
            cause = f"cannot be resumed inside epoch {state['epoch']}, because {', '.join(changes)}"
            remedy = "Restore the dataset and the global batch size, or resume from the end of an epoch"
            raise DatasetError(self.name, cause, remedy, "checkpoint")

    def _identity(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "dataset": f"{self.size} samples ({self.fingerprint})",
            "global_batch_size": self.global_batch_size,
            "steps_per_epoch": self.steps,
            "balanced": self.balance is not None,
        }


def check_version(state: Mapping[str, Any]) -> None:
    if state.get("version") != STATE_VERSION:
        cause = f"holds data state of version {state.get('version')}, and this release reads version {STATE_VERSION}"
        raise DatasetError("checkpoint", cause, "Upgrade visionfeed", "checkpoint")
