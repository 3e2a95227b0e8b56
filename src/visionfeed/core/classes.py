"""Class names and their numbers."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from visionfeed.errors import DatasetError, StrPath, examples


def fold(name: str) -> str:
    """Names that differ only in case or white space are one class."""
    return " ".join(name.split()).casefold()


def distinct(names: Iterable[str]) -> list[str]:
    """Each class once, in its first spelling."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(fold(name), name)
    return list(spellings.values())


class ClassNumbers:
    """Looks up the number of a class by any spelling of its name."""

    def __init__(self, names: Sequence[str], first: int = 0) -> None:
        self._numbers = {fold(name): number for number, name in enumerate(names, first)}
        self._names = names

    def of(self, name: str, path: StrPath) -> int:
        if name not in self._numbers:
            if fold(name) not in self._numbers:
                nearest = get_close_matches(name, self._names, n=1, cutoff=0)
                remedy = f"Correct it (the nearest class is {examples(map(repr, nearest))}), or add it to the classes"
                raise DatasetError(path, f"has the unknown class {name!r}", remedy, "unknown class")
            self._numbers[name] = self._numbers[fold(name)]
        return self._numbers[name]
