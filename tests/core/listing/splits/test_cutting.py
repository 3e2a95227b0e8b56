"""Properties of folds, grouped hold-outs, fractions, shots and repeat factors, on seeded random sets."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from visionfeed.core.listing.splits.cutting import Item, fold, fraction_of, held_out, shots
from visionfeed.core.loading.balance import RepeatFactors

SEEDS = range(25)


def items_of(seed, groups=0, most_classes=1):
    rng = random.Random(seed)
    classes = [f"class {number}" for number in range(rng.randint(2, 8))]
    weights = [rng.uniform(1, 10) for _ in classes]
    items = []
    for number in range(rng.randint(60, 300)):
        shown = frozenset(rng.choices(classes, weights, k=rng.randint(1, most_classes)))
        items.append(Item(f"video {rng.randrange(groups)}" if groups else f"image {number}", shown))
    return items


def folds(items, count, seed):
    """The fold of each item."""
    numbers = [(position, number) for number in range(count) for position in fold(items, number, count, seed)]
    assert sorted(position for position, _ in numbers) == list(range(len(items)))
    return [number for _, number in sorted(numbers)]


def counts(items):
    return Counter(name for item in items for name in item.classes)


def ids(items, positions):
    return {items[position].unit for position in positions}


@pytest.mark.parametrize("seed", SEEDS)
def test_folds_keep_each_classs_share_to_one_image(seed):
    items, count = items_of(seed), 2 + seed % 5
    fold_of = folds(items, count, seed)
    for number in range(count):
        members = counts(item for item, own in zip(items, fold_of, strict=True) if own == number)
        assert all(abs(members[name] - total / count) < 1 for name, total in counts(items).items())


def test_folds_keep_the_shares_where_images_show_several_classes():
    errors = []
    for seed in SEEDS:
        items = items_of(seed, most_classes=3)
        first = counts(item for item, own in zip(items, folds(items, 3, seed), strict=True) if own == 0)
        errors += [abs(first[name] / total - 1 / 3) for name, total in counts(items).items()]
        rarest, total = counts(items).most_common()[-1]
        assert first[rarest] > 0 or total < 3
    assert np.mean(errors) < 0.04


def test_many_small_classes_fill_the_folds_evenly():
    items = [Item(f"{name} {number}", frozenset([str(name)])) for name in range(100) for number in range(2)]
    assert all(36 <= size <= 44 for size in Counter(folds(items, 5, seed=0)).values())


@pytest.mark.parametrize("seed", SEEDS)
def test_no_group_is_on_two_sides_and_no_side_is_empty(seed):
    items = items_of(seed, groups=4 + seed, most_classes=2)
    held = held_out(items, 0.2, seed)
    for sides in (folds(items, 4, seed), [position in held for position in range(len(items))]):
        assert len({(item.unit, side) for item, side in zip(items, sides, strict=True)}) == len(
            {it.unit for it in items}
        )
    assert set(folds(items, 4, seed)) == {0, 1, 2, 3}
    assert 0 < len(held) < len(items)


def test_a_grouped_hold_out_has_about_the_fraction_and_takes_no_classs_last_group():
    shares = []
    for seed in SEEDS:
        items = [*items_of(seed, groups=40), Item("only", frozenset(["rare"]))]
        held = held_out(items, 0.25, seed)
        shares.append(len(held) / len(items))
        assert "only" not in ids(items, held)
    assert np.mean(shares) == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("seed", SEEDS)
def test_smaller_fractions_and_shots_are_subsets_of_larger_ones(seed):
    items = items_of(seed, most_classes=1 + seed % 3)
    assert fraction_of(items, 0.05, seed) <= fraction_of(items, 0.3, seed) < fraction_of(items, 0.9, seed)
    assert shots(items, 1, seed) < shots(items, 4, seed) < shots(items, 16, seed)
    chosen = counts(items[position] for position in shots(items, 4, seed))
    assert all(chosen[name] >= min(4, total) for name, total in counts(items).items())


@pytest.mark.parametrize("seed", SEEDS)
def test_fractions_and_shots_have_the_right_number_of_each_class(seed):
    items = items_of(seed)
    part = counts(items[position] for position in fraction_of(items, 0.3, seed))
    few = counts(items[position] for position in shots(items, 8, seed))
    for name, total in counts(items).items():
        assert part[name] in (max(1, math.floor(0.3 * total)), math.ceil(0.3 * total))
        assert few[name] == min(8, total)


@pytest.mark.parametrize("seed", SEEDS)
def test_adding_an_image_moves_at_most_one_at_each_cut(seed):
    items = items_of(seed)
    more = [*items, Item("new", items[0].classes)]
    assert sum(old != new for old, new in zip(folds(items, 5, seed), folds(more, 5, seed), strict=False)) <= 4
    for choose, amount in ((held_out, 0.2), (fraction_of, 0.5), (shots, 4)):
        assert len(choose(items, amount, seed) ^ choose(more, amount, seed) - {len(items)}) <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_the_files_does_not_matter_and_the_seed_does(seed):
    items = items_of(seed, groups=30 * (seed % 2), most_classes=2)
    shuffled = random.Random(seed).sample(items, len(items))
    assert all(ids(items, fold(items, n, 4, 0)) == ids(shuffled, fold(shuffled, n, 4, 0)) for n in range(4))
    assert folds(items, 4, 0) != folds(items, 4, 1)
    for choose, amount in ((held_out, 0.3), (fraction_of, 0.5), (shots, 3)):
        assert ids(items, choose(items, amount, 0)) == ids(shuffled, choose(shuffled, amount, 0))
        assert choose(items, amount, 0) != choose(items, amount, 1)


def test_repeat_factors_are_the_root_of_how_rare_an_images_rarest_class_is():
    shown = [{"car"}] * 278 + [{"car", "bus"}] * 10 + [{"bike"}] * 2 + [set()] * 10
    expected = np.array([1] * 278 + [math.sqrt(100 / 10)] * 10 + [math.sqrt(100 / 2)] * 2 + [1] * 10)
    balance = RepeatFactors.of(shown)
    length = balance.pass_length
    assert length == round(expected.sum())
    passes = balance.samples_at(np.arange(300 * length), seed=0).reshape(300, length)
    repeats = np.array([np.bincount(one, minlength=len(shown)) for one in passes])
    assert (np.abs(repeats - expected) < 1).all()
    np.testing.assert_allclose(repeats.mean(axis=0), expected, atol=0.08)
    assert (passes[0] != passes[1]).mean() > 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_fraction_keeps_a_class_that_is_only_seen_beside_a_rarer_one(seed):
    items = [Item(str(number), frozenset("a" if number % 2 else "ab" if number < 20 else "bc")) for number in range(60)]
    items += [Item(f"own {number}", frozenset("dz" if number else "d")) for number in range(3)]
    assert counts(items[position] for position in fraction_of(items, 0.01, seed)).keys() == set("abcdz")


@pytest.mark.parametrize("fraction", [0.1, 0.25, 0.5])
def test_each_class_gives_its_share_of_a_hold_out(fraction):
    sizes = {"a": 200, "b": 41, "c": 9}
    items = [Item(f"{name}{number}", frozenset(name)) for name, size in sizes.items() for number in range(size)]
    held = counts(items[position] for position in held_out(items, fraction, 0))
    assert all(abs(held[name] - fraction * size) < 1 for name, size in sizes.items())


@pytest.mark.parametrize("seed", range(10))
def test_no_class_loses_its_last_image(seed):
    rng = random.Random(seed)
    items = [Item(str(n), frozenset(map(str, rng.sample(range(25), rng.randrange(3))))) for n in range(40)]
    held = held_out(items, 0.9, seed)
    assert len(held) >= 15
    assert counts(item for position, item in enumerate(items) if position not in held).keys() == counts(items).keys()


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (4, 1), (30, 3)])
def test_a_small_set_still_trains_and_validates(count, held):
    assert len(held_out([Item(str(number), frozenset()) for number in range(count)], 0.1, 0)) == held


@pytest.mark.parametrize("seed", range(10))
def test_a_large_group_is_passed_over_and_each_dataset_gives_something(seed):
    items = [Item("large", frozenset())] * 80 + [Item(str(number), frozenset()) for number in range(20)]
    items += [Item("long", frozenset(), dataset=1)] * 12 + [Item("short", frozenset(), dataset=1)] * 8
    held = Counter(items[position].unit for position in held_out(items, 0.1, seed))
    assert (held.total(), held["short"]) == (18, 8)


@pytest.mark.parametrize("seed", range(10))
def test_every_fold_has_every_class_that_has_enough_groups(seed):
    sizes = {"a1": 10, "a2": 1, "a3": 1, "b1": 4, "b2": 4, "b3": 4}
    items = [Item(group, frozenset(group[0])) for group, size in sizes.items() for _ in range(size)]
    assert all(counts(items[it] for it in fold(items, number, 3, seed)).keys() == {"a", "b"} for number in range(3))
