"""Dividing the training splits into what is trained on and what validates."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Generic, TypeVar

from visionfeed.core.listing.rules import Part, RecordRules
from visionfeed.core.listing.source import R
from visionfeed.core.listing.splits import cutting, groups
from visionfeed.core.listing.splits.cutting import Item
from visionfeed.core.listing.splits.frames import Frame, find_frames, time_in
from visionfeed.core.listing.splits.groups import BY_CONTENT, Bond
from visionfeed.errors import DatasetError, DatasetWarning, examples, warn

T = TypeVar("T")

_MOST_OF_A_CLASS = 2 / 3  # that one video may hold and still be kept whole


class Division(Generic[R]):
    """The records of several datasets' training splits, divided together, since a group may span datasets."""

    def __init__(self, pools: Sequence[Part[R]], rules: RecordRules[R], signatures: Mapping[str, int]) -> None:
        self._pools = pools
        self._rules = rules
        self._options = rules.options
        self._root = pools[0].source.folder  # to name in messages
        self._records = in_one_list([pool.records for pool in pools])
        self._paths = in_one_list([pool.images for pool in pools])
        self._signatures = signatures
        self.names = [name for pool in pools for name in pool.names()]

    def held_out(self) -> set[int]:
        """The positions that validate, counted through all pools."""
        options = self._options
        items = self._items()
        if options.folds:
            if (units := _count_units(items)) < options.folds:
                raise self._too_few(f"has only {units} of the {options.folds} groups that its folds need")
            held = cutting.fold(items, options.fold, options.folds, options.split_seed)
            self._warn_of_untrained_classes(items, held)
            return held
        held = cutting.held_out(items, options.val_fraction, options.split_seed)
        if not held and (units := _count_units(items)) < len(set(self._picture_numbers())):  # else too few pictures
            raise self._too_few(f"has no group, of its {units}, that training could spare without losing a class")
        return held

    def related(self, positions: set[int]) -> set[int]:
        """These images, and all that belong with them."""
        units = [item.unit for item in self._items()]
        wanted = {units[position] for position in positions}
        return {position for position, unit in enumerate(units) if unit in wanted}

    def summary(self) -> str:
        """What is kept together, in a line. Empty if nothing is."""
        parts = groups.summary(self._keys_of_whole_groups())
        if self._cut_frames:
            parts.append(f"stretches of a video, among {len(self._cut_frames):,} frames")
        return "; ".join(parts)

    def _items(self) -> list[Item]:
        items = self._items_by(self._keys_of_whole_groups())
        for position, (video, time) in self._cut_frames.items():
            items[position].video, items[position].time = video, time
        return items

    def _items_by(self, keys: groups.Keys) -> list[Item]:
        classes = self._rules.classes_for_dividing(self._records)
        datasets = (number for number, pool in enumerate(self._pools) for _ in pool.records)
        return list(map(Item, groups.unit_names(self.names, keys), classes, datasets))

    def _keys_of_whole_groups(self) -> groups.Keys:
        videos = {position: frame.video for position, frame in self._frames.items() if position not in self._cut_frames}
        return {**self._keys, Bond.VIDEO: videos}

    @cached_property
    def _cut_frames(self) -> dict[int, Frame]:
        """A video that leaves too little else to hold out is no group. It is cut into stretches."""
        if not self._frames:
            return {}
        items = self._items_by(self._keys)
        sizes: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)  # of the units of each dataset's classes
        for item in items:
            for name in item.classes if self._rules.images_have_one_class else [""]:
                sizes[item.dataset, name][item.unit] += 1
        too_large = set()
        for units in sizes.values():
            are_too_few = len(units) < (self._options.folds or 2)
            most = _MOST_OF_A_CLASS * units.total()
            too_large |= {unit for unit, size in units.items() if are_too_few or size > most}
        return {position: frame for position, frame in self._frames.items() if items[position].unit in too_large}

    @cached_property
    def _keys(self) -> groups.Keys:
        keys = {Bond.GROUP: self._named_groups}
        if self._options.group_by != BY_CONTENT:
            keys[Bond.VIDEO] = {position: frame.video for position, frame in self._frames.items()}
            keys[Bond.PHOTO] = groups.roboflow_photos(self._records, self._paths)
        return keys | {Bond.FILE: groups.copies(self._picture_numbers(), self.names)}

    @cached_property
    def _named_groups(self) -> dict[int, str]:
        group_by = self._options.group_by
        named = [group for pool in self._pools for group in pool.groups(group_by)]
        found = {position: group for position, group in enumerate(named) if group is not None}
        if group_by not in (None, BY_CONTENT) and not found:
            paths = [groups.path_below(self._root, record) for record in self._records[:3]]
            cause = f"group_by finds no group for any image, such as {examples(paths)}"
            remedy = "Give a pattern that these paths match, or a function of the record"
            raise DatasetError(self._root, cause, remedy, "layout")
        return found

    @cached_property
    def _frames(self) -> dict[int, Frame]:
        """Of the images without a named group: those in a source's sequences, and those that look like frames."""
        if self._options.group_by == BY_CONTENT:
            return {}
        frames, others = {}, []
        for position, record in enumerate(self._records):
            if position in self._named_groups:
                continue
            if sequence := getattr(record, "sequence", None):
                frames[position] = Frame(sequence, time_in(self.names[position]))
            else:
                others.append(position)
        return frames | find_frames(others, self.names, self._paths)

    def _picture_numbers(self) -> list[int]:
        return [self._signatures[path] for path in self._paths]

    def _too_few(self, cause: str) -> DatasetError:
        remedies = ["use fewer folds" if self._options.folds else "hold nothing out with val_fraction=0"]
        if grouped := self.summary():
            cause += f" ({grouped})"
            remedies.append(f"name smaller groups with group_by, or only identical files with group_by={BY_CONTENT!r}")
        return DatasetError(self._root, cause, ", or ".join(remedies).capitalize(), "layout")

    def _warn_of_untrained_classes(self, items: list[Item], held: set[int]) -> None:
        trained = {name for position, item in enumerate(items) if position not in held for name in item.classes}
        untrained = {name for position in held for name in items[position].classes} - trained
        if untrained:
            cause = f"has no image of {examples(map(repr, sorted(untrained)))} outside this fold"
            remedy = "Add images or groups of those classes, or drop them with class_map={...}"
            warn([DatasetWarning(self._root, cause, remedy, "class without samples")])


def _count_units(items: list[Item]) -> int:
    return len({item.unit for item in items})


def in_one_list(lists: list[list[T]]) -> list[T]:
    return lists[0] if len(lists) == 1 else list(chain.from_iterable(lists))
