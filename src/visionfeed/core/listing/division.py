"""Dividing the training splits into what is trained on and what validates."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from visionfeed.core.listing import splitting
from visionfeed.core.listing.groups import path_below
from visionfeed.core.listing.leaks import copies_on_both_sides
from visionfeed.core.listing.rules import Options, RecordRules
from visionfeed.core.listing.source import R, Source
from visionfeed.core.listing.splitting import Item
from visionfeed.errors import DatasetError, DatasetWarning, examples, warn


class Pool(NamedTuple, Generic[R]):
    """The records of one source's training splits."""

    source: Source[R]
    records: list[R]


class Division(NamedTuple, Generic[R]):
    train: list[R]
    held_out: list[R]


def divide(pools: Sequence[Pool[R]], rules: RecordRules[R]) -> list[Division[R]]:
    """One division for each pool. Nothing is held out of a source that has other data to validate on."""
    dividable = [pool if rules.holds_out(pool.source) else Pool(pool.source, []) for pool in pools]
    held_by_pool = _held_positions(dividable, rules)
    divisions = []
    for pool, held in zip(pools, held_by_pool, strict=True):
        train = [record for position, record in enumerate(pool.records) if position not in held]
        divisions.append(Division(train, [pool.records[position] for position in sorted(held)]))
    all_trained = [record for division in divisions for record in division.train]
    all_held = [record for division in divisions for record in division.held_out]
    if all_held:
        warn(copies_on_both_sides(all_trained, all_held))
    return divisions


def _held_positions(pools: Sequence[Pool[R]], rules: RecordRules[R]) -> list[set[int]]:
    has_groups = any(pool.records and rules.splits_by_group(pool.records) for pool in pools)
    if has_groups or (rules.options.folds and any(pool.records for pool in pools)):
        return _held_by_hash(pools, rules)
    return [rules.hold_out(pool.records) if pool.records else set() for pool in pools]


def _held_by_hash(pools: Sequence[Pool[R]], rules: RecordRules[R]) -> list[set[int]]:
    """The positions that validate in each pool. All are split together, since a group may span several."""
    options = rules.options
    items: list[Item] = []
    origins = []  # of each item: the number of its pool, and its position there
    for number, pool in enumerate(pools):
        items += rules.items(pool.records, rules.groups_of(pool.records, pool.source))
        origins += [(number, position) for position in range(len(pool.records))]
    first = next(pool for pool in pools if pool.records)  # to name in messages
    _require_groups(items, options, first)
    if options.folds:
        folds = splitting.folds(items, options.folds, options.split_seed)
        held = {item for item, fold in enumerate(folds) if fold == options.fold}
    else:
        held = splitting.held_out(items, options.val_fraction, options.split_seed)
    _warn_of_untrained_classes(items, held, first)
    held_by_pool: list[set[int]] = [set() for _ in pools]
    for item in held:
        number, position = origins[item]
        held_by_pool[number].add(position)
    return held_by_pool


def _require_groups(items: list[Item], options: Options, pool: Pool[R]) -> None:
    root = pool.source.folder
    is_grouped = any(item.group is not None for item in items)
    if options.group_by is not None and not is_grouped:
        paths = [path_below(root, record) for record in pool.records[:3]]
        cause = f"group_by finds no group for any image, such as {examples(paths)}"
        raise DatasetError(root, cause, "Give a pattern that these paths match, or a function of the record", "layout")
    count = splitting.count_units(items)
    needed = options.folds or 2
    if count < needed:
        cause = f"has only {count} of the {needed} {'groups' if is_grouped else 'images'} that its split needs"
        remedies = ["make smaller groups with group_by"] if is_grouped else []
        remedies.append("use fewer folds" if options.folds else "hold nothing out with val_fraction=0")
        raise DatasetError(root, cause, ", or ".join(remedies).capitalize(), "layout")


def _warn_of_untrained_classes(items: list[Item], held: set[int], pool: Pool[R]) -> None:
    trained = {name for position, item in enumerate(items) if position not in held for name in item.classes}
    untrained = {name for position in held for name in items[position].classes} - trained
    if untrained:
        cause = f"has no training image left for {examples(map(repr, sorted(untrained)))}, since all of them validate"
        remedy = "Add images or groups of those classes, or drop them with class_map={...}"
        warn([DatasetWarning(pool.source.folder, cause, remedy, "class without samples")])
