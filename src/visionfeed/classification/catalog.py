"""Which classification records are trained on, held out and predicted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.classification.sources import SOURCES
from visionfeed.core.listing.class_catalog import ClassCatalog, interned
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.cutting import Item
from visionfeed.core.listing.splits.earlier import stratified
from visionfeed.errors import DatasetError, Problem, examples, require
from visionfeed.formats.files.pictures import images_under

_NEGATIVES = frozenset(["(no class)"])


class ClassificationCatalog(ClassCatalog[ClassificationRecord]):
    known_sources = SOURCES
    source_type = ClassificationSource

    @cached_property
    def multi_label(self) -> bool:
        return any(cast(ClassificationSource, source).multi_label for source in self.training_sources())

    @cached_property
    def images_have_one_class(self) -> bool:
        """Otherwise a record's label is a tuple. A table of extra columns may have no classes at all."""
        return not self.multi_label and bool(self.classes or not self.extra_columns)

    @cached_property
    def partly_labelled(self) -> bool:
        """An image that has one class has none of the others, whichever dataset they are from."""
        return self.multi_label and super().partly_labelled

    @property
    def facts(self) -> Mapping[str, Any]:
        return {**super().facts, "multi_label": self.multi_label}

    def unlabelled(self, record: ClassificationRecord) -> Problem:
        remedy = "Give it one, or move the image out of the dataset"
        if not self.multi_label:
            remedy += ". If a table's images may have no class, name its label columns with columns={'labels': ...}"
        return DatasetError(record.image, "has no class", remedy, "missing partner")

    def earlier_hold_out(self, records: Sequence[ClassificationRecord]) -> set[int]:
        classes = [[self.label_of(name, record.image) for name in record.names] for record in records]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[ClassificationRecord]:
        return (ClassificationRecord(name, image) for image, name in images_under(self.sources.files(path)))

    def without_labels(self, record: ClassificationRecord) -> ClassificationRecord:
        return record._replace(label=None, labelled_classes=b"")

    def vet(self, record: ClassificationRecord, source: Source[ClassificationRecord]) -> Iterator[ClassificationRecord]:
        """An image of a dropped class is left out, unless images may have no class."""
        if record.label is None:
            yield record
        elif not self.images_have_one_class:
            renamed = (self.new_name(name, record.image) for name in record.names)
            yield record._replace(label=tuple(dict.fromkeys(filter(None, renamed))))
        elif not (names := record.names):
            yield record._replace(label=None)
        elif len(names) > 1:
            cause = f"has several classes, and the training images have one each: {examples(names)}"
            remedy = "Give it one class, or make the training data multi-label, as columns={'labels': ...} does"
            raise DatasetError(record.image, cause, remedy)
        elif label := self.new_name(names[0], record.image):
            yield record if label == record.label else record._replace(label=label)

    def classes_in(self, records: Sequence[ClassificationRecord]) -> list[frozenset[str]]:
        return list(interned(frozenset(record.names) for record in records))

    def part_to_train_on(self, records: list[ClassificationRecord]) -> list[ClassificationRecord]:
        for name in () if self.classes else ("shots", "balanced"):
            value = getattr(self.options, name)
            require(not value, name, value, "left out, since the data has no classes")
        return super().part_to_train_on(records)

    def items(self, records: Sequence[ClassificationRecord]) -> list[Item]:
        """A subset needs its negatives too."""
        items = super().items(records)
        for item in items:
            item.classes = item.classes or _NEGATIVES
        return items
