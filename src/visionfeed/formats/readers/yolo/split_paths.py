"""The folders and lists that a YOLO description names as its splits, and the images in them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from visionfeed.errors import DatasetError
from visionfeed.formats import stages
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import is_image, posix
from visionfeed.formats.files.resolving import ListedImages, ever_shorter, follow, resolve
from visionfeed.formats.tables.opening import read_table
from visionfeed.formats.tables.split_lists import read_split


class Place(NamedTuple):
    written: PurePosixPath
    path: Path
    shortened: bool = False


@dataclass(frozen=True)
class SplitPaths:
    """A path is tried literally first. Shortened, it may not land on what another path of the description means."""

    files: Files
    description: Path  # or the root, if there is none
    homes: list[Path]  # what its paths may be relative to, its own folder first
    splits: dict[str, list[str]]  # folders or list files, as written
    base: str = ""  # data.yaml's `path`

    def resolve(self, written: str) -> Place:
        own = PurePosixPath(posix(written))
        with_base = PurePosixPath(os.path.expanduser(posix(self.base))) / os.path.expanduser(own)
        homes = self.homes[:1] if ".." in with_base.parts else self.homes
        # `train/images` never becomes `images`.
        of_stages = [position for position, part in enumerate(own.parts) if stages.folder_stage(part)]
        fewest_parts = len(own.parts) - of_stages[-1] if of_stages else 1
        literal = [(home, str(path)) for home in homes for path in (with_base, own)]
        shortened = [(self.homes[0], path) for path in ever_shorter(str(with_base), fewest_parts)]
        for home, path in (*literal, *shortened):
            if found := follow(self.files, home, path):
                return Place(own, Path(found), (home, path) not in literal)
        return Place(own, Path(os.path.normpath(homes[0] / own)))

    def without_absent(self, optional: Iterable[str]) -> Self:
        """Without those of the `optional` splits of which nothing is on disk."""
        absent = [split for split in optional if all(map(self._fault, self.splits.get(split, ())))]
        return replace(self, splits={split: paths for split, paths in self.splits.items() if split not in absent})

    def images(self, split: str) -> Iterator[str | DatasetError]:
        for written in self.splits[split]:
            if fault := self._fault(written):
                remedy = "Correct the path" if split == "train" else f"Correct the path, or do without it: {split}=[]"
                raise DatasetError(self.description, f"has {split}: {written[:200]}, {fault}", remedy, "layout")
            yield from self.images_in(self.resolve(written).path)

    def images_in(self, place: Path) -> Sequence[str | DatasetError]:
        """The images of a folder or a list file."""
        if self.files.is_folder(place):
            return list(self.files.walk(place))
        return resolve(self.files, self._listing(place), self._every_listing)

    def _fault(self, written: str) -> str | None:
        place = self.resolve(written)
        if not self.files.exists(place.path):
            return "which does not exist"
        if place.shortened:
            for other in self._every_place():
                if _nested(place.path, other.path) and not _nested(place.written, other.written):
                    return f"which does not exist; {place.path} ends alike, but has the images of {other.written}"
        return None

    def _listing(self, place: Path) -> ListedImages:
        names = list(self.files.walk(place)) if self.files.is_folder(place) else _read_list(self.files, place)
        bases = [place.parent, self.homes[0] / posix(self.base), *self.homes]
        return ListedImages(place, place.stem, names, list(dict.fromkeys(bases)))

    def _every_place(self) -> list[Place]:
        return [self.resolve(written) for paths in self.splits.values() for written in paths]

    def _every_listing(self) -> Iterator[ListedImages]:
        for place in self._every_place():
            with suppress(DatasetError):  # reported when its split is listed
                yield self._listing(place.path)


def _read_list(files: Files, path: Path) -> list[str]:
    """As a rule each line is a path, commas included. Other lists are read as tables."""
    if path.suffix.lower() not in (".csv", ".json"):
        lines = [row.text for row in read_table(files, path)]
        if all(map(is_image, lines)):
            return lines
    return [entry.name for entry in read_split(files, path)]


def _nested(one: Path | PurePosixPath, other: Path | PurePosixPath) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
