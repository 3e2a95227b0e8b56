"""Which stereo records are trained on, held out and predicted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.rules import Options
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.earlier import whole_groups
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.listing.survey import Survey
from visionfeed.errors import DatasetError, DatasetWarning, Problem, warn
from visionfeed.formats.files.pictures import images_under
from visionfeed.formats.views import Truth
from visionfeed.stereo.recipes.base import StereoRecipe
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources import SOURCES
from visionfeed.stereo.sources.one_camera import VideoFinder
from visionfeed.stereo.sources.scenes import REPEATED_SCENES
from visionfeed.stereo.supervision import with_true_disparity
from visionfeed.stereo.video import videos_around, with_all_neighbors, with_neighbor_positions


class StereoCatalog(Catalog[StereoRecord]):
    known_sources = SOURCES
    source_type = StereoSource

    def __init__(self, options: Options, stored: StoredSplit) -> None:
        super().__init__(options, stored)
        self._recipe: StereoRecipe = options.recipe
        self._offsets = self._recipe._neighbor_offsets
        if self._offsets:
            self.sources = VideoFinder(self.source_type, self.known_sources, options)

    def unlabelled(self, record: StereoRecord) -> Problem:
        remedy = "Add it to use the pair"
        if self._offsets:
            remedy += ", or use every left view alone with the recipe's stereo=False"
        return DatasetWarning(record.left, "has no right view and is left out", remedy, "missing partner")

    def survey(self, source: Source[StereoRecord], split: str, labels: bool = True) -> Survey[StereoRecord]:
        """To a recipe with neighbours, a split without any right view is one camera's video."""
        found = super().survey(source, split, labels)
        if self._offsets and (found.has_only_bare_images or not self._recipe._uses_right_views):
            return replace(found, records=[record._replace(right=None, one_camera=True) for record in found.records])
        return found

    def val(self) -> list[Listing[StereoRecord]]:
        return [self._with_any_neighbors(listing) for listing in super().val()]

    def test(self) -> list[Listing[StereoRecord]]:
        return [self._with_any_neighbors(listing) for listing in super().test()]

    def earlier_hold_out(self, records: Sequence[StereoRecord]) -> set[int]:
        groups = list(map(_earlier_group, records))
        return whole_groups(groups, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[StereoRecord]:
        """Only the left views, where the folder tells them from the right ones."""
        files = self.sources.files(path)
        if not any(source._match(files.for_trial()) for source in SOURCES):
            return (StereoRecord(name, image) for image, name in images_under(files))
        source = self.sources(path)[0]
        splits = [split for stage in ("train", "val", "test") for split in source.splits(stage)]
        return (record for split in splits for record in self.survey(source, split, labels=False).records)

    def without_labels(self, record: StereoRecord) -> StereoRecord:
        return record._replace(truth=None, neighbors=())

    def for_training(self, records: list[StereoRecord]) -> list[StereoRecord]:
        if self._recipe._trains_on_disparity:
            return with_true_disparity(records, of_both_views=self._recipe._needs_right_disparity)
        records = [self.without_labels(record) for record in records]
        if not (records and self._offsets):
            return records
        scored = self.scored_images()
        return with_all_neighbors(records, videos_around(records, self.training_sources()), self._offsets, scored)

    def as_one_set(self, records: list[StereoRecord]) -> list[StereoRecord]:
        records = _all_with_right_views_or_none(records)
        records = _all_with_cameras_or_none(records)
        records = _all_with_offsets_or_none(records)
        records = _all_with_truth_or_none(records)
        return with_neighbor_positions(records)

    def _with_any_neighbors(self, listing: Listing[StereoRecord]) -> Listing[StereoRecord]:
        """Evaluation keeps every frame, also one that lacks a neighbour."""
        if not self._offsets:
            return listing
        videos = videos_around(listing.records, [listing.source] if listing.source else [])
        records = [record._replace(neighbors=videos.neighbors(record, self._offsets)) for record in listing.records]
        return listing._replace(records=records)


def _earlier_group(record: StereoRecord) -> str:
    """Up to 0.2.0, a repeated scene of Middlebury's was a group of its own."""
    name = str(record.id).rpartition("/")[2]
    if record.group and record.group == REPEATED_SCENES.get(name):
        return name
    return record.group or record.sequence or str(record.id)


def _all_with_right_views_or_none(records: list[StereoRecord]) -> list[StereoRecord]:
    single = [record for record in records if not record.right]
    if len(single) in (0, len(records)):
        return records
    if video := next((record for record in single if record.one_camera), None):
        cause = "is from one camera's video, and other frames of its set have a right view"
        remedy = "Add the right views, or do without any with the recipe's stereo=False"
        raise DatasetError(video.left, cause, remedy, "missing partner")
    return [record._replace(right=None) for record in records]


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
