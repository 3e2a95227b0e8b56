"""Ways to draw the samples of rare classes more often."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from visionfeed.imaging.arrays import Array


@dataclass(frozen=True)
class ClassTurns:
    """The classes take turns, and so do the samples of each class."""

    labels: Array  # of each sample

    def pass_length(self, count: int) -> int:
        return count

    def samples_at(self, positions: Array, seed: int) -> Array:
        order = np.random.default_rng(seed).permutation(len(self.labels))
        by_class = order[np.argsort(self.labels[order], kind="stable")]
        _, starts, counts = np.unique(self.labels[by_class], return_index=True, return_counts=True)
        turns = positions // len(counts)
        classes = positions % len(counts)
        return np.asarray(by_class[starts[classes] + turns % counts[classes]])


@dataclass(frozen=True)
class RepeatFactors:
    """An image is repeated by the root of how rare its rarest class is (Gupta et al., 2019).

    A class is rare if fewer images show it than show the average class. The paper's fixed threshold of 0.001 would
    leave a set of under 1000 images as it is.
    """

    factors: Array  # of each sample, from 1

    @classmethod
    def of(cls, classes: Sequence[Collection[str]]) -> "RepeatFactors":
        """From the classes that each sample shows."""
        counts = Counter(name for names in classes for name in names)
        threshold = counts.total() / max(len(counts), 1)
        rarest = np.array([min((counts[name] for name in names), default=threshold) for names in classes])
        return cls(np.sqrt(np.maximum(threshold / rarest, 1)) if counts else np.ones(len(classes)))

    def pass_length(self, count: int) -> int:
        return round(float(self.factors.sum()))

    def samples_at(self, positions: Array, seed: int) -> Array:
        length = self.pass_length(len(self.factors))
        cycles = positions // length
        samples = np.empty_like(positions)
        for cycle in np.unique(cycles).tolist():
            in_cycle = cycles == cycle
            samples[in_cycle] = self._cycle(length, np.random.default_rng([seed, cycle]))[positions[in_cycle] % length]
        return samples

    def _cycle(self, length: int, rng: np.random.Generator) -> Array:
        """Each sample as often as its factor says, rounded up or down at random, and `length` in all."""
        order = rng.permutation(len(self.factors))
        repeats = np.floor(self.factors[order]).astype(np.int64)
        remainders = self.factors[order] - repeats
        extra = length - repeats.sum()
        if extra:
            # Evenly spaced points along the remainders hit each with a chance in proportion to its size.
            points = (np.arange(extra) + rng.random()) * remainders.sum() / extra
            np.add.at(repeats, np.cumsum(remainders)[:-1].searchsorted(points, side="right"), 1)
        return rng.permutation(np.repeat(order, repeats))
