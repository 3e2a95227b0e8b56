"""Noticing that training spends much of its time waiting for batches."""

import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from lightning.fabric.utilities.warnings import PossibleUserWarning

from visionfeed.core.cores import worker_count

T = TypeVar("T")

_LEAST_SECONDS = 60
_LEAST_BATCHES = 20
_LEAST_SHARE = 0.3


@dataclass
class WaitWatch:
    """The times of a run's steps, over all its epochs."""

    waiting: float = 0  # seconds
    working: float = 0
    batches: int = 0
    has_advised: bool = False

    def watch(self, batches: Iterable[T], workers: int) -> Iterator[T]:
        """The first batch of a pass does not count, since it includes starting workers and filling their queues."""
        handed_over = asked = None
        for batch in batches:
            arrived = time.perf_counter()
            if handed_over is not None and asked is not None:
                self._count(asked - handed_over, arrived - asked, workers)
            handed_over = arrived
            yield batch
            asked = time.perf_counter()

    def _count(self, working: float, waiting: float, workers: int) -> None:
        self.working += working
        self.waiting += waiting
        self.batches += 1
        seconds = self.working + self.waiting
        if self.has_advised or seconds < _LEAST_SECONDS or self.batches < _LEAST_BATCHES:
            return
        if self.waiting >= _LEAST_SHARE * seconds:
            self.has_advised = True
            warnings.warn(_advice(self.waiting / seconds, workers), PossibleUserWarning, stacklevel=1)


def _advice(share: float, workers: int) -> str:
    advice = f"Training has spent {share:.0%} of its time waiting for batches."
    advice += " With cache=True (--data.cache true), each image is decoded only once."
    room = worker_count(asked=None)
    if workers < room:
        advice += f" More workers may help too: num_workers is {workers}, and this machine has room for up to {room}."
    return f"{advice} `visionfeed bench` shows where the time goes."
