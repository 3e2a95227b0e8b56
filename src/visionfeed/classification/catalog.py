"""Which classification records are trained on, held out and predicted."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.classification.sources import SOURCES
from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.listing.classes import ClassNumbers
from visionfeed.core.listing.holdout import stratified
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.folders import images_under


class ClassificationCatalog(Catalog[ClassificationRecord]):
    known_sources = SOURCES
    source_type = ClassificationSource

    def unlabelled(self, record: ClassificationRecord) -> Problem:
        return DatasetError(record.image, "has no class", "Give it one, or remove it", "missing partner")

    def hold_out(self, records: Sequence[ClassificationRecord]) -> set[int]:
        classes = [(self._numbers.of(record.label or "", record.image),) for record in records]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[ClassificationRecord]:
        return (ClassificationRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: ClassificationRecord) -> ClassificationRecord:
        return record._replace(label=None)

    def vet(self, record: ClassificationRecord) -> Iterator[ClassificationRecord | Problem]:
        if record.label is not None:
            self._numbers.of(record.label, record.image)
        yield record

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)
