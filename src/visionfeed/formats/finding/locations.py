"""From the paths that a file lists to images on disk.

Paths are often written for another machine, so leading folders are dropped until one exists. The literal path comes
first, and a shortened one may not land on an image that another listed path means.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats import folders
from visionfeed.formats.inventory import is_image

MOST_PARTS = 16  # of a path that is shortened


class Location(NamedTuple):
    listed: str
    path: str
    shortened: bool = False


def locate(listed: Sequence[str], places: Sequence[str]) -> list[Location]:
    """Where each path leads from the first place that has any image of its folder. What is absent gets a path too."""
    names_by_folder = defaultdict(list)
    for path in listed:
        folder, name = os.path.split(path)
        names_by_folder[folder].append(name)

    @cache
    def by_stem(folder: str) -> dict[str, str]:
        return folders.by_stem(folders.files(folder))

    def file_in(folder: str, name: str) -> str:
        """CVAT lists the frames of a video without a suffix."""
        path = os.path.join(folder, name)
        return path if is_image(name) else by_stem(folder).get(name, path)

    def home_of(folder: str) -> tuple[str, bool]:
        for form in _ever_shorter(folder):
            for place in places:
                home = os.path.normpath(os.path.join(place, form))
                if os.path.isdir(home) and any(os.path.isfile(file_in(home, it)) for it in names_by_folder[folder]):
                    return home, form != folder
        return os.path.normpath(os.path.join(places[0], folder)), False

    homes = {folder: home_of(folder) for folder in names_by_folder}
    locations = []
    for path in listed:
        folder, name = os.path.split(path)
        home, shortened = homes[folder]
        locations.append(Location(path, file_in(home, name), shortened))
    return locations


def uncontested(
    locations: Sequence[Location], listing: StrPath, others: Callable[[], Iterable[Location]]
) -> list[str | DatasetError]:
    """The path of each location, or an error if it was shortened to an image that is listed by another path.

    Args:
        locations: Those of one file.
        listing: That file.
        others: Gives the locations of the dataset's other splits. It is called only if a path was shortened.
    """
    if not any(location.shortened for location in locations):
        return [location.path for location in locations]
    claims = defaultdict(set)
    for location in (*locations, *others()):
        claims[location.path].add(os.path.normpath(location.listed))

    paths: list[str | DatasetError] = []
    for listed, path, shortened in locations:
        if shortened and len(claims[path]) > 1:
            rival = next(claim for claim in claims[path] if claim != os.path.normpath(listed))
            cause = f"lists {listed!r}, which does not exist; {path} has its name, but is also listed as {rival!r}"
            paths.append(DatasetError(listing, cause, "Restore the image, or correct its path", "missing file"))
        else:
            paths.append(path)
    return paths


def _ever_shorter(folder: str) -> Iterator[str]:
    """`/a/b` gives `/a/b`, `a/b`, `b` and the empty path."""
    yield folder
    parts = [part for part in folder.split("/") if part][-MOST_PARTS:]
    for start in range(len(parts) + 1):
        shorter = "/".join(parts[start:])
        if shorter != folder:
            yield shorter
