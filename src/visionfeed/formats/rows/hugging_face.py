"""Hugging Face's `Dataset`. Its Arrow table is read directly, so that no image is decoded or copied on the way."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from visionfeed import storage
from visionfeed.errors import DatasetError
from visionfeed.formats.rows.base import Cells, Mapper, Rows, cell_of, flattened
from visionfeed.formats.rows.items import Items
from visionfeed.formats.rows.values import Picture, is_picture, plain
from visionfeed.imaging.arrays import Array
from visionfeed.storage.memory import digest_of


def rows_of(data: Any, place: str) -> Rows:
    """A dataset with a transform has to be asked for each item."""
    if not is_hugging_faces(data):
        return Items(data, place)
    return TransformedRows(data, place) if data.format["type"] == "custom" else HuggingFaceRows(data, place)


def is_hugging_faces(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("datasets"), "Dataset", ()))


class TransformedRows(Items):
    def class_names(self, column: str) -> Sequence[str]:
        """Those of the features, if the transform leaves the labels as they are."""
        stored = HuggingFaceRows(self.data, self.place)
        if column not in stored.columns or not stored.is_numbered(column):
            return ()
        labels = stored._in_order(stored._labels(column))
        are_kept = all(plain(cell_of(flattened(self.data[index]), column)) == labels[index] for index in self.sampled)
        return stored.class_names(column) if are_kept else ()

    def is_numbered(self, column: str) -> bool:
        return bool(self.class_names(column))


class HuggingFaceRows(Rows):
    def __getstate__(self) -> dict[str, Any]:
        """The dataset itself pickles as the names of its files."""
        return {name: value for name, value in vars(self).items() if name not in ("_positions", "_arrow", "_decoded")}

    @property
    def columns(self) -> list[str]:
        return list(self._features)

    def holds_pictures(self, column: str) -> bool:
        feature = self._features[column]
        is_grid = type(feature).__name__ in ("Array2D", "Array3D") or (_is_list(feature) and _is_list(_inner(feature)))
        return "." not in column and (self._is_encoded(column) or is_grid)

    def class_names(self, column: str) -> Sequence[str]:
        feature = self._features[column]
        return getattr(_inner(feature), "names", None) or ()

    def is_numbered(self, column: str) -> bool:
        return bool(self.class_names(column))

    def signature(self, path: str) -> int | None:
        return None if self._is_encoded(self._image_column) else super().signature(path)

    def size(self, path: str) -> int:
        buffer = self._buffer(*self._cell_at(path))
        return super().size(path) if buffer is None else len(buffer)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        buffer = self._buffer(*self._cell_at(path))
        return super().read_part(path, start, count) if buffer is None else bytes(buffer[start : start + count])

    def _is_same_data(self, other: Rows) -> bool:
        return bool(self.data._fingerprint == other.data._fingerprint)

    # Listing.

    def _cells(self, labels: Sequence[str], each: Mapper) -> list[Cells | DatasetError]:
        columns = {column: self._in_order(self._labels(column)) for column in labels}
        files = {column: self._files(column) for column in self._kinds if self._is_encoded(column)}
        self._signatures = self._image_signatures()
        return [
            Cells(
                {column: cells[index] for column, cells in columns.items()},
                {column: paths[index] for column, paths in files.items() if index in paths},
            )
            for index in range(len(self.data))
        ]

    def _labels(self, column: str) -> list[Any]:
        import pyarrow

        if column in self.data.features:
            return list(self.data.data.column(column).to_pylist())
        outer = column.rpartition(".")[0]
        table = pyarrow.table({outer: self.data.data.column(outer)}).flatten()
        if column in table.column_names:
            return list(table[column].to_pylist())
        return [cell_of(flattened(row), column) for row in table.to_pylist()]  # a list with a dict for each object

    def _files(self, column: str) -> dict[int, str | None]:
        """Of the rows without bytes, as those of a folder of images are."""
        data, paths = self._arrow[column]
        indices = np.flatnonzero(data.is_null().to_numpy()[self._positions]).tolist()
        named = {index: None if paths is None else paths[int(self._positions[index])].as_py() for index in indices}
        return {index: os.fspath(storage.absolute(path)) if path else None for index, path in named.items()}

    def _image_signatures(self) -> Array:
        """For encoded images they only make up the fingerprint, so their lengths and a few digests suffice."""
        import pyarrow.compute

        column = self._image_column
        if self._is_encoded(column):
            lengths = pyarrow.compute.binary_length(self._arrow[column][0]).fill_null(0).to_numpy()
            signatures, indices = lengths[self._positions].astype(np.uint64), self.sampled
        else:
            signatures, indices = np.zeros(len(self.data), np.uint64), list(range(len(self.data)))
        for index in indices:
            picture = self._picture(index, column)
            signatures[index] = digest_of(picture) if isinstance(picture, bytes | np.ndarray) else 0
        return np.asarray(signatures)

    def _in_order(self, cells: list[Any]) -> list[Any]:
        return [cells[position] for position in self._positions.tolist()]

    # Loading.

    def _fetch(self, index: int, column: str) -> Picture | None:
        if not self._is_encoded(column):
            return self._converted(self._decoded[column][index][column], column)
        buffer = self._buffer(index, column)
        return None if buffer is None else bytes(buffer)

    def _buffer(self, index: int, column: str) -> memoryview | None:
        cell = self._arrow[column][0][int(self._positions[index])] if self._is_encoded(column) else None
        return memoryview(cell.as_buffer()) if cell is not None and cell.is_valid else None

    def _is_encoded(self, column: str) -> bool:
        return column in self._arrow

    @cached_property
    def _features(self) -> dict[str, Any]:
        features: dict[str, Any] = {}
        for name, feature in self.data.features.items():
            fields = _inner(feature)
            has_fields = isinstance(fields, dict) and name not in self._arrow
            features |= {f"{name}.{key}": field for key, field in fields.items()} if has_fields else {name: feature}
        return features

    @cached_property
    def _arrow(self) -> dict[str, tuple[Any, Any]]:
        """The bytes and the paths in each column of encoded images."""
        import pyarrow

        found = {}
        for name in self.data.features:
            column = self.data.data.column(name)
            if column.type in (pyarrow.binary(), pyarrow.large_binary()):
                found[name] = column, None
            elif column.type in (pyarrow.string(), pyarrow.large_string()) and _names_a_picture(column[0].as_py()):
                found[name] = pyarrow.chunked_array([pyarrow.nulls(len(column), pyarrow.binary())]), column
            elif pyarrow.types.is_struct(column.type) and {field.name for field in column.type} == {"bytes", "path"}:
                parts = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
                found[name] = parts["bytes"], parts["path"]
        return found

    @cached_property
    def _decoded(self) -> dict[str, Any]:
        """A dataset for each column of arrays."""
        arrays = self.data.with_format("numpy")
        return {column: arrays.select_columns(column) for column in self._kinds if not self._is_encoded(column)}

    @cached_property
    def _positions(self) -> Array:
        """Of each row in the table. `shuffle`, `select` and `filter` leave that as it is."""
        indices = self.data._indices
        return np.arange(len(self.data)) if indices is None else np.asarray(indices.column(0).to_numpy())


def _names_a_picture(text: str | None) -> bool:
    return is_picture(text) and storage.is_file(text or "")


def _is_list(feature: object) -> bool:
    return isinstance(feature, list) or hasattr(feature, "feature")


def _inner(feature: Any) -> Any:
    """What a list has; any other feature itself."""
    return feature[0] if isinstance(feature, list) else getattr(feature, "feature", feature)
