"""Folds, grouped hold-outs, fractions and shots.

Each class's images or groups are sorted by a hash of the seed and their name, and that order is cut into runs. So the
result does not depend on the order of the files, and adding an image moves only those at the cuts.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Item(NamedTuple):
    """What a split has to know of a record."""

    id: str
    classes: frozenset[str]
    group: str | None = None


@dataclass
class Unit:
    """What goes to one side as a whole: a group, or an image without one."""

    name: str
    positions: list[int] = field(default_factory=list)  # of its items
    classes: set[str] = field(default_factory=set)
    place: float = 0  # in its class's order, from 0 to below 1


def count_units(items: Sequence[Item]) -> int:
    return len(_units(items, by_group=True))


def folds(items: Sequence[Item], count: int, seed: int) -> list[int]:
    """The fold of each item. There must be at least as many groups as folds."""
    members: list[list[Unit]] = [[] for _ in range(count)]
    for stratum in _strata(_units(items, by_group=True), f"{seed} sides"):
        for unit in stratum:
            members[int(unit.place * count)].append(unit)
    for units in members:
        if not units:  # a few large groups can leave a fold empty
            units.append(max(members, key=len).pop())
    fold_of = [0] * len(items)
    for number, units in enumerate(members):
        for position in _positions(units):
            fold_of[position] = number
    return fold_of


def held_out(items: Sequence[Item], fraction: float, seed: int) -> set[int]:
    """Whole groups, with about this fraction of each class. There must be at least two groups."""
    strata = _strata(_units(items, by_group=True), f"{seed} sides")
    spare = [unit for stratum in strata for unit in stratum[:-1]]  # the last of each class stays in training
    if not spare:  # every class has one group, so some class must validate as a whole
        spare = [stratum[0] for stratum in strata[1:]]
    held = [unit for unit in spare if unit.place < fraction]
    if not held:
        held = [min(spare, key=lambda unit: unit.place)]
    return set(_positions(held))


def fraction_of(items: Sequence[Item], fraction: float, seed: int) -> set[int]:
    """About this fraction of each class's images, and at least one. A larger fraction only adds to them."""
    strata = _strata(_units(items, by_group=False), f"{seed} part")
    chosen = [unit for stratum in strata for unit in stratum if unit.place < fraction]
    chosen += [stratum[0] for stratum in strata]
    return set(_positions(chosen)) | shots(items, 1, seed)  # for a class that is never an image's rarest


def shots(items: Sequence[Item], count: int, seed: int) -> set[int]:
    """The first images of each class. One that was chosen for a class may show others too."""
    taken: Counter[str] = Counter()
    chosen = []
    for unit in _in_hash_order(_units(items, by_group=False), f"{seed} part"):
        if any(taken[name] < count for name in unit.classes):
            chosen.append(unit)
        taken.update(unit.classes)
    return set(_positions(chosen))


def _units(items: Sequence[Item], by_group: bool) -> list[Unit]:
    units: dict[str, Unit] = {}
    for position, item in enumerate(items):
        name = f"group {item.group}" if by_group and item.group is not None else f"image {item.id}"
        unit = units.setdefault(name, Unit(name))
        unit.positions.append(position)
        unit.classes.update(item.classes)
    return list(units.values())


def _strata(units: list[Unit], key: str) -> list[list[Unit]]:
    """The units of each class in order, with their places set. One with several classes counts for its rarest."""
    counts = Counter(name for unit in units for name in unit.classes)
    # By order of magnitude, so that one more image seldom changes which class is the rarer.
    rarity = {name: (count.bit_length(), name) for name, count in counts.items()}
    by_class = defaultdict(list)
    for unit in _in_hash_order(units, key):
        by_class[min(unit.classes, key=rarity.__getitem__, default="")].append(unit)
    strata = [by_class[name] for name in sorted(by_class)]
    for number, stratum in enumerate(strata):
        # Each class is rounded at another point, so that small classes do not all favour the same folds.
        rounding = (_hash(key) / 2**64 + number * _GOLDEN_RATIO) % 1
        _set_places(stratum, rounding)
    return strata


def _set_places(stratum: list[Unit], rounding: float) -> None:
    total = sum(len(unit.positions) for unit in stratum)
    before = 0
    for unit in stratum:
        # A group's place is near its middle, which keeps the runs even in images.
        size = len(unit.positions)
        unit.place = (before + (size - 1) / 2 + rounding) / total
        before += size


def _in_hash_order(units: list[Unit], key: str) -> list[Unit]:
    return sorted(units, key=lambda unit: (_hash(f"{key} {unit.name}"), unit.name))


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="backslashreplace"))


def _positions(units: list[Unit]) -> Iterator[int]:
    return (position for unit in units for position in unit.positions)
