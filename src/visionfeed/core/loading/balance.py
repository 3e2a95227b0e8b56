"""The endless orders in which training draws samples: each in turn, or those of rare classes more often."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from visionfeed.imaging.arrays import Array


class Draws(Protocol):
    @property
    def pass_length(self) -> int:
        """The number of samples in one pass over the data."""

    def samples_at(self, positions: Array, seed: int) -> Array:
        """The samples at these positions of the endless stream."""


class Order(Draws, Protocol):
    def within(self, part: slice) -> "Order":
        """The same way of drawing, from a run of the samples alone."""


def shuffled_range(count: int, rng: np.random.Generator) -> Array:
    """`rng.permutation(count)` in half the memory."""
    order = np.arange(count, dtype=np.int32)
    rng.shuffle(order)
    return order


@dataclass(frozen=True)
class SampleTurns:
    """One seeded order of the samples, again and again."""

    pass_length: int

    def samples_at(self, positions: Array, seed: int) -> Array:
        return np.asarray(_kept_order(self.pass_length, seed)[positions % self.pass_length])

    def within(self, part: slice) -> "SampleTurns":
        return SampleTurns(part.stop - part.start)


@lru_cache(maxsize=8)  # for the streams of a CombinedLoader, and for weighted datasets
def _kept_order(size: int, seed: int) -> Array:
    """Only a run's first epoch pays for shuffling all the data."""
    return shuffled_range(size, np.random.default_rng(seed))


@dataclass(frozen=True)
class ClassTurns:
    """The classes take turns, and so do the samples of each class."""

    labels: Array  # of each sample
    _orders: dict[int, Array] = field(default_factory=dict, init=False, repr=False)  # by seed, for later epochs

    @property
    def pass_length(self) -> int:
        return len(self.labels)

    def within(self, part: slice) -> "ClassTurns":
        return ClassTurns(self.labels[part])

    def samples_at(self, positions: Array, seed: int) -> Array:
        counts = self._class_sizes
        starts = counts.cumsum() - counts
        turns, classes = np.divmod(positions, len(counts))
        return np.asarray(self._by_class(seed)[starts[classes] + turns % counts[classes]])

    @cached_property
    def _class_sizes(self) -> Array:
        """Of the classes that have samples."""
        counts = np.bincount(self.labels)
        return counts[counts > 0]

    def _by_class(self, seed: int) -> Array:
        """All samples, class after class, and shuffled within each."""
        if seed not in self._orders:
            order = shuffled_range(len(self.labels), np.random.default_rng(seed))
            labels = self.labels[order].astype(np.min_scalar_type(self.labels.max()))  # short types get a radix sort
            self._orders.clear()
            self._orders[seed] = order[np.argsort(labels, kind="stable")]
        return self._orders[seed]


@dataclass(frozen=True)
class RepeatFactors:
    """An image is repeated by the root of how rare its rarest class is (Gupta et al., 2019).

    A class is rare if fewer images show it than show the average class. The paper's fixed threshold of 0.001 would
    leave a set of under 1000 images as it is.
    """

    factors: Array  # of each sample, from 1
    _latest: dict[tuple[int, int], Array] = field(default_factory=dict, init=False, repr=False)  # by seed and number

    @classmethod
    def of(cls, classes: Sequence[Collection[str]]) -> "RepeatFactors":
        """From the classes that each sample shows."""
        counts = Counter(name for names in classes for name in names)
        threshold = counts.total() / max(len(counts), 1)
        rarest = np.array([min((counts[name] for name in names), default=threshold) for names in classes])
        return cls(np.sqrt(np.maximum(threshold / rarest, 1)) if counts else np.ones(len(classes)))

    @cached_property
    def pass_length(self) -> int:
        return round(float(self.factors.sum()))

    def within(self, part: slice) -> "RepeatFactors":
        return RepeatFactors(self.factors[part])

    def samples_at(self, positions: Array, seed: int) -> Array:
        numbers, places = np.divmod(positions, self.pass_length)
        samples = np.empty_like(positions)
        for number in np.unique(numbers).tolist():
            in_cycle = numbers == number
            samples[in_cycle] = self._cycle(seed, number)[places[in_cycle]]
        return samples

    def _cycle(self, seed: int, number: int) -> Array:
        """The latest is kept, since short epochs go on in it."""
        if (seed, number) not in self._latest:
            self._latest.clear()
            self._latest[seed, number] = self._drawn_cycle(np.random.default_rng([seed, number]))
        return self._latest[seed, number]

    def _drawn_cycle(self, rng: np.random.Generator) -> Array:
        """Each sample as often as its factor says, rounded up or down at random, and one pass's length in all."""
        order = shuffled_range(len(self.factors), rng)
        repeats = np.floor(self.factors[order]).astype(np.int64)
        remainders = self.factors[order] - repeats
        extra = self.pass_length - repeats.sum()
        if extra:
            # Evenly spaced points along the remainders hit each with a chance in proportion to its size.
            points = (np.arange(extra) + rng.random()) * remainders.sum() / extra
            np.add.at(repeats, np.cumsum(remainders)[:-1].searchsorted(points, side="right"), 1)
        return rng.permutation(np.repeat(order, repeats))
