"""The labels of a table: which columns hold them, and which class each one stands for."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats.tables.headings import LABEL_COLUMNS, NO_LABEL_COLUMNS
from visionfeed.formats.tables.image_table import ImageTable
from visionfeed.formats.tables.reader import MISSING, Row, flag, heading, whole_number

_SUBJECT_COLUMNS = "species", "breed", "diagnosis", "dx", "disease", "level", "emotion"  # labels, if alone
_NUMBERS = re.compile(r"[-+.,\d\s]+")
_NAME_AND_NUMBER = re.compile(r"(?P<name>.*?[^\d\s,;.])[\s,;]+(?P<number>\d+(\.\d+)?)")
_NUMBER_AND_NAME = re.compile(r"(?P<number>\d+)[\s,;]+(?P<name>[^\d\s].*)")
_UNCLEAR = "-1", "-1.0"  # some tables' no, and other tables' maybe
FAULTY = "\t"  # the label of a row whose one-hot cells are not all flags
_MOST_UNUSED = 1000  # numbers below this are labels even if most of them are unused


class LabelColumns(NamedTuple):
    """One column of labels, or a column of zeros and ones for each class; or none, in a table without labels."""

    table: ImageTable
    columns: list[int]
    is_one_hot: bool = False

    def names(self) -> list[str]:
        """The classes of one-hot columns."""
        header = self.table.header
        return [header[column] if header else str(place) for place, column in enumerate(self.columns)]

    def label(self, row: Row) -> str:
        """Empty for none. Several are joined by tabs, which no class has."""
        cells = [row.cell(column) for column in self.columns]
        if not self.is_one_hot:
            return "\t".join(filter(None, cells))
        marked = [place for place, cell in enumerate(cells) if cell and flag(cell) is not False]
        if not all(flag(cells[place]) for place in marked):
            return FAULTY
        header = self.table.header
        return "\t".join(header[self.columns[place]] if header else str(place) for place in marked)

    def is_unfilled(self, row: Row) -> bool:
        """Whether a row says nothing. Empty cells do say no, in a table of tags or one that has no zeros."""
        if not self.columns or any(map(row.cell, self.columns)):
            return not self.columns
        return self.is_one_hot and any(flag(it.cell(self.columns[0])) is False for it in self.table.sample)


def find_labels(table: ImageTable, like: Sequence[str] | None = None) -> LabelColumns:
    """The label columns. A test table has them only if it has those of the training table, whose names are `like`."""
    named = table.named("label")
    if named is not None:
        return LabelColumns(table, named, is_one_hot=len(named) > 1)
    if (named := table.named("labels")) is not None:
        are_flags = table.has_list_for("labels") and any(_holds_flags(table, it) and table.values(it) for it in named)
        return LabelColumns(table, named, is_one_hot=are_flags)
    spare = table.spare()
    if not table.header or not spare:
        return LabelColumns(table, spare)
    usual = table.usual(LABEL_COLUMNS)
    if usual in spare:
        return LabelColumns(table, [usual])
    if like is not None:
        columns = [table.header.index(name) for name in like if name in table.header]
        if columns or table.width > 2 or not table.holds_paths(table.image):
            return LabelColumns(table, columns, is_one_hot=len(like) > 1)
    flags = [column for column in spare if _holds_flags(table, column)]
    subjects = [column for column in spare if column in [table.usual([name]) for name in _SUBJECT_COLUMNS]]
    if len(subjects) == 1:
        return LabelColumns(table, subjects)
    if len(flags) > 1:
        return LabelColumns(table, flags, is_one_hot=True)
    if len(spare) == 1 and table.usual(NO_LABEL_COLUMNS) in spare:
        if table.extra:
            return LabelColumns(table, [])
        other = table.header[spare[0]]
        remedy = (
            f"Name the table of labels with train=... If {other!r} is the class, write columns={{'label': {other!r}}}"
        )
        raise table.error("has no column of labels", remedy)
    if len(spare) == 1:
        return LabelColumns(table, spare)
    example = table.header[(subjects or spare)[0]]
    remedy = f"Name it, as in columns={{'label': {example!r}}}"
    if table.extra:
        remedy += ". If there is none, write columns={'label': []}"
    raise table.error("has several columns that may hold the label", remedy)


def is_name(label: str) -> bool:
    """Not a number, a missing value, several columns, or the JSON of a labelling tool."""
    is_number = _NUMBERS.fullmatch(label) or whole_number(label) is not None
    return not is_number and "\t" not in label and label not in MISSING and not label.startswith(('{"', '[{"'))


def numbered_classes(numbers: Collection[int], path: str) -> list[str]:
    """Each number stays its own label, even if a lower one is unused. Large ones, such as years, are names."""
    used = sorted(numbers)
    if used[-1] < max(_MOST_UNUSED, 10 * len(used)):
        return [str(number) for number in range(used[-1] + 1)]
    if used[0] >= _MOST_UNUSED:
        return [str(number) for number in used]
    cause = f"has the label {used[-1]} among only {len(used)} labels ({examples(used)})"
    names = [str(number) for number in used] if len(used) <= 10 else "[...]"
    raise DatasetError(path, cause, f"Correct it. If the numbers are names, give them as classes={names}")


def names_with_ids(labels: Collection[str], path: str) -> Mapping[str, str]:
    """If every label is a name and that name's id, as in `cat 1`: the name of each, in the order of the ids."""
    for form in (_NAME_AND_NUMBER, _NUMBER_AND_NAME):
        matches = {label: match for label in labels if len(label) < 256 and (match := form.fullmatch(label))}
        names = {match["name"] for match in matches.values()}
        numbers = {match["number"] for match in matches.values()}
        if len(matches) < len(labels) or len(names) < 2 or any(re.search(r"[\t,;]", name) for name in names):
            continue  # `class 1` and `class 2` are names
        ids = {label: whole_number(match["number"]) for label, match in matches.items()}
        is_one_to_one = len(names) == len(numbers) == len({match.group("name", "number") for match in matches.values()})
        if is_one_to_one and None not in ids.values() and numbers & {"0", "1"}:
            return {label: matches[label]["name"] for label in sorted(labels, key=lambda label: ids[label] or 0)}
        if all(is_name(label) for label in labels):
            cause = f"each of its labels has a number, which may be a column of its own: {examples(sorted(labels))}"
            remedy = (
                "If it is part of the name, give the names as classes=[...]. If not, put commas between the columns"
            )
            raise DatasetError(path, cause, remedy)
    return {}


