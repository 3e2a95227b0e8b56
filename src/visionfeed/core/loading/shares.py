"""Drawing from several datasets in fixed shares, whatever their sizes."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from visionfeed.core.loading.balance import Order
from visionfeed.imaging.arrays import Array


class Shares:
    """The datasets take turns, as evenly as their weights allow, and each goes through an order of its own.

    Args:
        order: Of all the samples.
        counts: The number of samples of each dataset. They lie one dataset after the other.
        weights: One for each dataset.
    """

    def __init__(self, order: Order, counts: Sequence[int], weights: Sequence[float]) -> None:
        self._parts = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self._orders = [order.within(part) for part in self._parts]
        self._weights = weights
        self.pass_length = order.pass_length

    def samples_at(self, positions: Array, seed: int) -> Array:
        samples = np.empty_like(positions)
        undecided = np.arange(len(positions))
        for number, (part, order) in enumerate(zip(self._parts, self._orders, strict=True)):
            # This dataset takes its share of what the earlier ones have left, and the rest is counted anew.
            share = self._weights[number] / sum(self._weights[number:])
            turns = np.floor(positions * share).astype(np.int64)
            is_its_turn = np.floor((positions + 1) * share) > turns
            own_seed = seed * len(self._parts) + number
            samples[undecided[is_its_turn]] = part.start + order.samples_at(turns[is_its_turn], own_seed)
            positions = (positions - turns)[~is_its_turn]
            undecided = undecided[~is_its_turn]
        return samples
