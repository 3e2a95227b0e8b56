"""The classes of a dataset of tables, and the class that each label stands for. A label is what a cell holds."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import ClassVar

from visionfeed.errors import DatasetError
from visionfeed.formats.cached import cached_method
from visionfeed.formats.readers.tables.base import Tables
from visionfeed.formats.readers.tables.parts import Part
from visionfeed.formats.tables.class_files import moved_names, read_class_names
from visionfeed.formats.tables.reader import whole_number


class TablesWithClasses(Tables):
    """The classes are the user's, else those of a file, else the labels themselves."""

    class_files: ClassVar[tuple[str, ...]]

    @abstractmethod
    def cells_with_labels(self, part: Part) -> Iterable[str]: ...

    def listed_classes(self) -> Sequence[str]:
        return list(self.by_number.values())

    @cached_method
    def labels_of(self, part: Part) -> list[str]:
        """Sorted, and each once."""
        return sorted(set(self.cells_with_labels(part)) - {""})

    @cached_property
    def labels(self) -> set[str]:
        """Those of all splits."""
        return {label for part in self.used_parts for label in self.labels_of(part)}

    def known_labels(self, part: Part) -> dict[str, str]:
        """The class of each label of a split that is a class's name or number."""
        names = set(self.classes())
        called_by_number = {number: name for name in self.classes() if (number := whole_number(name)) is not None}
        known = {label: label for label in self.labels_of(part) if label in names}
        numbered = called_by_number
        if self.numbers_are_positions(part, {name for name in names if whole_number(name) is None}):
            known, numbered = {label: label for label in known if whole_number(label) is None}, self.by_number
        numbers = {label: whole_number(label) for label in self.labels_of(part)}
        return {label: numbered[number] for label, number in numbers.items() if number in numbered} | known

    def numbers_are_positions(self, part: Part, words: set[str]) -> bool:
        """Where the classes are called 1, 2, 3, or other rows have names, a number is a name."""
        if not words or not words.isdisjoint(self.labels_of(part)):
            return False
        return len(words) == len(self.classes()) or words.isdisjoint(self.labels)

    @cached_property
    def by_number(self) -> dict[int, str]:
        """Given names may rename those of the dataset's file. If one of them has moved, the numbers stay the file's."""
        given = self.options.classes or []
        try:
            paths = self.files.gather(partial(self.files.called, names=self.class_files))
            listed = read_class_names(self.files, paths[0], self._highest_id, self._uses_zero) if paths else {}
        except DatasetError:
            if not given:  # giving the names is a way around a faulty file
                raise
            listed = {}
        return listed if not given or moved_names(given, listed) else dict(enumerate(given))

    def _highest_id(self) -> int:
        """Names need as many lines as there are of them."""
        if self.options.classes:
            return len(self.options.classes) - 1
        numbers = [number for number in map(whole_number, self.labels) if number is not None]
        return max(numbers, default=len(self.labels) - 1)

    def _uses_zero(self) -> bool:
        return 0 in map(whole_number, self.labels)
