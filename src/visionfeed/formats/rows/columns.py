"""Which columns of a split hold what a task needs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats.annotated import Labels
from visionfeed.formats.rows.base import Rows
from visionfeed.formats.rows.values import Kind
from visionfeed.formats.shapes import FORMS
from visionfeed.formats.tables.groups import group_columns
from visionfeed.formats.tables.headings import IMAGE_COLUMNS, LABEL_COLUMNS
from visionfeed.formats.tables.reader import heading

ROLES = "image", "label", "labels", "mask", *FORMS, "left", "right", "disparity", "depth", "group"

_IMAGE = "image", "img", "left", "leftimage", "imageleft", "pixelvalues", *IMAGE_COLUMNS
_RIGHT = "right", "rightimage", "imageright", "target"
_MASK = "mask", "masks", "annotation", "segmentation", "label", "labels", "target"
_BOXES = "boxes", "bbox", "bboxes", "box"
_CAMERA = "intrinsics", "baseline", "disparity_offset"
_OF_OBJECTS: dict[str, tuple[str, ...]] = {"difficult": ("difficult", "iscrowd"), "area": ("area",)}
_SHAPES: dict[Labels, dict[str, tuple[str, ...]]] = {
    Labels.SHAPES: {"shape": ("masks", "segmentation")},
    Labels.KEYPOINTS: {"keypoints": ("keypoints",)},
    Labels.CORNERS: {"corners": ("orientedboxes",)},
}


class Columns(NamedTuple):
    """From what each column is for to its name."""

    pictures: dict[str, str]  # the image's first
    labels: dict[str, str]
    groups: list[str]

    @property
    def kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {"image": "photo", "right": "photo", "mask": "mask"}
        return {column: kinds.get(role, "map") for role, column in self.pictures.items()}


class ColumnFinder:
    """By the user's `columns`, else by usual names, else as the only column of its kind.

    Args:
        rows: The split.
        named: The user's `columns`.
        needs_labels: Whether it is an error if none are found among other columns.
    """

    def __init__(self, rows: Rows, named: Mapping[str, str | int], needs_labels: bool) -> None:
        self._rows = rows
        self._named = {role: str(column) for role, column in named.items()}
        self._needs_labels = needs_labels
        self._pictures = [column for column in rows.columns if rows.holds_pictures(column)]
        self._others = [column for column in rows.columns if column not in self._pictures]

    def find(self, wanted: Labels) -> Columns:
        image = self._given("image") or self._given("left") or _usual(self._pictures, _IMAGE)
        image = image or _usual(self._others, ["image"])  # so that loading says what is wrong with it
        pictures = {"image": image or self._only(self._pictures, self._rows.columns, "image", required=True)}
        spare = [column for column in self._rows.columns if column != pictures["image"]]
        spare_pictures = [column for column in self._pictures if column in spare]
        labels = {}
        if Labels.BOXES in wanted:
            labels = self._of_objects(spare, wanted)
        elif Labels.CLASSES in wanted:
            labels = {"label": self._label(spare)}
        elif Labels.MASKS in wanted:
            mask = self._given("mask") or _usual(spare_pictures, _MASK)
            pictures["mask"] = mask or self._only(spare_pictures, spare, "mask")
        elif Labels.VIEWS in wanted:
            pictures["right"] = self._given("right") or _usual(spare_pictures, _RIGHT) or self._only([], spare, "right")
            pictures |= {kind: self._given(kind) or _usual(spare_pictures, [kind]) for kind in ("disparity", "depth")}
            labels = {role: _usual(spare, [heading(role)]) for role in _CAMERA}
        labels["id"] = _usual(self._others, ["imageid"]) if Labels.BOXES in wanted else ""
        labels["group"] = self._given("group") or _usual(self._others, ["group"])
        unused = {column: column.removeprefix("target.") for column in self._others if column not in labels.values()}
        return Columns(_found(pictures), _found(labels), [] if labels["group"] else group_columns(unused))

    def _label(self, spare: Sequence[str]) -> str:
        declared = [column for column in spare if "." not in column and self._rows.is_numbered(column)]
        of_boxes = [column.removesuffix("boxes") + "labels" for column in spare if column.endswith("boxes")]
        usual = _usual([column for column in self._others if column not in of_boxes], LABEL_COLUMNS)
        return self._given("label") or self._given("labels") or usual or self._only(declared, spare, "label")

    def _of_objects(self, spare: Sequence[str], wanted: Labels) -> dict[str, str]:
        boxes = next(filter(None, map(self._given, FORMS)), "")
        boxes = boxes or self._only([it for it in spare if heading(it.rpartition(".")[2]) in _BOXES], spare, "corners")
        if not boxes:
            return {}
        outer = boxes[: boxes.rfind(".") + 1]
        beside = [column for column in spare if column != boxes and column[: column.rfind(".") + 1] == outer]
        usual = _OF_OBJECTS | {role: it for kind in _SHAPES if kind in wanted for role, it in _SHAPES[kind].items()}
        found = {role: _usual(beside, names, outer) for role, names in usual.items()}
        label = self._given("label") or _usual(beside, (*LABEL_COLUMNS, "classlabels", "categories", "name"), outer)
        declared = list(filter(self._rows.is_numbered, beside))
        found["label"] = label or (self._only(declared, beside, "label") if declared else "")
        return {"boxes": boxes, **found} | {side: _usual(self._others, [side]) for side in ("height", "width")}

    def _given(self, role: str) -> str:
        """A split that is only predicted on may lack the labels."""
        column = self._named.get(role, "")
        if column and column not in self._rows.columns and (self._needs_labels or role in ("image", "left")):
            cause = f"has no column {column!r}, only {examples(self._rows.columns, 20)}"
            raise DatasetError(self._rows.place, cause, "Name one of those in `columns`", "layout")
        return column if column in self._rows.columns else ""

    def _only(self, fitting: Sequence[str], spare: Sequence[str], role: str, required: bool = False) -> str:
        """Empty if the split is just without it."""
        if len(fitting) == 1:
            return fitting[0]
        if not (required or fitting or (spare and self._needs_labels)):
            return ""
        what = {"corners": "boxes", "right": "right view"}.get(role, role)
        cause = f"does not say which of its columns has the {what}: {examples(fitting or spare, 20)}"
        name_it = "Name it" if fitting else "Check the task. If one has, name it"
        remedy = f"{name_it}, as in columns={self._named | {role: [*fitting, *spare, role][0]}}"
        raise DatasetError(self._rows.place, cause, remedy, "layout")


def _usual(columns: Sequence[str], names: Sequence[str], outer: str = "target.") -> str:
    """Empty if there is none. `outer` is passed over in the columns' names."""
    by_heading = {heading(column.removeprefix(outer)): column for column in reversed(columns)}
    return next((by_heading[name] for name in names if name in by_heading), "")


def _found(columns: dict[str, str]) -> dict[str, str]:
    return {role: column for role, column in columns.items() if column}
