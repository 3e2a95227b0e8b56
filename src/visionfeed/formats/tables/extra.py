"""A table's extra columns: whether each holds numbers or text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats.tables.reader import MISSING

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LIKE_A_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LARGEST = 3.4e38  # of float32


class ExtraColumn(NamedTuple):
    categories: list[str] | None  # sorted; None for numbers
    has_decimal_comma: bool = False

    def value(self, cell: str) -> str:
        """Empty if it is missing. A number has a decimal point."""
        if cell in MISSING:
            return ""
        if self.categories is not None:
            return unicodedata.normalize("NFC", cell)
        return (cell.replace(",", ".") if self.has_decimal_comma else cell).replace("\u2212", "-")


def extra_column(name: str, cells: Iterable[str], is_categorical: bool, path: str) -> ExtraColumn:
    """A few words among numbers are refused, since they would turn each number into a category."""
    values = set(cells) - MISSING - {""}
    if is_categorical or 2 * sum(map(bool, map(_LIKE_A_NUMBER.fullmatch, values))) < len(values):
        return ExtraColumn(sorted({unicodedata.normalize("NFC", value) for value in values}))
    column = ExtraColumn(None, _has_decimal_comma(values))
    if strays := sorted(value for value in values if not _is_number(column.value(value))):
        cause = f"has {examples(map(repr, strays))} among the numbers of {name!r}"
        remedy = f"Write plain numbers, or empty those cells. If the column is text, write categorical=[{name!r}]"
        raise DatasetError(path, cause, remedy)
    return column


def by_key(extra: Iterable[str] | Mapping[str, str | int] | None) -> dict[str, str | int]:
    """The argument `extra`, as the column for each key of a batch."""
    return dict(extra) if isinstance(extra, Mapping) else {name: name for name in extra or ()}


def _has_decimal_comma(values: Collection[str]) -> bool:
    """`1,100` may have decimals or thousands. The column's other numbers tell."""
    has_point = any("." in value for value in values)
    return not has_point and any("," in value and not _THOUSANDS.fullmatch(value) for value in values)


def _is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and abs(float(text)) < _LARGEST
