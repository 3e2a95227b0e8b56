"""Noticing, without decoding, that what validates is also trained on."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from visionfeed.core.listing.groups import BY_CONTENT, content_digest
from visionfeed.core.listing.source import Record
from visionfeed.errors import DatasetError, DatasetWarning

# Roboflow names each augmented copy of photo.jpg `photo_jpg.rf.<hash>.jpg`.
ROBOFLOW_GROUPS = r"([^/]+)\.rf\."
_ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]+\.\w+", re.IGNORECASE)

# Beyond these, set-up would be slow on a network disk. `check` compares all images.
_MOST_FILES_SIZED = 20_000
_MOST_BYTES_COMPARED = 200 << 20


def roboflow_photo(path: str) -> str | None:
    """The name of the photo that Roboflow has made this file from."""
    match = _ROBOFLOW_NAME.fullmatch(os.path.basename(path))
    return match[1] if match else None


def copies_on_both_sides(train: Sequence[Record], held_out: Sequence[Record]) -> Iterator[DatasetWarning]:
    train_paths = [os.fspath(record.files[0]) for record in train]
    held_paths = [os.fspath(record.files[0]) for record in held_out]
    copies = list(_roboflow_copies(train_paths, held_paths))
    group_by = f"r'{ROBOFLOW_GROUPS}'"
    if not copies and len(train_paths) + len(held_paths) <= _MOST_FILES_SIZED:
        with suppress(OSError, DatasetError):  # decoding reports a file that cannot be read
            copies = list(_identical_files(train_paths, held_paths))
        group_by = repr(BY_CONTENT)
    for held, trained in copies:
        cause = f"is held out for validation, and its copy {trained} is trained on"
        yield DatasetWarning(held, cause, f"Keep copies on one side with group_by={group_by}", "leak")


def groups_on_both_sides(
    records: Sequence[Record], groups: Sequence[str | None], trained_groups: Collection[str | None]
) -> Iterator[DatasetWarning]:
    """For a validation split of the dataset's own, which is never rearranged."""
    for record, group in zip(records, groups, strict=True):
        if group is not None and group in trained_groups:
            cause = f"validates, and its group {group!r} is also trained on"
            remedy = "Divide the training split by groups instead, with val=[]"
            yield DatasetWarning(record.files[0], cause, remedy, "leak")


def _roboflow_copies(train: list[str], held_out: list[str]) -> Iterator[tuple[str, str]]:
    if not any(".rf." in path for path in held_out):
        return
    trained = {roboflow_photo(path): path for path in train}
    for path in held_out:
        photo = roboflow_photo(path)
        if photo and photo in trained:
            yield path, trained[photo]


def _identical_files(train: list[str], held_out: list[str]) -> Iterator[tuple[str, str]]:
    """Only files whose size is on both sides are read."""
    sizes = {path: os.path.getsize(path) for path in train + held_out}
    shared_sizes = {sizes[path] for path in train} & {sizes[path] for path in held_out}
    if sum(size for size in sizes.values() if size in shared_sizes) > _MOST_BYTES_COMPARED:
        return
    trained = {content_digest(path): path for path in train if sizes[path] in shared_sizes}
    for path in held_out:
        if sizes[path] in shared_sizes and (copy := trained.get(content_digest(path))):
            yield path, copy
