"""Drawing a mask from the outlines of its objects."""

from collections.abc import Iterator

import cv2
import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats.regions import Region, column_runs, from_column_runs, region_of
from visionfeed.formats.text import MAX_OBJECTS, over_limit
from visionfeed.imaging.arrays import IGNORE, Array, Size
from visionfeed.segmentation.record import Outlines


def draw(outlines: Outlines, size: Size, path: str) -> Array:
    """The labels [H, W] of the image at `path`. What no shape covers is 0."""
    if len(outlines.shapes) > MAX_OBJECTS:
        raise over_limit(path, f"{MAX_OBJECTS:,} objects")
    mask = np.zeros(size, np.uint8, order="F")  # polygons and COCO's RLE come as runs down the columns
    try:
        for label, region in _bottom_to_top(outlines, size):
            _paint(mask[region.window], region.inside, label, ignore_overlap=outlines.overlap == "ignore")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise DatasetError(path, f"has an outline that cannot be drawn ({error})", "Correct its annotation") from None
    return cv2.transpose(mask.T)  # the same mask, stored row by row


def _bottom_to_top(outlines: Outlines, size: Size) -> Iterator[tuple[int, Region]]:
    """One region at a time, since each may be as large as the image."""
    if outlines.overlap != "smaller":
        for label, shape in outlines.shapes:
            yield label, region_of(shape, size)
        return
    runs = [(label, column_runs(shape, size)) for label, shape in outlines.shapes]
    for label, counts in sorted(runs, key=lambda item: _area(item[1]), reverse=True):
        yield label, from_column_runs(counts, size)


def _area(counts: Array) -> int:
    return int(counts[1::2].sum())


def _paint(window: Array, inside: Array, label: int, ignore_overlap: bool) -> None:
    """With OpenCV's masked copy, which is many times as fast as assigning to the pixels inside."""
    if not window.size:
        return
    columns = window.T  # OpenCV writes in place only along rows
    if ignore_overlap:
        labels: Array = cv2.threshold(columns, 0, IGNORE, cv2.THRESH_BINARY)[1]
        labels |= np.uint8(label)
    else:
        labels = np.full(columns.shape, label, np.uint8)
    cv2.copyTo(labels, inside.T.view(np.uint8), columns)
