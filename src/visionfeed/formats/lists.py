"""Text files that list the images of a split."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from visionfeed.formats import folders, stages
from visionfeed.formats.text import Line, peek, read_lines

_SEPARATORS = ' \t,;"'
_PATH_END = re.compile(rf"(?:{'|'.join(map(re.escape, folders.IMAGE_SUFFIXES))})(?![^{_SEPARATORS}])", re.IGNORECASE)


def split_files(root: Path) -> dict[str, Path]:
    """The nearest lists that are named after a stage, such as `train.txt` or `val_list.txt`."""

    def named(folder: Path) -> list[Path]:
        return [Path(path) for path in folders.files(folder, (".txt", ".csv")) if stages.stage_of(folders.stem(path))]

    return {path.stem: path for folder in folders.find(root, lambda it: bool(named(it)))[:1] for path in named(folder)}


def default_splits(root: Path, stage: str) -> list[str]:
    if not (known := split_files(root)) and stage == "train":
        raise folders.not_found(root, "a list such as train.txt")
    return stages.splits_for(stage, known)


def split_file(root: Path, split: str) -> Path:
    known = split_files(root)
    return known[stages.choose(root, split, known)]


def cut_path(text: str) -> tuple[str, str]:
    """The image path that a line starts with, or "", and the rest. A path may hold spaces, so its suffix ends it."""
    end = match.end() if (match := _PATH_END.search(text)) else 0
    return text[:end].lstrip('"'), text[end:].strip(_SEPARATORS)


def read_rows(path: Path) -> Iterator[tuple[Line, str, str]]:
    """Each line with its two parts, but for a CSV file's header and empty rows."""
    for place, line in enumerate(read_lines(path)):
        is_header = place == 0 and path.suffix.lower() == ".csv" and "." not in line.text
        if not is_header and line.text.strip(_SEPARATORS):
            yield line, *cut_path(line.text)


def first_labels(root: Path) -> list[str]:
    """What follows the image on the first lines of each list, to tell a layout by."""
    rows = (cut_path(line) for path in split_files(root).values() for line in peek(path, 4096).splitlines()[:5])
    return [rest for image, rest in rows if image and rest]


class PathFinder:
    """Resolves a listed path against the folders that it may be relative to. Each listed folder is looked for once."""

    def __init__(self, root: Path, list_file: Path) -> None:
        bases = [root, list_file.parent]
        if root in list_file.parent.parents:
            bases.append(list_file.parent.parent)
        self._bases = [str(base / inner) for inner in ("", list_file.stem, "images") for base in bases]
        self._folders: dict[str, str] = {}

    def __call__(self, listed: str) -> str:
        folder, name = os.path.split(folders.posix(listed))
        if folder not in self._folders:
            options = [os.path.join(base, path) for path in (folder, folder.lstrip("/")) for base in self._bases]
            found = next((option for option in options if os.path.isfile(os.path.join(option, name))), None)
            if found is None:
                return os.path.normpath(os.path.join(options[0], name))
            self._folders[folder] = os.path.normpath(found)
        return os.path.join(self._folders[folder], name)
