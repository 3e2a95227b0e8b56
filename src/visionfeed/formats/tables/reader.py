"""The one parser of tables, lists and legends: from text to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import dropwhile, islice
from typing import Any, NamedTuple, Protocol, runtime_checkable

from visionfeed.errors import DatasetError
from visionfeed.formats.files.names import ANY_IMAGE_SUFFIX
from visionfeed.formats.text import MAX_LINES, Line, over_limit, require_few_lines, visible

TEXT_SUFFIXES = ".csv", ".tsv", ".txt"
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
TABLE_SUFFIXES = *TEXT_SUFFIXES, ".jsonl", *WORKBOOK_SUFFIXES
MISSING = frozenset({
    "NaN", "nan", "NAN", "inf", "NA", "<NA>", "N/A", "n/a", "NULL", "null", "#N/A", "#DIV/0!", "#NAME?", "#REF!",
    "#VALUE!",
})  # fmt: skip
MAX_ROW_LENGTH = 1 << 16  # room for the header of a few thousand one-hot columns
SAMPLE_ROWS = 50  # the first rows, which show a table's delimiter, header and columns

_DELIMITERS = "\t;,|"  # the first wins a tie, since a comma may also be part of a name or a number
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,; \t]*(\r\n?|\n)', re.IGNORECASE)  # Excel's
_NO_COMMENT = re.compile(  # a column called #, a number, a colour or a file name
    rf"#([,;\t|\d]|[0-9a-f]{{6}}\b|\S.*({ANY_IMAGE_SUFFIX}))", re.IGNORECASE
)
_WIDE_GAP = re.compile(r"(?<=\S)  +(?=\S)")
_NUMBER = re.compile(r"\d{1,18}(\.\d{1,30})?([eE]\+0\d)?")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum)(:?|[: ]+\d+( \w+)?)", re.IGNORECASE)


@runtime_checkable
class DataFrame(Protocol):
    """What is needed of a pandas DataFrame, so that pandas is never imported."""

    columns: Any
    index: Any

    def to_csv(self, *, header: bool, index: bool, quoting: int) -> str: ...


class TableText:
    """A table that is not read from a file. Unlike a DataFrame, it can be compared, hashed and printed."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text

    @classmethod
    def of(cls, frame: DataFrame) -> "TableText":
        """The numbers that pandas gives to rows and columns without a name are no data."""
        has_header = not all(str(name).isdigit() for name in frame.columns)
        has_index = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        text = frame.to_csv(header=has_header, index=has_index, quoting=csv.QUOTE_ALL)
        return cls(f"<DataFrame of {len(frame.index):,} rows>", text)

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableText) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


class Row(NamedTuple):
    """A row that is not empty. Its cells and its text are without the white space around them."""

    path: str
    number: int
    cells: list[str]
    text: str

    def cell(self, column: int | None) -> str:
        """Empty if there is no such column, or the row ends before it."""
        return "" if column is None or column >= len(self.cells) else self.cells[column]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_total(self) -> bool:
        """Whether it starts as a spreadsheet's sum does. It may still be a class or an image of that name."""
        return bool(_TOTAL.fullmatch(next(filter(None, self.cells), "")))

    def error(self, expected: str) -> DatasetError:
        return Line(self.path, self.number, self.text).error(expected)


