"""The stereo DataModule, and how it chooses records."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from visionfeed.core.catalog import Catalog, Named
from visionfeed.core.datamodule import DataModule
from visionfeed.core.holdout import whole_groups
from visionfeed.errors import DatasetWarning, Problem, warn
from visionfeed.formats.folders import images_under
from visionfeed.stereo.dataset import StereoSet
from visionfeed.stereo.drawing import draw
from visionfeed.stereo.monodepth import Monodepth
from visionfeed.stereo.recipe import StereoRecipe
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources import SOURCES
from visionfeed.stereo.truth import Truth

Datasets = StereoSource | list[StereoSource | str] | str | Path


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
        if not any(source.fit(path) for source in SOURCES):
            return (StereoRecord(name, image) for image, name in images_under(path))
        source = self.sources(path)[0]
        splits = [split for stage in ("train", "val", "test") for split in source.splits(stage)]
        return (record for split in splits for record in self.survey(source, split, labels=False)[0])

    def without_labels(self, record: StereoRecord) -> StereoRecord:
        return record._replace(truth=None)

    def for_training(self, records: list[StereoRecord]) -> list[StereoRecord]:
        return [self.without_labels(record) for record in records]


@dataclass(eq=False, repr=False)
class StereoDataModule(DataModule[StereoSet]):
    """Rectified pairs with their camera and, in evaluation, true depth or disparity. Batches default to 8.

    Args:
        recipe: Monodepth (the default), or your own.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: StereoRecipe | Monodepth | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None

    _catalog_type = StereoCatalog
    _set_type = StereoSet
    _draw = draw
    _recipe_types = StereoRecipe, Monodepth
    _default_batch_sizes = 8, 8
    _has_float_labels = True

    def _new_set(self, named: Named[StereoRecord], training: bool = False, cached: bool = True) -> StereoSet:
        return super()._new_set((*named[:2], _with_equal_keys(named[2])), training, cached)


def _with_equal_keys(records: list[StereoRecord]) -> list[StereoRecord]:
    """All samples of a set must give the same keys."""
    if not all(record.right for record in records):
        records = [record._replace(right=None) for record in records]
    if any(record.camera for record in records) and not all(record.camera for record in records):
        cause, remedy = "has no calibration, so no batch of its set has a camera", "Add the calibration files"
        warn(DatasetWarning(record.left, cause, remedy, "no calibration") for record in records if not record.camera)
        records = [record._replace(camera=None) for record in records]
    if kind := next((record.truth.kind for record in records if record.truth), None):
        records = [record._replace(truth=record.truth or Truth(kind, None)) for record in records]
        cause, remedy = f"has no true {kind}, so it is all 0", "Metrics pass over such frames"
        warn(DatasetWarning(it.left, cause, remedy, "no truth") for it in records if it.truth and not it.truth.path)
    return records
