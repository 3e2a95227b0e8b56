"""Everything that lies under a folder, from one pass that opens no file."""

import os
import re
import sys
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from visionfeed.errors import StrPath

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".jfif", ".avif")
ANY_IMAGE_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))  # for regular expressions


class Inventory(NamedTuple):
    """Paths by their folder, nearest folder first. Within a folder they are in no order."""

    images: dict[str, list[str]]
    other_files: dict[str, list[str]]


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "Thumbs.db")


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def take_inventory(root: StrPath, most_folders: int = sys.maxsize, most_entries: int | None = None) -> Inventory:
    """Follows symbolic links, and passes over what cannot be listed. `most_entries` applies to each folder."""
    inventory = Inventory({}, {})
    waiting = deque([os.fspath(root)])
    seen: set[str] = set()
    while waiting and len(seen) < most_folders:
        folder = waiting.popleft()
        real_folder = os.path.realpath(folder)
        if real_folder in seen:
            continue
        seen.add(real_folder)
        images, other_files, subfolders = _list(folder, most_entries)
        if images:
            inventory.images[folder] = images
        if other_files:
            inventory.other_files[folder] = other_files
        waiting.extend(sorted(subfolders))
    return inventory


def _list(folder: str, most_entries: int | None) -> tuple[list[str], list[str], list[str]]:
    images, other_files, subfolders = [], [], []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in islice(entries, most_entries):
            if is_litter(entry.name):
                continue
            if entry.is_dir():
                subfolders.append(entry.path)
            elif is_image(entry.name):
                images.append(entry.path)
            else:
                other_files.append(entry.path)
    return images, other_files, subfolders
