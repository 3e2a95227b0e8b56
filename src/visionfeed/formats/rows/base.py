"""One split as rows with named columns. It is also the storage of its pictures, which records name by paths."""

import operator
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64, xxh3_64_hexdigest

from visionfeed import storage
from visionfeed.errors import DatasetError, StorageError
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.rows import values
from visionfeed.formats.rows.values import Kind, Picture
from visionfeed.imaging.arrays import Array, Size
from visionfeed.storage.memory import Content, Memory

Row = dict[str, Any]
Mapper = Callable[[Callable[[int], Any], int], Iterable[Any]]  # gives `job(0)`, `job(1)`, ... for a job and a count

_SAMPLED_ROWS = 16


class Cells(NamedTuple):
    """What set-up learns of a row."""

    labels: Row  # plain values, by column
    files: Mapping[str, str | None]  # the pictures that are files of their own, or missing
    size: Size | None = None  # of its image, if that was seen


class Rows(Memory):
    """`listed` has to be called once, before any picture is read.

    Args:
        data: The user's dataset.
        place: Names the split in messages, and begins the paths of its pictures.
    """

    def __init__(self, data: Any, place: str) -> None:
        self.data: Any = tuple(data) if type(data) is list else data  # a list may be shuffled later
        self.place = place
        self._kinds: dict[str, Kind] = {}  # the columns of pictures that are in use, the image's first
        self._scale: int | None = None
        self._signatures: Array = np.zeros(0, np.uint64)  # of each row's image

    # What each kind of dataset supplies.

    @property
    @abstractmethod
    def columns(self) -> Sequence[str]:
        """A key inside another is called as in `objects.bbox`."""

    @abstractmethod
    def holds_pictures(self, column: str) -> bool: ...

    @abstractmethod
    def class_names(self, column: str) -> Sequence[str]:
        """Those that the dataset itself gives to the numbers in a column, if it does."""

    @abstractmethod
    def _fetch(self, index: int, column: str) -> Picture | None:
        """It may raise anything."""

    @abstractmethod
    def _cells(self, labels: Sequence[str], each: Mapper) -> list[Cells | DatasetError]:
        """Also sets `_signatures`."""

    def is_numbered(self, column: str) -> bool:
        """Whether the dataset declares that a column holds positions in `class_names`."""
        return False

    def _is_same_data(self, other: "Rows") -> bool:
        are_lists = type(self.data) is type(other.data) is tuple
        return all(map(operator.is_, self.data, other.data)) if are_lists else self.data is other.data

    # Listing.

    def listed(self, pictures: dict[str, Kind], labels: Sequence[str], each: Mapper) -> list[Cells | DatasetError]:
        """Each row's cells in these columns."""
        self._kinds = pictures
        self._scale = values.scale_to_bytes(self._sampled_images())
        cells = self._cells(labels, each)
        digest = xxh3_64(self._signatures.data)
        for row in cells:
            digest.update(ascii(row.labels if isinstance(row, Cells) else None).encode())
        self.fingerprint = digest.hexdigest()
        self._mount()
        return cells

    def path(self, index: int, column: str) -> str:
        return f"{self._folders[column]}{index}{self._suffixes[column]}"

    def blame(self, index: int, error: Exception) -> DatasetError:
        path = os.path.join(self.place, str(index))
        if isinstance(error, BadEntry):
            cause, remedy = error.args
            return DatasetError(path, cause, remedy, "bad item")
        cause = f"cannot be read ({type(error).__name__}: {error})"
        return DatasetError(path, cause, f"Correct what the dataset gives for the index {index}", "bad item")

    @property
    def sampled(self) -> list[int]:
        """A few indices from all over the split."""
        size = len(self.data)
        return np.linspace(0, size - 1, min(size, _SAMPLED_ROWS), dtype=int).tolist()  # type: ignore[no-any-return]

    @property
    def _image_column(self) -> str:
        return next(iter(self._kinds))

    def _sampled_images(self) -> list[Picture | None]:
        images, errors = [], []
        for index in self.sampled:
            try:
                images.append(self._picture(index, self._image_column))
            except DatasetError as error:
                errors.append(error)
        if len(errors) > len(images):  # then the whole split is at fault
            raise errors[0]
        return images

    def _mount(self) -> None:
        """The paths are the same in each run, so that the cache finds its entries."""
        name = f"{self.place}-{xxh3_64_hexdigest(self._signatures[:1].data)[:6]}"
        for number in count():
            root = f"{name}-{number}" if number else name
            self._mounted = storage.backend_of(root)  # kept, since a mount does not keep its backend alive
            if not isinstance(self._mounted, Rows) or self._is_served_by(self._mounted):
                break
        if not isinstance(self._mounted, Rows):
            storage.mount(root, self)
        self._folders = {column: os.path.join(root, column.replace(os.sep, "_"), "") for column in self._kinds}
        self._columns = {folder: column for column, folder in self._folders.items()}
        self._suffixes = {column: ".npy" if self._has_maps_as_arrays(column) else "" for column in self._kinds}

    def _is_served_by(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return False
        return (other.fingerprint, other._kinds) == (self.fingerprint, self._kinds) and self._is_same_data(other)

    def _has_maps_as_arrays(self, column: str) -> bool:
        """Their unit goes by the file's type."""
        for index in self.sampled if self._kinds[column] == "map" else ():
            with suppress(DatasetError):
                if isinstance(picture := self._picture(index, column), np.ndarray) and picture.dtype.kind == "f":
                    return True
        return False

    # As storage.

    def content(self, path: str) -> Content:
        index, column = self._cell_at(path)
        picture = self._picture(index, column)
        if picture is None:
            raise self.blame(index, BadEntry(f"has no {column!r}", "Give it one, or leave the item out"))
        return storage.read(picture) if isinstance(picture, str) else picture

    def signature(self, path: str) -> int | None:
        return int(self._signatures[self._cell_at(path)[0]])

    def is_file(self, path: str) -> bool:
        return path.rpartition(os.sep)[0] + os.sep in self._columns

    def _cell_at(self, path: str) -> tuple[int, str]:
        folder, _, name = path.rpartition(os.sep)
        return int(name.removesuffix(".npy")), self._columns[folder + os.sep]

    def _picture(self, index: int, column: str) -> Picture | None:
        try:
            return self._fetch(index, column)
        except (DatasetError, StorageError, MemoryError):
            raise
        except Exception as error:  # the user's code may raise anything
            raise self.blame(index, error) from error

    def _converted(self, value: object, column: str) -> Picture | None:
        kind = self._kinds[column]
        picture = values.picture(value, kind)
        is_scaled = self._scale and kind == "photo"
        return values.as_bytes(picture, self._scale or 1) if is_scaled and isinstance(picture, np.ndarray) else picture


def flattened(row: Mapping[Any, Any]) -> Row:
    """A dict inside gives a column for each key, and so does a list of dicts, such as one for each object."""
    flat: Row = {}
    for key, value in row.items():
        if isinstance(value, Mapping) and not values.is_undecoded(value):
            flat |= {f"{key}.{inner}": cell for inner, cell in value.items()}
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            flat |= {f"{key}.{inner}": [entry.get(inner) for entry in value] for inner in value[0]}
        else:
            flat[str(key)] = value
    return flat


def cell_of(row: Row, column: str) -> Any:
    """In a flattened row. An empty list of objects has no keys, and so stands for all."""
    return row[column] if column in row else row.get(column.rpartition(".")[0])
