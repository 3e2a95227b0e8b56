"""What the readers of published datasets share."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from visionfeed.errors import DatasetError
from visionfeed.formats.reader import LayoutMatch, Reader
from visionfeed.formats.text import Line, parse_lines

RESTORE = "Restore it from the download"


def second_copy(copy: Path, first: Path) -> DatasetError:
    remedy = "Merge the two, or give a root that holds only one"
    return DatasetError(copy, f"holds the same split as {first}", remedy, "layout")


class Published(Reader[Any]):
    """One dataset, whose archives may have been unpacked together, or each into a folder of its own."""

    marks: tuple[str, ...]  # names that its folder holds, and no other dataset's
    multi_label = False

    def match(self) -> LayoutMatch:
        return LayoutMatch.NAMED if self.is_download() else LayoutMatch.NONE

    def is_download(self) -> bool:
        return bool(self.places)

    @cached_property
    def places(self) -> list[Path]:
        return self.files.holding(*self.marks)

    @cached_property
    def base(self) -> Path:
        return self.only(self.places, " and ".join(self.marks))

    def part(self, name: str) -> Path:
        """The nearest file or folder of this name, or else where it is missing."""
        return self.files.nearest(name) or self.files.root / name

    def lines(self, path: Path) -> Iterator[Line]:
        return parse_lines(self.files.text(path), path)

    def in_order_of_numbers(self, numbered: Iterable[tuple[int, str]]) -> list[str]:
        """The classes, from each image's class number and class name."""
        pairs = sorted(set(numbered))
        names = [name for _, name in pairs]
        if not len(pairs) == len(dict(pairs)) == len(set(names)):
            raise DatasetError(self.files.root, "its lists give one class two numbers, or the reverse", RESTORE)
        return names

    def rows_by_id(self, name: str, *types: Callable[[str], Any]) -> dict[Any, list[Any]]:
        """The rest of each line of a file in `base`, so that files are joined by id and never by position."""
        rows = {}
        for line in self.lines(self.base / name):
            key, *values = line.fields(*types, expected=f"an id and {len(types) - 1} more, as in the download")
            if key in rows:
                raise line.error("the only line with its id")
            rows[key] = values
        return rows
