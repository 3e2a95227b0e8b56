"""The classes that the numbers in a table stand for, where the user names them too."""

from collections.abc import Sequence
from pathlib import Path

from visionfeed.core.listing.classes import fold
from visionfeed.errors import DatasetError
from visionfeed.formats.tables.class_files import read_class_names


def classes_by_number(given: Sequence[str], class_file: Path | None) -> dict[int, str]:
    """Given names may rename those of the dataset's file. If one of them has moved, the numbers stay the file's."""
    by_position = dict(enumerate(given))
    try:
        listed = read_class_names(class_file, highest_id=lambda: len(given) - 1) if class_file else {}
    except DatasetError:  # giving the names is a way around a faulty file
        return by_position
    listed_names = set(map(fold, listed.values()))
    for position, name in by_position.items():
        if fold(name) in listed_names and fold(listed.get(position, "")) != fold(name):
            return listed
    return by_position
