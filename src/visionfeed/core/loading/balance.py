"""Ways to draw the samples of rare classes more often."""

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
