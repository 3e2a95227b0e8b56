"""A row's objects, and what the four numbers of their boxes are."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats.annotated import Instance
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.rows.classes import Label, label_of
from visionfeed.formats.rows.values import as_runs
from visionfeed.formats.shapes import FORMS, Box, Polygons, Shape, as_corners, polygons_in
from visionfeed.imaging.arrays import Array, Size

ONLY_CLASS = "object"

_IMAGES_TO_TELL = 500
_LARGEST_FRACTION = 1.5  # a box in fractions of the image may reach a little past its edge
_USUAL_MISFITS = 0.02  # of the boxes, in the right form
_MOST_MISFITS = 0.2


class Object(NamedTuple):
    label: Label
    numbers: Box
    more: Mapping[str, Any]  # by the fields of `Instance`


class BoxForm(NamedTuple):
    name: str  # one of FORMS
    relative: bool


Boxed = tuple[Sequence[Object], Callable[[], Size]]  # an image's objects, and a way to its size


def objects_in(cells: Mapping[str, Any]) -> list[Object] | None:
    """From a row's cells by their roles. None if it is unlabelled. A box of four zeros only pads."""
    boxes = cells.get("boxes")
    if boxes is None:
        return None
    is_single = bool(boxes) and not isinstance(boxes[0], list)
    boxes = [boxes] if is_single else boxes
    lists = {}
    for role in ("label", "difficult", "area", "shape", "keypoints", "corners"):
        if (cell := cells.get(role)) is not None:
            lists[role] = cell if isinstance(cell, list) else [cell] * len(boxes)
            if len(lists[role]) != len(boxes) and boxes:
                cause = f"has {len(boxes)} boxes, and {len(lists[role])} values for their {role}"
                raise BadEntry(cause, "Give one for each box")
    if any(len(box) != 4 for box in boxes if box):
        raise BadEntry("has a box that is not four numbers", "Give the boxes as an array [N, 4]")
    if boxes and "label" in cells and "label" not in lists:
        raise BadEntry("has boxes without labels", "Give one for each box")
    labels = lists.pop("label", [ONLY_CLASS] * len(boxes))
    return [
        Object(label_of(labels[n]), tuple(map(float, box)), {role: values[n] for role, values in lists.items()})
        for n, box in enumerate(boxes)
        if any(box)
    ]


def instance(name: str, found: Object, form: BoxForm) -> Instance:
    more = found.more
    return Instance(
        name,
        as_corners(form.name, found.numbers),
        shape=_shape(more.get("shape"), form.relative),
        difficult=bool(more.get("difficult")),
        area=more.get("area"),
        keypoints=_keypoints(more.get("keypoints")),
        corners=np.ravel(more["corners"]).tolist() if more.get("corners") else None,
    )


def form_of(images: Sequence[Boxed], column: str, named: str | None, place: str) -> BoxForm:
    """Unless the user has named it, the one form in which the boxes are in order and inside their images."""
    numbers = np.array([it.numbers for objects, _ in images for it in objects]).reshape(-1, 4)
    relative = bool(len(numbers) and numbers.max() <= _LARGEST_FRACTION)
    if named or not len(numbers):
        return BoxForm(named or "corners", relative)
    is_batchs_key = column.rpartition(".")[2] == "boxes"
    if is_batchs_key and (numbers[:, 2:] < numbers[:, :2]).any(axis=1).mean() <= _USUAL_MISFITS:
        return BoxForm("corners", relative)
    spread = islice(images, 0, None, 1 + len(images) // _IMAGES_TO_TELL)
    numbers, sides = _with_sides(spread, relative)
    misfits = {form: _count_misfits(form, numbers, sides) for form in FORMS}
    best, second, _ = sorted(FORMS, key=misfits.__getitem__)
    if misfits[best] <= _MOST_MISFITS * len(numbers) and misfits[second] > 2 * misfits[best] + 2:
        return BoxForm(best, relative)
    remedy = "Write " + " or ".join(f"columns={ {form: column} }" for form in sorted(FORMS, key=misfits.__getitem__))
    raise DatasetError(place, f"does not say what the four numbers of {column!r} are", remedy, "layout")


def _with_sides(images: Iterable[Boxed], relative: bool) -> tuple[Array, Array]:
    """Boxes in pixels [N, 4], and the width and height of each one's image."""
    rows = []
    for objects, size in images:
        with suppress(DatasetError):  # reported when the image is loaded
            sides = (1000, 1000) if relative else size()[::-1]
            rows += [[*it.numbers, *sides] for it in objects]
    table = np.array(rows, np.float64).reshape(-1, 6)
    return table[:, :4] * (1000 if relative else 1), table[:, 4:]


def _count_misfits(form: str, numbers: Array, sides: Array) -> int:
    """A box may reach a pixel past the edge."""
    corners = np.array(as_corners(form, numbers.T)).T
    start, end = corners[:, :2], corners[:, 2:]
    return int(((end < start) | (start < -1) | (end > sides + 1)).any(axis=1).sum())


def _shape(given: Any, relative: bool) -> Shape | None:
    """Nested lists are polygons, unless they are the rows of a mask. They may be in fractions if the boxes are."""
    if not isinstance(given, list):
        return given or None
    if not (polygons := polygons_in(given)):
        return None
    numbers = {number for polygon in polygons for number in polygon}
    if len(polygons) > 1 and numbers <= {0, 1, 255}:
        return as_runs(given)
    return Polygons(polygons, relative and max(numbers) <= _LARGEST_FRACTION)


def _keypoints(points: Any) -> list[float] | None:
    """From [K, 3], [K, 2] or COCO's flat list."""
    if not points:
        return None
    table = np.array(points, np.float64)
    if table.shape[1:] == (2,):
        table = np.column_stack([table, np.full(len(table), 2)])
    return table.ravel().tolist()
