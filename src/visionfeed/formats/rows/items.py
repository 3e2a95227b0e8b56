"""Anything with a length and items, such as a list or a dataset of torchvision's."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from visionfeed import storage
from visionfeed.errors import DatasetError, examples
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.rows import shortcuts, values
from visionfeed.formats.rows.base import Cells, Mapper, Row, Rows, cell_of, flattened
from visionfeed.formats.rows.shortcuts import Known
from visionfeed.formats.rows.values import Picture
from visionfeed.imaging.arrays import Array
from visionfeed.storage.memory import digest_of

_ROWS_PER_JOB = 64
_REPEATS = 16  # so a flip of half the images shows, all but once in 65,000 times
_MOST_CHANNELS = 4
_REPEATABLE = (
    "Make the dataset without random transforms, and leave those to the recipe or to the DataModule's `transform`"
)


class Items(Rows):
    """An item is a picture, `(image, target)` or a dict. Longer tuples have the columns `image`, `1`, `2` and so on."""

    _last: tuple[int, Mapping[str, Picture | None]] = -1, {}  # an item's pictures are asked for one by one
    _expected_labels: tuple[str, Array] | None = None  # a column, and the hash of what a shortcut gave for each row
    _checks_images = False
    _has_true_classes = True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_last"}

    @property
    def columns(self) -> list[str]:
        return list(self._are_pictures)

    def holds_pictures(self, column: str) -> bool:
        return self._are_pictures[column]

    def class_names(self, column: str) -> Sequence[str]:
        first, *others = shortcuts.listed_classes(self.data) or [[]]
        if other := next((classes for classes in others if classes != first), None):
            cause = f"joins datasets whose labels have other meanings: {examples(first)}, and {examples(other)}"
            raise DatasetError(self.place, cause, "Give them as a list, with join_classes=True", "unknown class")
        names_its_images = self._kinds.get(column) == "mask" and type(self.data).__module__.startswith("torchvision.")
        return first if self._has_true_classes and not names_its_images else ()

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
        self._last = -1, {}
        seen = {index: self._look_at(index, labels) for index in self.sampled}
        usable = {index: found for index, (found, _) in seen.items() if isinstance(found, Cells)}
        self._has_bytes = any(isinstance(self._picture(index, self._image_column), bytes) for index in usable)
        if not shortcuts.is_in_memory(self.data):
            self._require_repeatable({index: seen[index] for index in usable}, labels)
        if known := self._known(usable, labels):
            return self._by_shortcut(known, labels)
        job = partial(self._look_at_some, labels)
        count = -(-len(self.data) // _ROWS_PER_JOB)
        jobs = map(job, range(count)) if shortcuts.is_in_memory(self.data) else each(job, count)
        looks = list(chain.from_iterable(jobs))
        self._signatures = np.array([digests[0] for _, digests in looks], np.uint64)
        self._checks_images = not shortcuts.is_in_memory(self.data)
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
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            return self.blame(index, error), [index]
        files = {column: _file(it) for column, it in pictures.items() if it is None or isinstance(it, str)}
        return Cells(cells, files, _size(pictures[self._image_column])), list(map(_digest, pictures.values()))

    def _require_repeatable(self, seen: Mapping[int, object], labels: Sequence[str]) -> None:
        for index in islice(list(seen) * _REPEATS, _REPEATS):
            if ascii(self._look_at(index, labels)) != ascii(seen[index]):  # as text, since NaN differs from itself
                raise self.blame(index, BadEntry("is different each time that it is taken", _REPEATABLE))

    def _known(self, seen: Mapping[int, Cells], labels: Sequence[str]) -> list[Known] | None:
        """What a shortcut gives, if that is all that is needed, and is true of the items that were seen."""
        if len(labels) > 1 or any(cells.files for cells in seen.values()):
            return None
        known = shortcuts.known_items(self.data, self._digest_at)
        if not (known and labels):
            return known
        if any(item.label is None for item in known):
            return None
        (column,) = labels
        if all(known[index].label == cells.labels[column] for index, cells in seen.items()):
            return known
        self._has_true_classes = not all(isinstance(known[index].label, int) for index in seen)
        return None

    def _by_shortcut(self, known: list[Known], labels: Sequence[str]) -> list[Cells | DatasetError]:
        self._signatures = np.array([item.signature for item in known], np.uint64)
        for column in labels:
            self._expected_labels = column, np.array([_hash(item.label) for item in known], np.uint64)
        takes_files = len(self._kinds) == 1
        files = [{self._image_column: _file(item.file)} if item.file and takes_files else {} for item in known]
        return [Cells(dict.fromkeys(labels, item.label), own) for item, own in zip(known, files, strict=True)]

    def _digest_at(self, data: Any, index: int) -> int:
        with suppress(Exception):  # reported if the item is used
            return _digest(values.picture(as_row(data[index])[self._image_column], "photo"))
        return 0

    # Loading.

    def _fetch(self, index: int, column: str) -> Picture | None:
        last, pictures = self._last
        if index != last:
            row = as_row(self.data[index])
            pictures = {name: self._converted(row.get(name), name) for name in self._kinds}
            self._require_as_listed(index, row, pictures[self._image_column])
            self._last = index, pictures
        return pictures[column]

    def _require_as_listed(self, index: int, row: Row, image: Picture | None) -> None:
        """Set-up has tried only some items, so it may have missed a rare augmentation, or a few wrong `targets`."""
        if self._checks_images and _digest(image) != self._signatures[index]:
            raise BadEntry("has another image than at set-up", _REPEATABLE)
        if self._expected_labels:
            column, expected = self._expected_labels
            if _hash(label := values.plain(row.get(column))) != expected[index]:
                cause = f"has the label {label!r}, and the dataset's `targets` or `labels` give another"
                raise BadEntry(cause, "Correct that attribute, or delete it")


def as_row(item: object) -> Row:
    if isinstance(item, Mapping) and not values.is_undecoded(item):
        return flattened(item)
    if not isinstance(item, tuple | list):
        return {"image": item}
    names = ["image", "target"] if len(item) == 2 else ["image", *map(str, range(1, len(item)))]
    return flattened(dict(zip(names, item, strict=False)))


def _label(value: Any) -> Any:
    """The masks of objects are kept as run lengths."""
    if getattr(value, "ndim", 0) == 3 and value.shape[2] > _MOST_CHANNELS:
        runs = coco_mask.encode(np.asfortranarray(np.asarray(value != 0, np.uint8).transpose(1, 2, 0)))
        return [{"size": mask["size"], "counts": mask["counts"].decode()} for mask in runs]
    return values.plain(value)


def _file(path: str | None) -> str | None:
    return path and os.fspath(storage.absolute(path))


def _size(image: Picture | None) -> tuple[int, int] | None:
    is_clear = isinstance(image, np.ndarray) and (image.ndim == 2 or image.shape[2] <= _MOST_CHANNELS)
    return image.shape[:2] if is_clear else None  # type: ignore[union-attr]


def _digest(picture: Picture | None) -> int:
    return digest_of(picture if isinstance(picture, bytes | np.ndarray) else ascii(picture).encode())


def _hash(label: object) -> int:
    """The same for 1, 1.0 and True."""
    as_text = isinstance(label, str) or (isinstance(label, list) and any(isinstance(it, str) for it in label))
    return digest_of(ascii(label).encode() if as_text else np.array(label, np.float64).tobytes())
