"""The stereo DataModule."""

from dataclasses import KW_ONLY
from pathlib import Path

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.listing.indexable import InMemory
from visionfeed.stereo.dataset import StereoSet
from visionfeed.stereo.recipes.base import StereoRecipe
from visionfeed.stereo.recipes.monodepth import Monodepth
from visionfeed.stereo.record import StereoSource
from visionfeed.stereo.task import Stereo

Datasets = StereoSource | list[StereoSource | str] | str | Path | InMemory


@with_arguments
class StereoDataModule(DataModule[StereoSet]):
    """Rectified pairs with their camera and, in evaluation, true depth or disparity. Batches default to 8.

    Args:
        recipe: Monodepth (the default), Monodepth2, RAFTStereo, or your own.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: StereoRecipe | Monodepth | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None

    task_description = Stereo()