class Table:
    """Iterating gives the rows below the header, without comments and empty rows. They are parsed on demand."""

    def __init__(self, path: str, text: str, most_lines: int = MAX_LINES) -> None:
        require_few_lines(path, text, most_lines)
        self.path, self.text = path, visible(text)
        self.header: list[str] = []
        self._lines_above = 0
        if declared := _SEP_LINE.match(self.text):
            self.delimiter: str | None = declared[1]
            self._lines_above = declared[0].replace("\r\n", "\n").replace("\r", "\n").count("\n")
        else:
            self.delimiter = self._find_delimiter()

    def __iter__(self) -> Iterator[Row]:
        for row in self._rows():
            if row.cells != self.header:  # which recurs in files that were joined
                yield row

    def sample(self) -> list[Row]:
        return list(islice(self, SAMPLE_ROWS))

    def column(self, names: Iterable[str]) -> int | None:
        """The position of the first of these names that the header has."""
        return find_column(self.header, names)

    def find_header(self, rows: Iterable[Row], is_header: Callable[[list[str]], bool]) -> None:
        """The first of these rows that fits. Without a delimiter, its words show that spaces divide the columns."""
        for row in rows:
            words = row.text.split()
            if is_header(row.cells):
                self.header = row.cells
            elif self.delimiter is None and len(words) > 1 and is_header(words):
                self.header, self.delimiter = words, " "
            if self.header:
                self._lines_above = row.number + row.text.count("\n")
                return

    def divide_at_spaces(self) -> None:
        """Where runs of spaces give all rows the same cells, a single space is part of its cell."""
        widths = {len(_WIDE_GAP.split(row.text)) for row in self.sample()}
        if len(widths) == 1 and min(widths) > 2:
            self.text, self.delimiter = _WIDE_GAP.sub("\t", self.text), "\t"
        else:
            self.delimiter = " "

    def _find_delimiter(self) -> str | None:
        """The one that cuts most rows into equally many cells. None for a list of whole lines."""
        lines = [text for _, text in islice(self._lines(), SAMPLE_ROWS) if not is_comment(text)]
        agreeing = {}
        for delimiter in _DELIMITERS:
            widths = Counter(len(next(_reader([line], delimiter))) for line in lines)
            agreeing[delimiter] = max((count for width, count in widths.items() if width > 1), default=0)
        best = max(agreeing, key=agreeing.__getitem__)
        return best if agreeing[best] and 2 * agreeing[best] >= len(lines) else None

    def _lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(io.StringIO(self.text, newline=None), 1):
            if len(line) > MAX_ROW_LENGTH:
                raise over_limit(self.path, f"{MAX_ROW_LENGTH:,} characters on line {number}")
            if number > self._lines_above and not line.isspace():
                yield number, line

    def _rows(self) -> Iterator[Row]:
        delimiter = self.delimiter
        if delimiter is None:
            for number, line in self._lines():
                text = line.strip()
                if not is_comment(text) and text.strip(',;" '):
                    yield Row(self.path, number, [_unquoted(text)], text)
            return
        taken: list[tuple[int, str]] = []  # the lines of the current row: a quoted cell may span several

        def feed() -> Iterator[str]:
            for number, line in self._lines():
                if taken or not is_comment(line):
                    taken.append((number, line))
                    yield line

        try:
            for parsed in _reader(feed(), delimiter):
                number, text = taken[0]
                if len(taken) > 1:
                    text = "".join(line for _, line in taken)
                    if text.count('"') % 2:
                        raise csv.Error
                taken.clear()
                cells = [cell.strip() for cell in parsed]
                if any(cells):
                    yield Row(self.path, number, cells, text.strip())
        except csv.Error:
            cause = f"line {taken[0][0]} opens a quotation mark that is not closed"
            raise DatasetError(self.path, cause, "Close it") from None


class ParsedTable(Table):
    """One whose format has cells of its own, as a workbook has."""

    def __init__(self, path: str, rows: list[Row], header: Sequence[str] = ()) -> None:
        super().__init__(path, "")
        self._parsed = rows
        self.header = list(header)
        self.delimiter = ","  # for its numbers have decimal points

    def _rows(self) -> Iterator[Row]:
        below = dropwhile(lambda row: row.number <= self._lines_above, self._parsed)
        return (row for row in below if not is_comment(row.text))


def heading(name: str) -> str:
    """A column's name without case, spaces and punctuation: `Image ID` and `image_id` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def find_column(header: Sequence[str], names: Iterable[str]) -> int | None:
    headings = [heading(name) for name in header]
    for name in names:
        if name in headings:
            return headings.index(name)
    return None


@lru_cache(1 << 12)
def whole_number(cell: str) -> int | None:
    """Also of `3.0` and `3.000e+00`, as pandas and NumPy write integers."""
    if not _NUMBER.fullmatch(cell):
        return None
    number = Decimal(cell)
    return int(number) if number == int(number) else None


def flag(cell: str) -> bool | None:
    """None unless it is 0, 1, true or false."""
    number = whole_number(cell)
    if number is None:
        return {"false": False, "true": True}.get(cell.lower())
    return bool(number) if number <= 1 else None


def is_comment(line: str) -> bool:
    """Or the fence of a code block, which comes along when a table is copied."""
    line = line.lstrip()
    return line.startswith(("#", "```")) and not _NO_COMMENT.match(line)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"').strip() if is_quoted else text
