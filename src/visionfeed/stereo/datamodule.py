"""The stereo DataModule."""

from dataclasses import KW_ONLY
from pathlib import Path

from visionfeed.core.lightning.arguments import with_arguments
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.catalog import Named
from visionfeed.errors import DatasetWarning, warn
from visionfeed.stereo.catalog import StereoCatalog
from visionfeed.stereo.dataset import StereoSet
from visionfeed.stereo.drawing import draw
from visionfeed.stereo.monodepth import Monodepth
from visionfeed.stereo.recipe import StereoRecipe
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.truth import Truth

Datasets = StereoSource | list[StereoSource | str] | str | Path


@with_arguments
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
        name, source, records = named
        return super()._new_set((name, source, _with_equal_keys(records)), training, cached)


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
