"""Choosing validation samples where a dataset has none."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np


def stratified(classes: Sequence[Collection[Hashable]], fraction: float, seed: int) -> set[int]:
    """About `fraction` of the samples of each class, given each sample's classes. No class loses its last sample."""
    left = Counter(name for names in classes for name in names)
    rank = {name: number for number, name in enumerate(sorted(left, key=lambda name: (left[name], str(name))))}
    order = np.random.default_rng(seed).permutation(len(classes)).tolist()
    order.sort(key=lambda index: min(map(rank.__getitem__, classes[index]), default=-1))  # by rarest class
    wanted = min(max(1, round(fraction * len(classes))), len(classes) - 1)
    held: set[int] = set()
    for seen, index in enumerate(order, 1):
        due = seen * wanted / len(classes) - len(held) >= 0.5
        if due and all(left[name] > 1 for name in classes[index]):
            held.add(index)
            left.subtract(classes[index])
    return held


def whole_groups(groups: Sequence[str], fraction: float, seed: int) -> set[int]:
    """Whole groups, or the tail of the only one: neighbouring frames of a video are nearly the same picture."""
    sizes = Counter(groups)
    wanted = min(max(1, round(fraction * len(groups))), len(groups) - 1)
    if len(sizes) <= 1:
        return set(range(len(groups) - wanted, len(groups)))
    chosen: set[str] = set()
    count = 0
    for group in np.random.default_rng(seed).permutation(sorted(sizes)).tolist():
        if abs(count + sizes[group] - wanted) < abs(count - wanted) and len(chosen) < len(sizes) - 1:
            chosen.add(group)
            count += sizes[group]
    chosen = chosen or {min(sizes, key=sizes.__getitem__)}
    return {index for index, group in enumerate(groups) if group in chosen}
