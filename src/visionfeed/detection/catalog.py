"""Which detection records are trained on, held out and predicted."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.class_catalog import ClassCatalog, ClassOptions, interned
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.earlier import stratified
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.listing.survey import Survey
from visionfeed.detection.boxes import has_plain_boxes, subset, vet_boxes
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.shape_rules import SourcesWithShapes, lacking, missing_shapes, with_vetted_shapes
from visionfeed.detection.shapes import Shapes
from visionfeed.detection.sources import SOURCES
from visionfeed.errors import DatasetError, DatasetWarning, Problem, examples, require
from visionfeed.formats.annotated import Labels
from visionfeed.formats.classes import ClassNumbers, fold
from visionfeed.formats.files.pictures import images_under
from visionfeed.formats.keypoints import Pairs, flip_order, pairs_by_name


class DetectionOptions(ClassOptions, Protocol):
    keep_empty: bool
    masks: bool
    mask_stride: int
    keypoints: bool
    flip_pairs: list[tuple[str, str]] | None
    oriented: bool


class DetectionCatalog(ClassCatalog[DetectionRecord]):
    known_sources = SOURCES
    source_type = DetectionSource
    options: DetectionOptions

    def __init__(self, options: DetectionOptions, stored: StoredSplit) -> None:
        super().__init__(options, stored)
        flags = {Labels.SHAPES: options.masks, Labels.KEYPOINTS: options.keypoints, Labels.CORNERS: options.oriented}
        self._wanted = Labels(sum(kind.value for kind, is_set in flags.items() if is_set))
        self._has_shapes = bool(self._wanted)  # quicker to ask for each record
        self.sources = SourcesWithShapes(self.known_sources, options, self._wanted)

    @cached_property
    def shapes(self) -> Shapes:
        options = self.options
        names, order = self._keypoints() if options.keypoints else ((), None)
        return Shapes(options.masks, options.mask_stride, options.oriented, names, order)

    @property
    def facts(self) -> Mapping[str, Any]:
        return {**super().facts, "keypoint_names": self.shapes.keypoint_names, "flip_order": self.shapes.flip_order}

    @cached_property
    def label_names(self) -> list[str]:
        return ["background", *self.classes]

    @property
    def class_map(self) -> Mapping[str, str | None]:
        """The background has no boxes, so a class that becomes background is dropped."""
        return {old: None if new and fold(new) == "background" else new for old, new in super().class_map.items()}

    def unlabelled(self, record: DetectionRecord) -> Problem:
        remedy = "If it shows no object, give it an annotation without any"
        return DatasetWarning(record.image, "has no annotation file and is left out", remedy, "missing partner")

    def earlier_hold_out(self, records: Sequence[DetectionRecord]) -> set[int]:
        # Ties between classes go by their numbers in the dataset, whichever of them are kept.
        numbers = ClassNumbers(self.classes_before_keeping)
        classes = [{numbers.of(name, "hold-out") for name in names} for names in self.classes_in(records)]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def classes_in(self, records: Sequence[DetectionRecord]) -> list[frozenset[str]]:
        return list(interned(frozenset(_without_difficult(record).labels or ()) for record in records))

    def bare_images(self, path: Path) -> Iterable[DetectionRecord]:
        return (DetectionRecord(name, image) for image, name in images_under(self.sources.files(path)))

    def without_labels(self, record: DetectionRecord) -> DetectionRecord:
        return DetectionRecord(record.id, record.image, size=record.size, extra=record.extra)

    def survey(self, source: Source[DetectionRecord], split: str, labels: bool = True) -> Survey[DetectionRecord]:
        _ = self.shapes  # whose errors are not those of one record
        found = super().survey(source, split, labels)
        if self._has_shapes:
            found.problems.extend(list(missing_shapes(found, self._wanted)))
        return found

    def vet(self, record: DetectionRecord, source: Source[DetectionRecord]) -> Iterable[DetectionRecord | Problem]:
        record = _with_lists(record)
        labels = record.labels or ()
        if len(labels) != len(record.boxes) or len(record.difficult) not in (0, len(labels)):
            raise DatasetError(record.image, "has unequally many boxes, labels and flags", "Correct its source")
        if self._has_shapes and record.labelled:
            record = with_vetted_shapes(record, self._wanted, self._point_names(source), self.shapes.keypoint_names)
        if not self._unchanged_names.issuperset(labels):
            record = self._renamed(record)
        if has_plain_boxes(record):
            return (record,)
        *problems, vetted = vet_boxes(record)
        if problems and len(record.areas) and isinstance(vetted, DetectionRecord):
            self._unrepaired[_key(vetted)] = record
        return *problems, vetted

    def unrepaired(self, records: Sequence[DetectionRecord]) -> dict[int, DetectionRecord]:
        """By their positions: the records of a COCO file from which impossible boxes were dropped, with those boxes."""
        keys = enumerate(map(_key, records)) if self._unrepaired else ()
        return {position: self._unrepaired[key] for position, key in keys if key in self._unrepaired}

    def for_training(self, records: list[DetectionRecord]) -> list[DetectionRecord]:
        return [record for record in map(_without_difficult, records) if record.labels or self.options.keep_empty]

    def _keypoints(self) -> tuple[tuple[str, ...], tuple[int, ...] | None]:
        """The names of all training sources' points, and their order in a mirror."""
        sources = self.training_sources()
        if isinstance(stored := sources[0], CheckpointClasses):
            require(bool(stored.facts.get("keypoint_names")), "keypoints", True, "left out, as it was in training")
            return stored.facts["keypoint_names"], stored.facts["flip_order"]
        for source in sources:
            if not self._point_names(source):
                listed = (item for split in source.splits("train") for item in source.records(split))
                errors = (item for item in listed if isinstance(item, DatasetError))  # which may be the reason
                raise next(errors, lacking(source, "keypoints", "no keypoints"))
        names = tuple(dict.fromkeys(name for source in sources for name in self._point_names(source)))
        if (given := self.options.flip_pairs) is not None:
            order = flip_order(names, given)
            require(order is not None, "flip_pairs", given, f"pairs of {examples(names)}, with none in two")
            return names, order
        of_each = [self._flip_pairs(source) for source in sources]
        is_known = None not in of_each
        return names, flip_order(names, [pair for pairs in of_each for pair in pairs or ()]) if is_known else None

    def _flip_pairs(self, source: Source[DetectionRecord]) -> Pairs | None:
        own = source.flip_pairs() if isinstance(source, DetectionSource) else None
        return pairs_by_name(self._point_names(source)) if own is None else own

    def _point_names(self, source: Source[DetectionRecord]) -> tuple[str, ...]:
        return tuple(source.keypoint_names()) if self.options.keypoints and isinstance(source, DetectionSource) else ()

    def _renamed(self, record: DetectionRecord) -> DetectionRecord:
        labels = record.labels or ()
        names = [self.new_name(name, record.image) for name in labels]
        self._unchanged_names.update(old for old, new in zip(labels, names, strict=True) if old == new)
        kept = subset(record, [name is not None for name in names])
        return kept._replace(labels=[name for name in names if name is not None])

    @cached_property
    def _unchanged_names(self) -> set[str]:
        return set()

    @cached_property
    def _unrepaired(self) -> dict[object, DetectionRecord]:
        return {}


def _key(record: DetectionRecord) -> object:
    return record.id, record.image, tuple(map(tuple, record.boxes))


def _with_lists(record: DetectionRecord) -> DetectionRecord:
    """A user's source may give arrays."""
    objects = record.boxes, record.labels, record.difficult
    if not record.labelled or {list, tuple}.issuperset(map(type, objects)):
        return record
    boxes, labels, difficult = (np.asarray(values).tolist() for values in objects)
    return record._replace(boxes=boxes, labels=labels, difficult=difficult)


def _without_difficult(record: DetectionRecord) -> DetectionRecord:
    return subset(record, [not flag for flag in record.difficult]) if any(record.difficult) else record
