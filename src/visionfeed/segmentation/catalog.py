"""Which segmentation records are trained on, held out and predicted."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from visionfeed import storage
from visionfeed.core.cores import worker_count
from visionfeed.core.listing.class_catalog import ClassCatalog
from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.earlier import stratified
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.annotated import is_background
from visionfeed.formats.files.pictures import images_under
from visionfeed.imaging.arrays import IGNORE
from visionfeed.segmentation.masks import MAX_CLASSES
from visionfeed.segmentation.record import SegmentationRecord, SegmentationSource
from visionfeed.segmentation.relabelling import labels_in
from visionfeed.segmentation.sources import SOURCES

_MOST_MASKS_READ = 2000  # for a hold-out. Of more images, chance alone gives each class about its share.


class SegmentationCatalog(ClassCatalog[SegmentationRecord]):
    known_sources = SOURCES
    source_type = SegmentationSource
    labels_are_names = False

    def unlabelled(self, record: SegmentationRecord) -> Problem:
        remedy = (
            "Add one of the same name. "
            "If it is no photo, say which files are meant with MaskFolders' images=... and masks=..."
        )
        return DatasetError(record.image, "has no mask", remedy, "missing partner")

    def earlier_hold_out(self, records: Sequence[SegmentationRecord]) -> set[int]:
        return stratified([()] * len(records), self.options.val_fraction, self.options.split_seed)

    @property
    def background(self) -> int | None:
        """The label that a dataset gives to what it does not label: the class of that name, or a 0 that all have."""
        if not self.partly_labelled:
            return None
        named = [label for label, name in enumerate(self.classes) if is_background(name)]
        have_zero = all(self.labelled_by(source)[0] for source in self.training_sources())
        return named[0] if named else 0 if have_zero else None

    def bare_images(self, path: Path) -> Iterable[SegmentationRecord]:
        return (SegmentationRecord(name, image) for image, name in images_under(self.sources.files(path)))

    def without_labels(self, record: SegmentationRecord) -> SegmentationRecord:
        return SegmentationRecord(record.id, record.image, extra=record.extra)

    def vet(self, record: SegmentationRecord, source: Source[SegmentationRecord]) -> Iterator[SegmentationRecord]:
        if self.changes_classes and record.labelled:
            record = record._replace(new_labels=self._new_labels(source))
        yield record

    def classes_in(self, records: Sequence[SegmentationRecord]) -> list[frozenset[str]]:
        """This has to read the masks, each of them once. Loading reports one that cannot be read."""
        unread = [record for record in records if _key(record) not in self._classes_by_record]
        storage.gather(path for record in unread for path in record.files[1:])
        job = partial(_labels_at, Index(unread), len(self.classes))
        results = parallel_map(job, len(unread), worker_count(self.options.num_workers), "Reading the masks' classes")
        for record, labels in zip(unread, results, strict=True):
            names = [] if isinstance(labels, DatasetError) else [self.classes[label] for label in labels]
            self._classes_by_record[_key(record)] = frozenset(names)
        return [self._classes_by_record[_key(record)] for record in records]

    def classes_for_dividing(self, records: Sequence[SegmentationRecord]) -> list[frozenset[str]]:
        if self.options.folds or len(records) <= _MOST_MASKS_READ:
            return self.classes_in(records)
        return [frozenset()] * len(records)

    def _new_labels(self, source: Source[SegmentationRecord]) -> bytes:
        if id(source) not in self._labels_by_source:
            listed = source.class_names()
            if max(len(listed), len(self.classes)) > MAX_CLASSES:
                cause = f"has {max(len(listed), len(self.classes))} classes, and masks hold {MAX_CLASSES}"
                raise DatasetError(source.folder, cause, "Export it with fewer classes", "over a limit")
            names = [self.new_name(name, source.folder) for name in listed]
            labels = [IGNORE if name is None else self.label_of(name, source.folder) for name in names]
            self._labels_by_source[id(source)] = bytes(labels)
        return self._labels_by_source[id(source)]

    @cached_property
    def _labels_by_source(self) -> dict[int, bytes]:
        return {}

    @cached_property
    def _classes_by_record(self) -> dict[tuple[object, ...], frozenset[str]]:
        return {}


def _key(record: SegmentationRecord) -> tuple[object, ...]:
    return record.id, record.files, record.new_labels


def _labels_at(records: Index[SegmentationRecord], num_classes: int, index: int) -> list[int]:
    return labels_in(records[index], num_classes)
