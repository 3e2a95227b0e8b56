"""YOLO's label files: one for each image, with a line for each object."""

import os
import re
from collections.abc import Sequence

from visionfeed.errors import DatasetError
from visionfeed.formats.text import MAX_OBJECTS, Line, read_lines

_IMAGE_FOLDER = re.compile(r"(.*/)(?:images|JPEGImages|imgs?)(/.*)", re.DOTALL | re.IGNORECASE)
_LARGEST_SHARE = 2  # a little over 1 is a box that overhangs; more is pixels
_LONGEST_ROW = 1 << 20  # a polygon that follows every pixel


def label_file(image: str) -> str | None:
    """In `labels/` where the image is in `images/`, or else beside it."""
    beside = os.path.splitext(image)[0] + ".txt"
    match = _IMAGE_FOLDER.match(beside)
    apart = [f"{match[1]}{name}{match[2]}" for name in ("labels", "Labels")] if match else []
    return next(filter(os.path.isfile, [*apart, beside]), None)


def read_labels(path: str, names: Sequence[str], keypoints: bool) -> tuple[list[tuple[float, ...]], list[str]]:
    """Corners as shares of the image's sides, and class names. A polygon gives its box."""
    rows = [_read_row(line, len(names), keypoints) for line in read_lines(path, 2 * MAX_OBJECTS, _LONGEST_ROW)]
    return [box for _, box in rows], [names[number] for number, _ in rows]


def _read_row(line: Line, num_classes: int, keypoints: bool) -> tuple[int, tuple[float, ...]]:
    try:
        number, *values = map(float, line.text.split()[: 5 if keypoints else None])
    except ValueError:
        raise line.error("numbers with decimal points, between spaces") from None
    if len(values) < 4 or len(values) % 2:
        raise line.error("a class with x, y, width and height, or with a polygon's points, and no score")
    if not number.is_integer() or not 0 <= number < num_classes:
        cause = f"line {line.number} has class {number:g}, and the dataset names {num_classes} classes"
        raise DatasetError(line.path, cause, "Correct it, or add the class's name", "unknown class")
    if any(value > _LARGEST_SHARE for value in values):
        raise line.error("shares of the image's sides, from 0 to 1, not pixels")
    if len(values) == 4:
        x, y, width, height = values
        return int(number), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    unknown = 0 * sum(values)  # min and max would hide a NaN
    return int(number), (min(values[::2]) + unknown, min(values[1::2]), max(values[::2]), max(values[1::2]))
