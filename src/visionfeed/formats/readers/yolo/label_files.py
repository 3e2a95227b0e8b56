"""YOLO's label files: one for each image, with a row for each object, in fractions of the image's sides."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Instance
from visionfeed.formats.files import Files
from visionfeed.formats.shapes import Box, Polygons, bounds
from visionfeed.formats.text import MAX_OBJECTS, Line, decode, parse_lines

_FILES_PEEKED = 20  # in one folder
_FIVE_NUMBERS = re.compile(r"(?<!\S)([-+\d.eE]+[ \t]+){4}[-+\d.]")
_WORD = re.compile(r"[A-DF-Za-df-z]")
_ROWS = msgspec.json.Decoder(list[list[float]])
_SHORT_FILE = 1 << 16  # bytes; a longer one may be over a limit
_LARGEST_FRACTION = 2  # a little over 1 is a box that overhangs; more is pixels
_LONGEST_ROW = 1 << 20  # a polygon that follows every pixel
_MARGIN = 0.02  # by which a keypoint may lie outside its box, and a box outside the image


class Row(NamedTuple):
    """A class number and the values after it, whose meaning is still open."""

    path: str
    line: int
    number: float
    values: list[float]


class LabelReader:
    """Makes objects of the rows.

    Args:
        files: The dataset.
        names: The classes, by their numbers.
        keypoints: Whether a long row is a box and its keypoints, or else a polygon. If None, the row itself must show.
        per_point: 3 if each keypoint has a visibility, 2 if none has, or 0 if the row must show.
    """

    def __init__(self, files: Files, names: Mapping[int, str], keypoints: bool | None, per_point: int = 0) -> None:
        self._files = files
        self._names: dict[float, str] = {**names}  # type: ignore[dict-item]
        self._keypoints = keypoints
        self._per_point = per_point

    def read(self, path: str) -> list[Instance]:
        return [self._instance(row, path, line) for line, row in enumerate(_numbers(self._files, path), 1) if row]

    def _instance(self, row: list[float], path: str, line: int) -> Instance:
        values, points = row[1:], None
        if self._keypoints or (self._keypoints is None and has_visibility_flags(values)):
            values, points = values[:4], values[4:]
        if len(values) < 4 or len(values) % 2:
            raise _error(
                path, line, row, "a class with x, y, width and height, or with a polygon's points, and no score"
            )
        name = self._names.get(row[0])
        if name is None:
            cause = f"line {line} has class {row[0]:g}, and the dataset names {len(self._names)} classes"
            raise DatasetError(path, cause, "Correct it, or add the class's name", "unknown class")
        if not math.isfinite(sum(values)):  # min and max would hide a NaN
            raise _error(path, line, row, "finite numbers")
        is_polygon = len(values) > 4
        box = bounds(values) if is_polygon else _box(values)
        if max(box if is_polygon else values) > _LARGEST_FRACTION:
            raise _error(path, line, row, "fractions of the image's sides, from 0 to 1, not pixels")
        if is_polygon:
            corners = values if len(values) == 8 else None
            return Instance(name, box, Polygons([array("d", values)], True), corners=corners)
        return Instance(name, box, keypoints=_with_visibility(points, self._per_point) if points else None)


def name_their_classes(files: Files) -> bool:
    """Whether a dataset's label files have words where YOLO's have only numbers, as KITTI's and DOTA's do."""
    has_words = False
    for folder in files.each_folder(files.top):
        for path in files.in_folder(folder, (".txt",))[:_FILES_PEEKED]:
            rows = [row for row in files.peek(path, 1024).splitlines() if _FIVE_NUMBERS.search(row)]
            if rows and not _WORD.search(rows[0]):
                return False
            has_words = has_words or bool(rows)
    return has_words


def rows_in(files: Files, paths: Iterable[str]) -> Iterator[Row]:
    for path in paths:
        with suppress(DatasetError):  # reported when its image is listed
            yield from (Row(path, line, row[0], row[1:]) for line, row in enumerate(_numbers(files, path), 1) if row)


def _numbers(files: Files, path: str) -> list[list[float]]:
    """Those on each line. Nearly every file has nothing else, and needs no decoding."""
    data = files.read(path)
    if len(data) <= _SHORT_FILE and b"," not in data:
        as_json = b"],[".join(map(bytes.strip, data.splitlines())).replace(b" ", b",")
        try:
            return _ROWS.decode(b"[[" + as_json + b"]]")  # three times as fast as `float`
        except msgspec.DecodeError:
            pass
    rows: list[list[float]] = []
    for line in parse_lines(decode(data, path), path, 2 * MAX_OBJECTS, _LONGEST_ROW):
        rows += [[]] * (line.number - 1 - len(rows))
        try:
            rows.append([] if line.text.startswith("#") else list(map(float, line.text.split())))
        except ValueError:
            raise line.error("numbers with decimal points, between spaces") from None
    return rows


def _error(path: str, line: int, row: list[float], expected: str) -> DatasetError:
    return Line(path, line, " ".join(f"{value:g}" for value in row[:40])).error(expected)


def _with_visibility(points: list[float], per_point: int) -> list[float]:
    """Without flags, a keypoint at (0, 0) or (-1, -1) is one that was not labelled."""
    has_flags = per_point == 3 if per_point else len(points) % 3 == 0 and set(points[2::3]) <= {0, 1, 2}
    if has_flags or len(points) % 2:  # a wrong count is reported if keypoints are wanted
        return points
    pairs = zip(points[::2], points[1::2], strict=True)
    return [value for x, y in pairs for value in (x, y, 2 if max(x, y) > 0 else 0)]


def has_visibility_flags(values: Sequence[float]) -> bool:
    """Whether the box is followed by triples of x, y and 0, 1 or 2, in a way that no polygon is."""
    if not _has_flags(values):
        return False
    return len(values) % 2 == 1 or 2 in values[6::3]


def resemble_keypoints(rows: Iterable[Row]) -> bool:
    """Whether all long rows are equally long, and most have points in the box which their first values would be."""
    long_rows = [row.values for row in rows if len(row.values) >= 6]
    if len({len(values) for values in long_rows}) != 1 or 2 * sum(map(_points_are_in_box, long_rows)) <= len(long_rows):
        return False
    # As a polygon's second point, the width and height would be near its other points.
    apart = sum(not _is_in_box(values[2], values[3], values) for values in long_rows)
    return 2 * apart > len(long_rows)


def _box(values: Sequence[float]) -> Box:
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _has_flags(values: Sequence[float]) -> bool:
    return len(values) > 4 and len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}


def _points_are_in_box(values: Sequence[float]) -> bool:
    """A keypoint at (0, 0) is one that was not labelled."""
    if not all(-_MARGIN <= side <= 1 + _MARGIN for side in _box(values)):
        return False
    step = 3 if _has_flags(values) else 2
    points = zip(values[4::step], values[5::step], strict=False)
    return all(x == y == 0 or _is_in_box(x, y, values) for x, y in points)


def _is_in_box(x: float, y: float, values: Sequence[float]) -> bool:
    x1, y1, x2, y2 = _box(values)
    return x1 - _MARGIN <= x <= x2 + _MARGIN and y1 - _MARGIN <= y <= y2 + _MARGIN
