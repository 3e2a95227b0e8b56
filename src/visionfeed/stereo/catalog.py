"""Which stereo records are trained on, held out and predicted."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.listing.holdout import whole_groups
from visionfeed.errors import DatasetWarning, Problem
from visionfeed.formats.folders import images_under
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources import SOURCES


class StereoCatalog(Catalog[StereoRecord]):
    known_sources = SOURCES
    source_type = StereoSource

    def unlabelled(self, record: StereoRecord) -> Problem:
        return DatasetWarning(
            record.left, "has no right view and is left out", "Add it to use the pair", "missing partner"
        )

    def hold_out(self, records: Sequence[StereoRecord]) -> set[int]:
        groups = [record.sequence or str(record.id) for record in records]
        return whole_groups(groups, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[StereoRecord]:
        """Only the left views, where the folder tells them from the right ones."""
        if not any(source._match(path) for source in SOURCES):
            return (StereoRecord(name, image) for image, name in images_under(path))
        source = self.sources(path)[0]
        splits = [split for stage in ("train", "val", "test") for split in source.splits(stage)]
        return (record for split in splits for record in self.survey(source, split, labels=False)[0])

    def without_labels(self, record: StereoRecord) -> StereoRecord:
        return record._replace(truth=None)

    def for_training(self, records: list[StereoRecord]) -> list[StereoRecord]:
        return [self.without_labels(record) for record in records]
