"""The description of stereo."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.listing.source import Source
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.fields import Sample
from visionfeed.core.task import FileReader, Row, Task
from visionfeed.formats.writing import save_pfm, save_png
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.decode import read_values
from visionfeed.stereo import drawing, overlay
from visionfeed.stereo.catalog import StereoCatalog
from visionfeed.stereo.dataset import StereoSet
from visionfeed.stereo.metric import StereoErrors
from visionfeed.stereo.predictions import checked, to_original
from visionfeed.stereo.recipes.base import StereoRecipe
from visionfeed.stereo.recipes.monodepth import Monodepth
from visionfeed.stereo.recipes.monodepth2 import Monodepth2
from visionfeed.stereo.recipes.plain import Plain
from visionfeed.stereo.recipes.raft_stereo import RAFTStereo
from visionfeed.stereo.record import StereoRecord
from visionfeed.stereo.sources import KITTIRaw
from visionfeed.stereo.truth import read_scan

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Stereo(Task[StereoRecord, StereoSet]):
    name = "stereo"
    catalog_type = StereoCatalog
    record_type = StereoRecord
    views = "left", "right"
    set_type = StereoSet
    recipe_type = StereoRecipe
    default_recipe = Monodepth
    recipes = Monodepth, Monodepth2, RAFTStereo, Plain
    batch_size = 8
    eval_batch_size = 8
    normalization_caveat = "Not for Monodepth's loss, which takes 0..1."

    def draw(self, samples: list[Sample], classes: Sequence[str], recipe: StereoRecipe) -> "Figure":
        return drawing.draw(samples, classes, recipe)

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return to_original(predictions, batch)

    def checked(self, predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
        return checked(predictions, batch)

    def metric(self, dataset: StereoSet, **options: Any) -> Metric:
        return StereoErrors(dataset, **options)

    def draw_prediction(
        self, image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float
    ) -> Array:
        return overlay.draw(image, prediction)

    def save_prediction(
        self, dataset: StereoSet, image_id: int | str, prediction: Mapping[str, Array], folder: Path, name: str
    ) -> list[Row]:
        for kind in prediction.keys() & {"disparity", "depth"}:
            path = folder / kind / name
            steps = np.rint(256 * prediction[kind].astype(np.float64))
            if steps.min() >= 0 and steps.max() < 2**16:  # false for NaN too
                save_png(path, steps.clip(min=1).astype(np.uint16))  # as in KITTI, where 0 means unknown
            else:
                save_pfm(path.with_suffix(".pfm"), prediction[kind])
        return []

    def file_readers(self, record: StereoRecord) -> list[FileReader]:
        readers = super().file_readers(record)
        truth = record.truth
        if truth and truth.path and truth.lidar:
            readers.append((read_scan, truth.path))
        elif truth and truth.path and truth.path.endswith(".png"):
            readers.append((read_values, truth.path))
        return readers

    def identity(self, source: Source[StereoRecord], record: StereoRecord) -> Hashable | None:
        """One KITTI frame may be on disk twice, as PNG and as JPEG."""
        return record.id if isinstance(source, KITTIRaw) else None
