"""From an annotated image to a detection record, for all formats."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, cast

from visionfeed.core.listing.format_source import FormatSource, labelled_size
from visionfeed.core.listing.remedy_lines import raising_whole_lines
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.errors import DatasetWarning, Problem
from visionfeed.formats.annotated import IGNORED, Annotated, Instance, Labels, is_background
from visionfeed.formats.keypoints import Pairs
from visionfeed.formats.shapes import Box, Figure, Parts, Polygons, Shape, bounds, ellipse


class DetectionFormat(FormatSource[DetectionRecord], DetectionSource):
    """Each object gives its upright box. The catalog then checks the boxes, as it does those of any source."""

    _serves = Labels.BOXES
    _shapes: ClassVar[Labels | None] = None  # that objects are to have besides their boxes

    def class_names(self) -> Sequence[str]:
        names = [name for name in super().class_names() if not self._is_no_object(name)]
        if self._reader_type.layered and Labels.KEYPOINTS in self._wanted:  # such tools list points among the classes
            of_points = set(self._keypoint_names) - set(self._reader.found_classes)
            return [name for name in names if name not in of_points]
        return names

    def keypoint_names(self) -> Sequence[str]:
        return self._keypoint_names

    def flip_pairs(self) -> Pairs | None:
        return self._reader.flip_pairs()

    def _reading(self, shapes: Labels) -> Self:
        """This source, which now reads these shapes too."""
        vars(self)["_shapes"] = shapes
        vars(self).pop("_reader", None)
        return self

    @property
    def _wanted(self) -> Labels:
        if self._shapes and Labels.CORNERS in self._shapes:  # an outline gives the rectangle around it
            return self._serves | self._shapes | Labels.SHAPES
        return self._serves | (self._shapes or self._serves)

    def _listed_ids(self, split: str | None) -> Mapping[str, int | str]:
        return self._reader.class_ids(split and self._own_name(split)) or super()._listed_ids(split)

    def _project(self, item: Annotated) -> Iterable[DetectionRecord | Problem]:
        objects = item.objects
        if objects is None:
            return [DetectionRecord(item.id, item.image, size=item.size, relative=item.relative, group=item.group)]
        problems: list[Problem] = []
        boxes = [it.box for it in objects if not it.part_of]
        names = [it.name for it in objects]
        are_whole = len(set(boxes)) == len(objects) or len(set(zip(boxes, names, strict=False))) == len(objects)
        if not are_whole or None in boxes or not self._plain_names.issuperset(names):
            objects = self._whole_objects(item, problems)
            boxes, names = [it.box for it in objects], [it.name for it in objects]
        difficult = [it.difficult for it in objects]
        has_areas = objects and objects[0].area is not None and not item.relative
        record = DetectionRecord(
            item.id,
            item.image,
            cast("list[Box]", boxes),
            names,
            difficult if True in difficult else (),
            labelled_size(item),
            item.relative,
            cast("list[float]", [it.area for it in objects]) if has_areas else (),
            item.group,
        )
        return record if self._shapes is None else self._with_shapes(record, objects), *problems

    def _with_shapes(self, record: DetectionRecord, objects: list[Instance]) -> DetectionRecord:
        """The catalog keeps those that are wanted, and puts the keypoints in order."""
        keypoints: list[Any] = [it.keypoints for it in objects]
        masks = list(map(self._mask, objects))
        return record._replace(masks=masks, keypoints=keypoints, oriented_boxes=[it.corners for it in objects])

    def _mask(self, instance: Instance) -> Shape | None:
        """A box is no mask. LabelMe's figures become polygons, which stay inside their boxes."""
        shape = instance.shape
        if instance.corners is not None and self._reader_type.fills_boxes:
            return None
        if not isinstance(shape, Figure):
            return shape
        if shape.kind == "ellipse":
            x1, y1, x2, y2 = shape.points
            return Polygons([ellipse((x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2)])
        return Polygons([shape.points]) if shape.kind == "polygon" else None

    def _whole_objects(self, item: Annotated, problems: list[Problem]) -> list[Instance]:
        """Each object once: its parts are joined, and a row that only repeats another is left out."""
        shapes = [it for it in item.objects or () if not self._is_no_object(it.name)]
        if lines := [it.name for it in shapes if it.box is None]:
            cause = f"has a line or point labelled {lines[0]!r}, which has no area and gives no box"
            problems.append(
                DatasetWarning(item.image, cause, "If it marks an object, draw a box around that", "no area")
            )
        objects: dict[object, list[Instance]] = defaultdict(list)
        for it in shapes:
            if it.box is not None:
                self._numbers.of(it.name, item.file)  # the catalog would catch an unknown class, but not name this file
                objects[it.name, it.part_of or repr(it)].append(it)
        return [self._joined(parts) if parts[0].part_of else parts[0] for parts in objects.values()]

    def _joined(self, parts: list[Instance]) -> Instance:
        box = bounds([value for part in parts for value in part.box or ()])
        whole = Instance(parts[0].name, box, difficult=any(part.difficult for part in parts))
        if self._shapes:
            whole.shape = _united([mask for part in parts if (mask := self._mask(part))])
            whole.keypoints = next((part.keypoints for part in parts if part.keypoints), None)
            whole.corners = parts[0].corners if len(parts) == 1 else None
        return whole

    def _is_no_object(self, name: str) -> bool:
        return self._reader_type.layered and (name == IGNORED or is_background(name))

    @cached_property
    def _plain_names(self) -> set[str]:
        return set(self.class_names())

    @cached_property
    def _keypoint_names(self) -> tuple[str, ...]:
        with raising_whole_lines(self):
            return tuple(self._reader.keypoint_names())


def _united(shapes: list[Shape]) -> Shape | None:
    polygons = [shape for shape in shapes if isinstance(shape, Polygons)]
    if len(polygons) < len(shapes):
        return Parts(shapes)
    return Polygons([part for shape in polygons for part in shape.parts], polygons[0].relative) if polygons else None
