"""Which images of a table belong together, such as those of one patient."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import TypeVar

from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.reader import MISSING, flag, heading

# The widest come first. Words with other common meanings count only with a suffix, as in `case_id`.
_GROUP_WORDS = "patient", "subject", "participant", "study", "lesion", "video"
_NEED_SUFFIX = "person", "case", "exam", "series", "specimen", "slide", "sequence", "clip"
_SUFFIX = re.compile(r"(id|uid|instanceuid|no|number|name)$")
_UNKNOWN = {"", "-", "?", "-1", "none", "unknown", *map(str.lower, MISSING)}

Image = TypeVar("Image")
Name = tuple[int, str]  # the rank of what ties images, such as a column, and a value of it


class InferredGroup(str):
    """A group that a heading such as `patient_id` gave. Checkpoints of 0.2.0 were divided without these."""

    __slots__ = ()


def image_groups(table: ImageTable, label_columns: Collection[int | None] = ()) -> dict[str, str]:
    """The group of each image that has one, by the image's cell. Images that share any such value are one group."""
    if table.named("group") is not None or table.group is not None:
        cells = ((row.cell(table.image), row.cell(table.group)) for row in table.rows)
        return {image: group for image, group in cells if group}
    columns = [column for column in _group_columns(table) if column not in label_columns]
    rows = table.rows
    names: dict[str, Name] = {}
    for place, column in enumerate(columns):
        pairs = {(row.cell(table.image), row.cell(column)) for row in rows if row.cell(column).lower() not in _UNKNOWN}
        values = {value for _, value in pairs}
        is_flag = heading(table.header[column]) in _GROUP_WORDS and all(flag(value) is not None for value in values)
        if 1 < len(values) < len(pairs) and not is_flag:
            joined = linked([*names.items(), *((image, (place, value)) for image, value in pairs)])
            # A study's number within each patient would join nearly everything.
            if not names or not _is_mostly_one(joined) or _is_mostly_one(names):
                names = joined
    return {image: InferredGroup(f"{table.header[columns[place]]} {value}") for image, (place, value) in names.items()}


def _group_columns(table: ImageTable) -> list[int]:
    headings = {column: heading(table.header[column]) for column in table.spare(with_extra=True) if table.header}
    return [
        column
        for word in (*_GROUP_WORDS, *_NEED_SUFFIX)
        for column, name in headings.items()
        if _SUFFIX.sub("", name) == word and name not in _NEED_SUFFIX
    ]


def linked(pairs: Iterable[tuple[Image, Name]]) -> dict[Image, Name]:
    """For each image, the lowest of the names that are linked to it through any images."""
    parents: dict[Name, Name] = {}

    def lowest(name: Name) -> Name:
        while (parent := parents.get(name, name)) != name:
            parents[name] = parents.get(parent, parent)  # which shortens the next search
            name = parent
        return name

    first_names: dict[Image, Name] = {}
    for image, name in pairs:
        low, high = sorted([lowest(name), lowest(first_names.setdefault(image, name))])
        parents[high] = low
    return {image: lowest(name) for image, name in first_names.items()}


def _is_mostly_one(names: dict[str, Name]) -> bool:
    return max(Counter(names.values()).values()) > 0.8 * len(names)
