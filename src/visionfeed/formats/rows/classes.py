"""The classes that a column's labels stand for. A label is a name, a number, or a list of either."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from visionfeed.errors import DatasetError, examples
from visionfeed.formats.annotated import is_background
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.instances import class_name
from visionfeed.formats.tables.class_files import moved_names

Label = int | str
Names = Mapping[int, str]  # of the classes, by the numbers that stand for them

UNLABELLED = -1  # as Hugging Face's test splits have it

_MOST_UNUSED = 1000  # numbers that still get a class each


def label_of(value: Any) -> Label:
    if isinstance(value, str):
        return class_name(value)
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise BadEntry(f"has the label {value!r:.100}, which is no class", "Give the name or the number of a class")


def are_many_hot(cells: Iterable[object]) -> bool:
    """Whether each is a list with a 0 or 1 for every class."""
    lengths = set()
    for cell in cells:
        if cell is not None:
            if not isinstance(cell, list) or not all(value in (0, 1) for value in cell):
                return False
            lengths.add(len(cell))
    return len(lengths) == 1 and min(lengths) > 1


def labels_in(cell: Any, is_many_hot: bool) -> list[Label] | None:
    """Those of a whole image. None if it is unlabelled."""
    if cell is None or cell in (UNLABELLED, [UNLABELLED]):
        return None
    if is_many_hot:
        return [number for number, value in enumerate(cell) if value]
    labels = list(map(label_of, cell if isinstance(cell, list) else [cell]))
    if len(set(labels)) < len(labels) and set(labels) <= {UNLABELLED, 0, 1}:
        raise BadEntry(f"has the labels {cell!r:.100}", "Give each image a 0 or 1 for each class, or only its classes")
    return labels


def renamed(listed: Names, given: Sequence[str], first: int) -> Names:
    """The user's names replace the dataset's by position. If one has moved, they only put those in another order."""
    return listed if listed and (not given or moved_names(given, listed)) else dict(enumerate(given, first))


def called_by_numbers(used: Collection[int], first: int) -> Names:
    """Unused numbers get a class too, so that a batch has the dataset's own labels."""
    highest = max(used, default=first - 1)
    numbers = range(min(first, *used), highest + 1) if used and highest < len(used) + _MOST_UNUSED else sorted(used)
    return {number: str(number) for number in numbers}


def first_number(names: Sequence[str], used: Collection[int], place: str) -> int:
    """Whether objects' labels count these names from 0, or leave 0 to the background as torchvision's models do."""
    if not (names and used) or is_background(names[0]) or 0 in used:
        return 0
    if max(used) >= len(names):
        return 1
    cause = f"has the labels {examples(sorted(used))}, which may count its {len(names)} classes from 0 or from 1"
    remedy = (
        f"If from 1, write classes={['background', *names]}. If from 0, give the DataModule"
        f" class_map={ {str(number): names[number] for number in range(1, max(used) + 1)} } and write classes=[]"
    )
    raise DatasetError(place, cause, remedy, "unknown class")


def name_of(label: Label, names: Names) -> str:
    if isinstance(label, str):
        return label
    if label not in names:
        cause = f"has the label {label}, and its classes have the numbers {examples(names, 10) or 'of no list'}"
        raise BadEntry(cause, "Correct it, or give a name for each number as `classes`")
    return names[label]
