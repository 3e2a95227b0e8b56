"""Which detection records are trained on, held out and predicted."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from visionfeed.core.listing.catalog import Catalog, Options
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.listing.holdout import stratified
from visionfeed.detection.boxes import subset, vet_boxes
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources import SOURCES
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats.folders import images_under


class DetectionOptions(Options, Protocol):
    keep_classes: list[str] | None
    keep_empty: bool


class DetectionCatalog(Catalog[DetectionRecord]):
    known_sources = SOURCES
    source_type = DetectionSource
    options: DetectionOptions

    def unlabelled(self, record: DetectionRecord) -> Problem:
        remedy = "If it shows no object, give it an annotation without any"
        return DatasetWarning(record.image, "has no annotation file and is left out", remedy, "missing partner")

    def hold_out(self, records: Sequence[DetectionRecord]) -> set[int]:
        plain = map(_without_difficult, records)
        classes = [{self._numbers.of(name, record.image) for name in record.labels or ()} for record in plain]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[DetectionRecord]:
        return (DetectionRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: DetectionRecord) -> DetectionRecord:
        return DetectionRecord(record.id, record.image, size=record.size)

    def vet(self, record: DetectionRecord) -> Iterator[DetectionRecord | Problem]:
        objects = record.boxes, record.labels, record.difficult
        if record.labelled and not all(isinstance(values, list | tuple) for values in objects):  # a user's arrays
            boxes, labels, difficult = (np.asarray(values).tolist() for values in objects)
            record = record._replace(boxes=boxes, labels=labels, difficult=difficult)
        numbers = [self._numbers.of(name, record.image) for name in record.labels or ()]
        if len(numbers) != len(record.boxes) or len(record.difficult) not in (0, len(numbers)):
            raise DatasetError(record.image, "has unequally many boxes, labels and flags", "Correct its source")
        if numbers and self.options.keep_classes:
            record = subset(record, [number in self._kept for number in numbers])
        return vet_boxes(record)

    def for_training(self, records: list[DetectionRecord]) -> list[DetectionRecord]:
        return [record for record in map(_without_difficult, records) if record.labels or self.options.keep_empty]

    @cached_property
    def label_names(self) -> list[str]:
        kept = [self.classes[number] for number in self._kept]
        return ["background", *(kept or self.classes)]

    @cached_property
    def _kept(self) -> list[int]:
        return list(dict.fromkeys(self._numbers.of(name, "keep_classes") for name in self.options.keep_classes or ()))

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)


def _without_difficult(record: DetectionRecord) -> DetectionRecord:
    return subset(record, [not flag for flag in record.difficult]) if any(record.difficult) else record
