"""Finding left views, right views and disparity maps by the folders that they are in."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from visionfeed.errors import DatasetWarning
from visionfeed.formats import folders, stages
from visionfeed.formats.patterns import Match


def no_left_view(right: str) -> DatasetWarning:
    return DatasetWarning(right, "has no left view and is left out", "Add it to use the pair", "missing partner")


def key_of(file: Match) -> str:
    """The path of a file without its suffix and its view's folder: `walk/left/left_1.png` is `walk/1`."""
    return "/".join([*file.place, file.id])


def without_folder(file: Match, name: str) -> Match:
    return file._replace(place=tuple(part for part in file.place if part.lower() != name.lower()))


class Tree:
    """The files under a root, which is walked once."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def under(self, name: str, suffixes: tuple[str, ...] = folders.IMAGE_SUFFIXES) -> list[Match]:
        """The files below the folders of this name, in any letter case."""
        repeated_name = re.compile(rf"^{re.escape(name)}[_-]?(?=\d)|[_-]{re.escape(name)}$", re.IGNORECASE)
        found = []
        for parts, paths in self._by_folder.items():
            place = tuple(part for part in parts if part.lower() != name.lower())
            if place == parts:
                continue
            split = stages.split_of(self._root, os.path.dirname(paths[0]))
            for path in paths:
                if path.lower().endswith(suffixes):
                    found.append(Match(path, repeated_name.sub("", folders.stem(path)), split, place))
        return found

    def images(self) -> list[Match]:
        found = []
        for place, paths in self._by_folder.items():
            split = stages.split_of(self._root, os.path.dirname(paths[0]))
            images = [path for path in paths if path.lower().endswith(folders.IMAGE_SUFFIXES)]
            found += [Match(path, folders.stem(path), split, place) for path in images]
        return found

    def folder_names(self) -> Iterable[str]:
        return dict.fromkeys(part for parts in self._by_folder for part in parts)

    @cached_property
    def _by_folder(self) -> dict[tuple[str, ...], list[str]]:
        by_folder: dict[str, list[str]] = {}
        for path in folders.walk(self._root, ("",)):
            by_folder.setdefault(os.path.dirname(path), []).append(path)
        return {Path(folder).relative_to(self._root).parts: paths for folder, paths in by_folder.items()}
