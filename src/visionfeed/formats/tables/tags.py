"""Cells that list several labels, such as `Mass|Edema`, `haze primary` or `["cat", "dog"]`."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

_LIST = re.compile(r'\[(?!\s*\{).*\]|\{"choices":\s*(\[.*\])\s*\}', re.DOTALL)  # the second is Label Studio's
_QUOTED = re.compile(r"""(['"])(.*?)\1""")
_SEPARATORS = "|;,"  # the first that occurs wins, since the later ones may be part of a name


def listed(cell: str) -> list[str] | None:
    """The items of a list in brackets, as JSON, Python or NumPy writes it. None for any other cell."""
    match = _LIST.fullmatch(cell)
    if match is None:
        return None
    text = match[1] or cell
    with suppress(ValueError, RecursionError):
        return [str(item).strip() for item in json.loads(text)]
    items = [item for _, item in _QUOTED.findall(text)] or text[1:-1].split("," if "," in text else None)
    return [item.strip() for item in items]


def separator_of(cells: Collection[str]) -> str:
    """What divides the tags of these cells. Spaces do only if nothing else does, and tabs join several columns."""
    plain = "".join(cell for cell in cells if not _LIST.fullmatch(cell))
    is_divided = "\t" in plain or any(map(_LIST.fullmatch, cells))
    return next((mark for mark in _SEPARATORS if mark in plain), "\t" if is_divided else " ")


def may_be_stray(separator: str, cells: Collection[str]) -> bool:
    """Whether so few cells have the separator that spaces may be the true one."""
    return 2 * sum(separator in cell for cell in cells) < sum(" " in cell for cell in cells)


def tags_in(cell: str, separator: str) -> list[str]:
    """Each once."""
    tags = listed(cell)
    if tags is None:
        tags = [tag.strip() for tag in cell.replace("\t", separator).split(None if separator == " " else separator)]
    return list(dict.fromkeys(filter(None, tags)))
