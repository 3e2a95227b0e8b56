from collections import Counter

import numpy as np
import pytest

from visionfeed.core.listing.holdout import stratified, whole_groups


@pytest.mark.parametrize("fraction", [0.1, 0.25, 0.5])
def test_each_class_gives_its_share(fraction):
    classes = np.random.default_rng(0).permutation(np.repeat(range(6), [200, 100, 41, 30, 20, 9])).tolist()
    held = Counter(classes[index] for index in stratified([[name] for name in classes], fraction, 0))
    assert held.total() == round(fraction * 400)
    assert all(abs(held[name] - fraction * count) <= 1 for name, count in Counter(classes).items())


@pytest.mark.parametrize("seed", range(10))
def test_no_class_loses_its_last_sample(seed):
    rng = np.random.default_rng(seed)
    classes = [set(rng.integers(25, size=rng.integers(3)).tolist()) for _ in range(40)]
    held = stratified(classes, 0.9, seed)
    assert len(held) >= 15
    assert set().union(*(names for index, names in enumerate(classes) if index not in held)) == set().union(*classes)


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (4, 1), (30, 3)])
def test_a_small_set_still_trains_and_validates(count, held):
    assert len(stratified([()] * count, 0.1, 0)) == held


@pytest.mark.parametrize(
    ("choose", "items"), [(stratified, [()] * 100), (whole_groups, [str(n // 2) for n in range(100)])]
)
def test_the_seed_alone_chooses(choose, items):
    assert choose(items, 0.2, 1) == choose(items, 0.2, 1) != choose(items, 0.2, 2)


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole(seed):
    groups = [str(group) for group in range(20) for _ in range(5 + group)]
    held = whole_groups(groups, 0.2, seed)
    assert {groups[index] for index in held}.isdisjoint(group for n, group in enumerate(groups) if n not in held)
    assert abs(len(held) - 58) <= 12


def test_one_group_gives_its_tail_and_two_give_the_smaller():
    assert whole_groups(["a"] * 20, 0.1, 0) == {18, 19}
    assert whole_groups(["a"] * 12 + ["b"] * 8, 0.1, 0) == set(range(12, 20))
