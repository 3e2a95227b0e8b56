"""Which segmentation records are trained on, held out and predicted."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.listing.holdout import stratified
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats.folders import images_under
from visionfeed.segmentation.record import SegmentationRecord, SegmentationSource
from visionfeed.segmentation.sources import SOURCES


class SegmentationCatalog(Catalog[SegmentationRecord]):
    known_sources = SOURCES
    source_type = SegmentationSource
    labels_are_names = False

    def unlabelled(self, record: SegmentationRecord) -> Problem:
        return DatasetError(
            record.image, "has no mask", "Add one of the same name, or remove the image", "missing partner"
        )

    def hold_out(self, records: Sequence[SegmentationRecord]) -> set[int]:
        return stratified([()] * len(records), self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[SegmentationRecord]:
        return (SegmentationRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: SegmentationRecord) -> SegmentationRecord:
        return SegmentationRecord(record.id, record.image)