def refuse_stray_word(words: Sequence[str], numbers: Collection[int], path: str) -> None:
    """One word among numbers turns them into names, whose labels are no longer the numbers."""
    if len(words) == 1 and len(numbers) > 1:
        cause = f"has the label {words[0]!r} among numbers, which would turn each number into a name"
        remedy = "Correct it. If it is a class, give all names as classes=[...]"
        raise DatasetError(path, cause, remedy, "similar classes")


def refuse_misspellings(names: Sequence[str], path: str) -> None:
    """Classes that differ only in case, a full stop or invisible characters. Chess pieces are meant to."""
    spellings: dict[str, str] = {}
    for name in names:
        visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
        other = spellings.setdefault(unicodedata.normalize("NFKC", visible).casefold().rstrip("."), name)
        if other != name and len(name) > 2:
            remedy = "Spell them alike, or give all names as classes=[...] and merge any with class_map={...}"
            raise DatasetError(path, f"has both {other!r} and {name!r} as labels", remedy, "similar classes")


def refuse_several_labels(names: Sequence[str], columns: LabelColumns, are_tags: bool) -> None:
    """A cell such as `Mass|Edema` or `scab rust`, whose parts are labels too, or any such cell under `tags`."""
    table = columns.table
    column = next((table.header[it] if table.header else it for it in columns.columns), ...)
    needs_dividing = heading(str(column)) == "tags" and not are_tags
    parts_of = {name: re.findall(r"[^|,;\[\]'\"]+", name) for name in names}
    single = {parts[0].strip() for parts in parts_of.values() if len(parts) == 1}
    for name, parts in parts_of.items():
        labels = set(parts[0].split()) if len(parts) == 1 else {part.strip() for part in parts} - {""}
        if len(labels) > 1 and (labels <= single or needs_dividing):
            cause = f"has the label {name!r}, which names several classes"
            remedy = (
                f"If an image may have several, write columns={{'labels': {column!r}}}, and use one separator."
                " If each combination is to be a class, give all names as classes=[...]"
            )
            raise DatasetError(table.path, cause, remedy, "similar classes")


def without_id(label: str) -> str:
    """`cat` for `cat 1`."""
    match = len(label) < 256 and (_NAME_AND_NUMBER.fullmatch(label) or _NUMBER_AND_NAME.fullmatch(label))
    return match["name"] if match else label


def _holds_flags(table: ImageTable, column: int) -> bool:
    """One faulty cell must not make a class vanish; it is reported with its row."""
    values = table.values(column)
    faulty = [value for value in values if flag(value) is None and value not in _UNCLEAR]
    is_counter = len(set(values)) == len(values) > 2
    return not is_counter and (len(faulty) * 10 <= len(values) or set(faulty) <= MISSING)
