"""Which stereo records are trained on, held out and predicted."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.listing.holdout import whole_groups
from visionfeed.errors import DatasetWarning, Problem, warn
from visionfeed.formats.folders import images_under
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources import SOURCES
from visionfeed.stereo.truth import Truth


class StereoCatalog(Catalog[StereoRecord]):
    known_sources = SOURCES
    source_type = StereoSource

    def unlabelled(self, record: StereoRecord) -> Problem:
        return DatasetWarning(
            record.left, "has no right view and is left out", "Add it to use the pair", "missing partner"
        )

    def group_of(self, record: StereoRecord) -> str | None:
        return record.group or record.sequence

    def hold_out(self, records: Sequence[StereoRecord]) -> set[int]:
        groups = [self.group_of(record) or str(record.id) for record in records]
        return whole_groups(groups, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[StereoRecord]:
        """Only the left views, where the folder tells them from the right ones."""
        if not any(source._match(path) for source in SOURCES):
            return (StereoRecord(name, image) for image, name in images_under(path))
        source = self.sources(path)[0]
        splits = [split for stage in ("train", "val", "test") for split in source.splits(stage)]
        return (record for split in splits for record in self.survey(source, split, labels=False).records)

    def without_labels(self, record: StereoRecord) -> StereoRecord:
        return record._replace(truth=None)

    def for_training(self, records: list[StereoRecord]) -> list[StereoRecord]:
        return [self.without_labels(record) for record in records]

    def as_one_set(self, records: list[StereoRecord]) -> list[StereoRecord]:
        if not all(record.right for record in records):
            records = [record._replace(right=None) for record in records]
        records = _all_with_cameras_or_none(records)
        records = _all_with_offsets_or_none(records)
        return _all_with_truth_or_none(records)


def _all_with_cameras_or_none(records: list[StereoRecord]) -> list[StereoRecord]:
    uncalibrated = [record for record in records if not record.camera]
    if len(uncalibrated) in (0, len(records)):
        return records
    cause = "has no calibration, so no batch of its set has a camera"
    warn(DatasetWarning(record.left, cause, "Add the calibration files", "no calibration") for record in uncalibrated)
    return [record._replace(camera=None) for record in records]


def _all_with_offsets_or_none(records: list[StereoRecord]) -> list[StereoRecord]:
    if not any(record.camera and record.camera.disparity_offset is not None for record in records):
        return records
    return [_with_offset(record) for record in records]


def _with_offset(record: StereoRecord) -> StereoRecord:
    if record.camera and record.camera.disparity_offset is None:
        return record._replace(camera=record.camera._replace(disparity_offset=0.0))
    return record


def _all_with_truth_or_none(records: list[StereoRecord]) -> list[StereoRecord]:
    kind = next((record.truth.kind for record in records if record.truth), None)
    if kind is None:
        return records
    unknown = [record for record in records if not (record.truth and record.truth.path)]
    cause = f"has no true {kind}, so it is all 0"
    warn(DatasetWarning(record.left, cause, "Metrics pass over such frames", "no truth") for record in unknown)
    return [record._replace(truth=record.truth or Truth(kind, None)) for record in records]
