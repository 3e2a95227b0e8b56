"""From the cells of a table's extra columns to the numbers of a batch."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from visionfeed.core.listing.source import ExtraColumns, Source
from visionfeed.errors import DatasetError, DatasetWarning, StrPath, examples

NO_CATEGORY = -1


def joined_columns(sources: Sequence[Source[Any]]) -> dict[str, list[str] | None]:
    """The columns that all these sources have, with the values of all of them."""
    each = [source._extra_columns() for source in sources]
    for source, columns in zip(sources, each, strict=True):
        if differences := _kinds(columns) ^ _kinds(each[0]):
            cause = f"its extra columns differ from the first dataset's: {examples(sorted(differences))}"
            remedy = "Give all datasets the same extra=[...] and categorical=[...]"
            raise DatasetError(source.folder, cause, remedy, "layout")
    return {
        name: None if values is None else sorted({value for columns in each for value in columns[name] or ()})
        for name, values in each[0].items()
    }


class Encoder:
    """An empty cell becomes NaN or `NO_CATEGORY`, and so does text that the training data does not have."""

    def __init__(self, columns: ExtraColumns) -> None:
        self._indices = {
            name: {value: index for index, value in enumerate(values)}
            for name, values in columns.items()
            if values is not None
        }
        self.warnings: dict[str, DatasetWarning] = {}  # the first for each column

    def __call__(self, cells: Mapping[str, str], image: StrPath) -> dict[str, float]:
        encoded: dict[str, float] = {}
        for name, cell in cells.items():
            indices = self._indices.get(name)
            encoded[name] = _number(name, cell, image) if indices is None else indices.get(cell, NO_CATEGORY)
            is_unknown = not cell if indices is None else cell not in indices
            if is_unknown and name not in self.warnings:
                lack = f"has {cell!r}, which the training data lacks," if cell else "has no value"
                cause = f"{lack} for {name!r}. Such images get {encoded[name]} in a batch"
                self.warnings[name] = DatasetWarning(image, cause, "Let the model allow for that", "missing value")
        return encoded


def _number(name: str, cell: str, image: StrPath) -> float:
    try:
        return float(cell) if cell else math.nan
    except ValueError:
        cause = f"has {cell!r} for {name!r}, where the training data has numbers"
        raise DatasetError(image, cause, "Make it a number, or empty the cell") from None


def _kinds(columns: ExtraColumns) -> set[str]:
    return {f"{name} ({'numbers' if values is None else 'text'})" for name, values in columns.items()}
