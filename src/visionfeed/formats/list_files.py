"""A list file as a split: its entries choose among the items of the dataset's own splits."""

import os
from collections.abc import Iterator, Sequence

from visionfeed.errors import DatasetError, Problem, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item
from visionfeed.formats.classes import fold
from visionfeed.formats.files import Files
from visionfeed.formats.files.image_names import ImageNames, normal_path
from visionfeed.formats.files.names import folder_of, stem
from visionfeed.formats.reader import source_line
from visionfeed.formats.tables.split_lists import Entry, first_word, read_split

_SAMPLE_ENTRIES = 50


class ListFile:
    """Looks up the entries of one list.

    Args:
        files: The dataset.
        split: The file. `splits.csv:val` is the part of that file which it assigns to `val`.
        items: Those of all the dataset's own splits.
        avoids_test: Whether an entry that fits several images means one outside the test folders.
        otherwise: A further remedy for an entry that fits no image.
    """

    def __init__(self, files: Files, split: str, items: Sequence[Item], avoids_test: bool, otherwise: str) -> None:
        self._files, self._root = files, files.root
        self._split = split
        path, self._part = files.file_and_part(split)
        self._path = path or files.root / split
        self._avoids_test = avoids_test
        self._otherwise = otherwise
        self._problems = [item for item in items if isinstance(item, Problem)]
        by_image = {item.image: item for item in items if isinstance(item, Annotated)}  # train and trainval overlap
        self._items = list(by_image.values())
        self._images = ImageNames(files.root, list(by_image), [item.alias or item.id for item in self._items])
        self._classes = {fold(name) for item in self._items for name in item.classes or ()}
        self._claims: dict[str, str] = {}  # from an image to the first entry that meant it

    def items(self) -> Iterator[Item]:
        """The listed ones in the list's order, after the dataset's problems that may concern them."""
        entries = self._entries()
        chosen = list(map(self._item, entries))
        found = [item for item in chosen if isinstance(item, Annotated)]
        names = {stem(entry.name) for entry in entries} | {stem(item.image) for item in found}
        label_files = {item.file for item in found}
        own = [it for it in self._problems if it.path in label_files or stem(it.path) in names]
        lacks_some = len(found) < len(chosen)  # perhaps because its file cannot be read
        yield from own or (self._problems if lacks_some else ())
        yield from chosen

    def _entries(self) -> list[Entry]:
        entries = read_split(self._files, self._path, self._part, written=self._split)
        if self._fits(entries):
            return entries
        by_first_word = [first_word(entry) for entry in entries]
        return by_first_word if self._fits(by_first_word) else entries

    def _fits(self, entries: list[Entry]) -> bool:
        return any(self._images.find(entry.name) for entry in entries[:_SAMPLE_ENTRIES])

    def _item(self, entry: Entry) -> Item:
        found = [self._items[position] for position in self._images.find(entry.name)]
        if len(found) > 1 and self._avoids_test:
            found = [item for item in found if stages.split_of(self._root, folder_of(item.image)) != "test"] or found
        if len(found) != 1:
            return self._without_one_image(entry, found)
        (item,) = found
        claimant = self._claims.setdefault(item.image, entry.name)
        if normal_path(claimant) != normal_path(entry.name):
            cause = f"lists both {claimant!r} and {entry.name!r}, and only {item.image} fits them"
            return DatasetError(self._path, cause, "Add the other image, or correct its line", "missing file")
        if item.classes and self._contradicts(entry.label, item.classes[0]):
            cause = f"gives {entry.name!r} the class {entry.label!r}, and the dataset has it as {item.classes[0]!r}"
            line = source_line("ImageList", self._root, train=self._split)
            return DatasetError(self._path, cause, f"Correct the list, or take the labels from it with {line}")
        return item

    def _without_one_image(self, entry: Entry, found: list[Annotated]) -> DatasetError:
        paths = [os.path.relpath(item.image, self._root) for item in (found or self._items)[:3]]
        if found:
            cause = f"lists {entry.name!r}, which fits {len(found)} images, such as {examples(paths)}"
            remedy = "Write its path from the root"
        else:
            cause = f"lists {entry.name!r}, which is none of the dataset's images"
            remedy = f"Add the image, or write its path as in {next(iter(paths), 'images/a.jpg')!r}"
        return DatasetError(self._path, cause, remedy + self._otherwise, "missing file")

    def _contradicts(self, listed: str, label: str) -> bool:
        """A number may count from 0 or from 1, so only a name can contradict the dataset."""
        return not listed.isdecimal() and fold(listed) in self._classes and fold(listed) != fold(label)
