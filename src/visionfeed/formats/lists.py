"""Text files that list the images of a split."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from visionfeed.formats import folders

IMAGE_PATH = rf"\S.*?\.(?i:{'|'.join(suffix[1:] for suffix in folders.IMAGE_SUFFIXES)})"


def split_files(root: Path) -> dict[str, Path]:
    """The nearest lists that are named after a stage, such as `train.txt` or `val_list.txt`."""

    def named(folder: Path) -> list[Path]:
        return [Path(path) for path in folders.files(folder, (".txt", ".csv")) if folders.stage_of(folders.stem(path))]

    return {path.stem: path for folder in folders.find(root, lambda it: bool(named(it)))[:1] for path in named(folder)}


def split_file(root: Path, split: str) -> Path:
    if split not in (known := split_files(root)):
        raise folders.no_split(root, split, known)
    return known[split]


def first_lines(root: Path, form: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Matches among the first lines of each list. Enough to tell a layout; reading it reports what is wrong."""
    for path in split_files(root).values():
        with path.open("rb") as file:
            text = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
        yield from filter(None, (form.fullmatch(line.strip()) for line in text.splitlines()[:5]))


class PathFinder:
    """Resolves a listed path against the folders that it may be relative to. Each listed folder is looked for once."""

    def __init__(self, root: Path, list_file: Path) -> None:
        bases = [root, list_file.parent] + [list_file.parent.parent] * (root in list_file.parent.parents)
        self._bases = [str(base / inner) for inner in ("", list_file.stem, "images") for base in bases]
        self._folders: dict[str, str] = {}

    def __call__(self, listed: str) -> str:
        folder, name = os.path.split(folders.posix(listed.strip('"')))
        if folder not in self._folders:
            options = [os.path.join(base, path) for path in (folder, folder.lstrip("/")) for base in self._bases]
            found = next((option for option in options if os.path.isfile(os.path.join(option, name))), None)
            if found is None:
                return os.path.normpath(os.path.join(options[0], name))
            self._folders[folder] = os.path.normpath(found)
        return os.path.join(self._folders[folder], name)
