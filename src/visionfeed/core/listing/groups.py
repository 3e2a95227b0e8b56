"""`group_by`: naming what must stay on one side of a split."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash

from visionfeed.core.listing.source import Record
from visionfeed.errors import BadArgument, DatasetError, require

GroupBy = str | Callable[[Any], object]

BY_CONTENT = "content"  # it has no brackets, so it cannot be meant as a pattern


def require_group_by(value: object) -> None:
    if callable(value) or value == BY_CONTENT:
        return
    require(isinstance(value, str), "group_by", value, "a function of a record, or a regular expression")
    try:
        pattern = re.compile(str(value))
    except re.error as error:
        raise BadArgument(f"group_by is no regular expression ({error}): {value!r}") from None
    require(pattern.groups > 0, "group_by", value, "a pattern with the group's name in brackets, such as '(video\\d+)'")


def group_of(record: Record, root: Path, group_by: GroupBy) -> str | None:
    """None for an image that is a group of its own."""
    if callable(group_by):
        group = group_by(record)
        return None if group is None else str(group)
    if group_by == BY_CONTENT:
        return content_digest(record.files[0])
    match = re.search(group_by, path_below(root, record))
    return match[1] if match else None


def path_below(root: Path, record: Record) -> str:
    """The image's path as a pattern sees it, which does not change when the dataset is moved."""
    folder = root.parent if root.suffix and root.is_file() else root
    return os.path.relpath(record.files[0], folder).replace(os.sep, "/")


def content_digest(path: str) -> str:
    try:
        return xxhash.xxh3_128_hexdigest(Path(path).read_bytes())
    except OSError as error:
        raise DatasetError(path, f"cannot be read ({error.strerror})", "Check its permissions") from None
