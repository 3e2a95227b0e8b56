"""Which images of a table belong together, such as those of one patient."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.reader import MISSING, flag, heading

# The widest come first. Words with other common meanings count only with a suffix, as in `case_id`.
_GROUP_WORDS = "patient", "subject", "participant", "study", "lesion", "video"
_NEED_SUFFIX = "person", "case", "exam", "series", "specimen", "slide", "sequence", "clip"
_SUFFIX = re.compile(r"(id|uid|instanceuid|no|number|name)$")
_UNKNOWN = {"", "-", "?", "-1", "none", "unknown", *map(str.lower, MISSING)}

Column = TypeVar("Column")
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
    columns = table.spare(with_extra=True) if table.header else []
    spare = {column: table.header[column] for column in columns if column not in label_columns}
    rows = table.rows
    return inferred_groups(
        [(spare[it], [(row.cell(table.image), row.cell(it)) for row in rows]) for it in group_columns(spare)]
    )


def group_columns(names: Mapping[Column, str]) -> list[Column]:
    """The columns whose names tell of groups."""
    headings = {column: heading(name) for column, name in names.items()}
    return [
        column
        for word in (*_GROUP_WORDS, *_NEED_SUFFIX)
        for column, name in headings.items()
        if _SUFFIX.sub("", name) == word and name not in _NEED_SUFFIX
    ]


def inferred_groups(columns: Sequence[tuple[str, Iterable[tuple[Image, str]]]]) -> dict[Image, str]:
    """From the name of each such column, and its value for each image."""
    names: dict[Image, Name] = {}
    for place, (title, cells) in enumerate(columns):
        pairs = {(image, value) for image, value in cells if value.lower() not in _UNKNOWN}
        values = {value for _, value in pairs}
        is_flag = heading(title) in _GROUP_WORDS and all(flag(value) is not None for value in values)
        if 1 < len(values) < len(pairs) and not is_flag:
            joined = linked([*names.items(), *((image, (place, value)) for image, value in pairs)])
            # A study's number within each patient would join nearly everything.
            if not names or not _is_mostly_one(joined) or _is_mostly_one(names):
                names = joined
    return {image: InferredGroup(f"{columns[place][0]} {value}") for image, (place, value) in names.items()}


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


def _is_mostly_one(names: dict[Image, Name]) -> bool:
    return max(Counter(names.values()).values()) > 0.8 * len(names)
