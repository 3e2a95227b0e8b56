"""Anything with a length and items, such as a list or a dataset of torchvision's."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from visionfeed import storage
from visionfeed.errors import DatasetError, StorageError, examples
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.rows import shortcuts, values
from visionfeed.formats.rows.base import Cells, Mapper, Row, Rows, cell_of, flattened
from visionfeed.formats.rows.values import MOST_COLORS, Picture
from visionfeed.storage.memory import digest_of

_ROWS_PER_JOB = 16
_REPEATS = 16  # so a flip of half the images shows, all but once in 65,000 times
_REPEATABLE = (
    "Make the dataset without random transforms, and leave those to the recipe or to the DataModule's `transform`"
)


class Items(Rows):
    """An item is a picture, `(image, target)` or a dict. Longer tuples have the columns `image`, `1`, `2` and so on."""

    _last: tuple[int, Mapping[str, Picture | None]] = -1, {}  # an item's pictures are asked for one by one
    _checks_images = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_last"}

    @property
    def columns(self) -> list[str]:
        return list(self._are_pictures)

    def holds_pictures(self, column: str) -> bool:
        return self._are_pictures[column]

    def class_names(self, column: str) -> Sequence[str]:
        listed = shortcuts.listed_classes(self.data, lambda item: values.plain(as_row(item).get(column)))
        first, *others = listed or [[]]
        if other := next((classes for classes in others if classes != first), None):
            cause = f"joins datasets whose labels have other meanings: {examples(first)}, and {examples(other)}"
            raise DatasetError(self.place, cause, "Give them as a list, with join_classes=True", "unknown class")
        names_its_images = self._kinds.get(column) == "mask" and type(self.data).__module__.startswith("torchvision.")
        return () if names_its_images else first

    def signature(self, path: str) -> int | None:
        is_like_a_file = self._has_bytes and shortcuts.is_in_memory(self.data)
        return None if is_like_a_file else super().signature(path)

    @cached_property
    def _are_pictures(self) -> dict[str, bool]:
        """By column. An empty list of objects has no keys, so the search goes on until one has some."""
        found: dict[str, bool] = {}
        unseen: set[str] = set()
        errors = []
        for number, index in enumerate(chain(sampled := self.sampled, range(len(self.data)))):
            if number >= len(sampled) and not unseen:
                break
            try:
                row = as_row(self.data[index])
            except Exception as error:
                errors.append((index, error))
                continue
            found |= {key: found.get(key) or values.is_picture(value) for key, value in row.items()}
            unseen |= {key for key, value in row.items() if isinstance(value, list) and not value}
            unseen -= {key.partition(".")[0] for key, value in row.items() if not isinstance(value, list) or value}
            unseen -= {key.partition(".")[0] for key in found if "." in key}
        for index, cause in errors if not found else ():
            raise self.blame(index, cause) from cause
        return found

    # Listing.

    def _cells(self, labels: Sequence[str], each: Mapper) -> list[Cells | DatasetError]:
        """Even where a dataset lists its labels, only the pixels of an item tell whether it is a copy of another."""
        self._last = -1, {}
        seen = {index: self._look_at(index, labels) for index in self.sampled}
        usable = {index: found for index, (found, _) in seen.items() if isinstance(found, Cells)}
        self._has_bytes = any(isinstance(self._picture(index, self._image_column), bytes) for index in usable)
        is_lazy = not shortcuts.is_in_memory(self.data)
        if is_lazy:
            self._require_repeatable({index: seen[index] for index in usable}, labels)
            if cells := self._without_looking(usable, labels):
                self._signatures = np.zeros(len(cells), np.uint64)
                return cells
        job = partial(self._look_at_some, labels)
        count = -(-len(self.data) // _ROWS_PER_JOB)
        looks = list(chain.from_iterable(each(job, count) if is_lazy else map(job, range(count))))
        self._signatures = np.array([digests[0] for _, digests in looks], np.uint64)
        self._checks_images = is_lazy
        return [found for found, _ in looks]

    def _look_at_some(self, labels: Sequence[str], job: int) -> list[tuple[Cells | DatasetError, list[int]]]:
        indices = range(len(self.data))[job * _ROWS_PER_JOB :][:_ROWS_PER_JOB]
        return [self._look_at(index, labels) for index in indices]

    def _look_at(self, index: int, labels: Sequence[str]) -> tuple[Cells | DatasetError, list[int]]:
        """With the digest of each picture."""
        try:
            row = as_row(self.data[index])
            pictures = {column: self._converted(row.get(column), column) for column in self._kinds}
            cells = {column: _label(cell_of(row, column)) for column in labels}
        except (StorageError, MemoryError):
            raise
        except Exception as error:  # the user's code may raise anything
            return self.blame(index, error), [index]
        files = {column: _file(it) for column, it in pictures.items() if it is None or isinstance(it, str)}
        return Cells(cells, files, _size(pictures[self._image_column])), list(map(_digest, pictures.values()))

    def _require_repeatable(self, seen: Mapping[int, object], labels: Sequence[str]) -> None:
        for index in islice(list(seen) * _REPEATS, _REPEATS):
            if ascii(self._look_at(index, labels)) != ascii(seen[index]):  # as text, since NaN differs from itself
                raise self.blame(index, BadEntry("is different each time that it is taken", _REPEATABLE))

    def _without_looking(self, seen: Mapping[int, Cells], labels: Sequence[str]) -> list[Cells | DatasetError] | None:
        """Of files whose labels the dataset lists, and of bare images, which are neither trained on nor scored."""
        if len(self._kinds) > 1 or any(cells.files for cells in seen.values()):
            return None
        if files := shortcuts.labelled_files(self.data):
            known = [Cells(dict.fromkeys(labels, label), {self._image_column: _file(file)}) for file, label in files]
            if all(known[index].labels == cells.labels for index, cells in seen.items()):
                return [*known]
        return None if labels else [Cells({}, {})] * len(self.data)

    # Loading.

    def _fetch(self, index: int, column: str) -> Picture | None:
        last, pictures = self._last
        if index != last:
            row = as_row(self.data[index])
            pictures = {name: self._converted(row.get(name), name) for name in self._kinds}
            if self._checks_images and _digest(pictures[self._image_column]) != self._signatures[index]:
                raise BadEntry("has another image than at set-up", _REPEATABLE)  # a rare augmentation
            self._last = index, pictures
        return pictures[column]


def as_row(item: object) -> Row:
    if isinstance(item, Mapping) and not values.is_undecoded(item):
        return flattened(item)
    if not isinstance(item, tuple | list):
        return {"image": item}
    names = ["image", "target"] if len(item) == 2 else ["image", *map(str, range(1, len(item)))]
    return flattened(dict(zip(names, item, strict=False)))


def _label(value: Any) -> Any:
    """The masks of objects are kept as run lengths."""
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 2
    if is_list and len(value) and all(map(values.is_object_mask, value)):
        return list(map(values.as_runs, value))
    return values.plain(value)


def _file(path: str | None) -> str | None:
    return path and os.fspath(storage.absolute(path))


def _size(image: Picture | None) -> tuple[int, int] | None:
    is_clear = isinstance(image, np.ndarray) and (image.ndim == 2 or image.shape[2] <= MOST_COLORS)
    return image.shape[:2] if is_clear else None  # type: ignore[union-attr]


def _digest(picture: Picture | None) -> int:
    return digest_of(picture if isinstance(picture, bytes | np.ndarray) else ascii(picture).encode())
