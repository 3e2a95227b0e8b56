"""Which samples make up a step, and where their random numbers come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import DTypeLike

from visionfeed.imaging.arrays import Array

_LAPS_APART = 1 << 20  # more than any run has epochs

Turn = tuple[int, int, int]  # a sample's index, its slot and its partner's index


class Purpose(IntEnum):
    """Generators for different purposes never repeat each other's numbers."""

    SAMPLE = 0
    PAIR = 1  # the work on a sample that its partner uses too
    STEP = 2


@dataclass(frozen=True)
class Pass:
    """One pass over a loader. It is an epoch, unless a CombinedLoader starts the loader again for another lap."""

    epoch: int = 0
    lap: int = 0

    @property
    def key(self) -> int:
        """The number by which this pass's order and augmentation differ from every other's."""
        return self.epoch + self.lap * _LAPS_APART


class _Key(ISeedSequence):
    """Gives what `Philox(key=seed)` does, which first gathers entropy from the system and then discards it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint64) -> Array:
        high, low = divmod(int(self._seed), 1 << 64)
        return np.array([low, high], np.uint64)


@dataclass
class Companions:
    """What the recipe has asked for besides a sample itself, so that the same can be read ahead for the next ones."""

    others: int = 0  # the most for one sample
    has_partner: bool = False


@dataclass(frozen=True)
class Step:
    """The global batch: one step's samples over all ranks.

    A slot is a place in an epoch. With the seed and the pass, it fixes everything random about the sample in it.
    """

    indices: Sequence[int]
    slots: Sequence[int]
    seed: int = 0
    of_pass: Pass = Pass()
    number: int = 0  # in its pass
    companions: Companions = field(default_factory=Companions, compare=False)

    def partner_of(self, position: int) -> int:
        """Half a global batch away. Ranks are dealt samples in turn, so both are on one rank if its batch is even."""
        return (position + len(self.indices) // 2) % len(self.indices)

    def generator(self, purpose: Purpose, number: int) -> np.random.Generator:
        """Philox is a keyed counter, so each slot or step has a stretch of its own."""
        counter = np.array([0, purpose, number, self.of_pass.key], np.uint64)
        return np.random.Generator(np.random.Philox(_Key(self.seed), counter))  # type: ignore[arg-type]

    def sample_generators(self, positions: Sequence[int]) -> Iterator[np.random.Generator]:
        """One generator that jumps to each sample's stretch in turn, which is ten times faster than making new ones."""
        rng = self.generator(Purpose.SAMPLE, 0)
        start = rng.bit_generator.state
        for position in positions:
            start["state"]["counter"][2] = self.slots[position]
            rng.bit_generator.state = start
            yield rng


class BatchIndices(list[int]):
    """The indices of one rank's batch, with the step that they are part of."""

    coming: Sequence[Turn] = ()  # the samples that its worker makes next
    is_first = True  # of its worker's in this pass

    def __init__(self, step: Step, rank: int = 0, ranks: int = 1) -> None:
        super().__init__(step.indices[rank::ranks])
        self.step = step
        self.positions = range(rank, len(step.indices), ranks)

    def turns(self) -> list[Turn]:
        step = self.step
        return [(step.indices[at], step.slots[at], step.indices[step.partner_of(at)]) for at in self.positions]
