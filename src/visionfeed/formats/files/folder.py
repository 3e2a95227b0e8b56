"""The listing of one folder."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from visionfeed import storage
from visionfeed.errors import DatasetError
from visionfeed.formats.files.names import ANY_SUFFIX, is_array, is_image, is_junk, loosely, stem


class Folder(NamedTuple):
    """The names in a folder, as sorted sets."""

    files: Mapping[str, None]
    folders: Mapping[str, None]
    suffixes: frozenset[str]  # of its files, in lower case and without the dot

    def ending_with(self, suffixes: tuple[str, ...]) -> list[str]:
        """Every reader asks for its own suffixes, so a huge folder that has none or only those is settled at once."""
        if suffixes == ANY_SUFFIX or all(f".{suffix}" in suffixes for suffix in self.suffixes):
            return list(self.files)
        if self.suffixes.isdisjoint(suffix.rpartition(".")[2] for suffix in suffixes):
            return []
        return [name for name in self.files if name.lower().endswith(suffixes)]

    def spellings(self, has_other_arrays: bool) -> dict[str, list[str]]:
        """The names by their loose spelling. An image's is also under that of its stem, and under its `number_key`."""
        names = defaultdict(list)
        for name in (*self.files, *self.folders):
            names[loosely(name)].append(name)
            if is_image(name) and not (has_other_arrays and is_array(name)):
                for key in {loosely(stem(name)), number_key(stem(name))} - {""}:
                    names[key].append(name)
        return names


EMPTY = Folder({}, {}, frozenset())


def scan(folder: str) -> Folder:
    try:
        files, folders = storage.scan(folder)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return EMPTY
    except OSError as error:
        raise DatasetError(folder, f"cannot be listed ({error.strerror})", "Check its permissions", "layout") from None
    suffixes = {name.rpartition(".")[2] for name in files}
    return Folder(_sorted_set(files), _sorted_set(folders), frozenset(map(str.lower, suffixes)))


def number_key(name: str) -> str:
    """Spreadsheets drop a number's leading zeros. The slash is in no name."""
    return f"{name.lstrip('0')}/" if name.isdecimal() else ""


def _sorted_set(names: list[str]) -> dict[str, None]:
    return {name: None for name in sorted(names) if not is_junk(name)}
