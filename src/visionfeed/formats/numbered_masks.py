"""Mask files in which each object has a number or a colour of its own, and 0 or black is the background."""

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Instance
from visionfeed.formats.shapes import RowRuns
from visionfeed.formats.text import MAX_OBJECTS, over_limit
from visionfeed.imaging.arrays import IGNORE, Array, Size
from visionfeed.imaging.decode import read_values

_JPEG = ".jpg", ".jpeg", ".jfif", ".jpe"


def read_numbered(path: str, name: str) -> tuple[Size, dict[int, Instance]]:
    """The file's size, and its objects of this class by their numbers. They keep only their run lengths."""
    from scipy.ndimage import find_objects  # slow to import

    numbers = _numbers_in(path)
    used = np.unique(numbers[numbers > 0])
    if len(used) > MAX_OBJECTS:
        raise over_limit(path, f"{MAX_OBJECTS:,} objects")
    if len(used) > 1 and used[-1] == IGNORE and used[-2] < IGNORE - 1 and len(used) - 1 >= used[-2] / 2:
        used = used[:-1]  # beside objects that count from 1, it is the unlabelled border that VOC draws around them
    ranks = np.searchsorted(used, numbers) + 1
    ranks[numbers <= 0] = 0
    objects = {}
    for rank, (number, window) in enumerate(zip(used.tolist(), find_objects(ranks, len(used)), strict=False), 1):
        rows, columns = window
        inside = ranks[window] == rank
        runs = RowRuns(columns.start, rows.start, inside.shape[1], inside.shape[0], _counts(inside))
        objects[number] = Instance(name, (columns.start, rows.start, columns.stop, rows.stop), runs)
    return (numbers.shape[0], numbers.shape[1]), objects


def _numbers_in(path: str) -> Array:
    if path.lower().endswith(_JPEG):
        cause = "is a JPEG, whose compression has changed the objects' numbers"
        raise DatasetError(path, cause, "Export the masks again, as PNG or TIFF", "bad mask")
    values = read_values(path)
    if values.dtype.kind == "f" and not np.array_equal(values, values.round()):
        raise DatasetError(path, "has values that are no whole numbers", "Give each object a number", "bad mask")
    if values.ndim == 2:
        return values
    if (values == values[..., :1]).all():
        return values[..., 0]
    return np.asarray(values[..., :3].astype(np.int64) @ (1 << 40, 1 << 24, 1 << 8))  # no colour passes for 255


def _counts(inside: Array) -> str:
    changes = np.flatnonzero(np.diff(inside.ravel(), prepend=False))
    return ",".join(map(str, np.diff(changes, prepend=0, append=inside.size).tolist()))
