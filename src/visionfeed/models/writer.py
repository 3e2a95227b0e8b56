"""A callback that writes the predictions of all ranks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.datasets import roots_of
from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.loader import Loader
from visionfeed.core.metrics import of_each_rank
from visionfeed.core.samples.cache.lookup import CacheTrouble
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.errors import BadArgument, DatasetError, printable, require_probability, summarize
from visionfeed.formats.writing import is_inside
from visionfeed.models.outputs import SetOutput, reserve
from visionfeed.storage import absolute

T = TypeVar("T")

_OTHER_FOLDER = "Choose another folder for the predictions; on the command line, with --predictions.folder"
_WITHOUT_WRITING = "To write nothing, leave out PredictionWriter; on the command line, give --predictions.folder null"


class PredictionWriter(Callback):
    """Writes each set's masks and disparities as images, its objects as COCO JSON and its classes as CSV.

    Earlier results stay: if a set's name is taken, it gets a number. An image that cannot be read raises DatasetError
    only at the end, when the results of the others are written.

    Args:
        folder: Where to write; never inside a dataset. With null, nothing is written.
        draw: Also draw each prediction on its image, and save that as a JPEG.
        min_score: The score from which a box is drawn. The JSON has all boxes.
    """

    def __init__(
        self, folder: str | Path | None = "predictions", *, draw: bool = False, min_score: float = 0.3
    ) -> None:
        require_probability("min_score", min_score)
        self.folder = folder
        self.draw = draw
        self.min_score = min_score
        self._outputs: list[SetOutput] = []
        self._lenient_loaders: list[Loader] = []

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.folder is None:
            return
        folder = absolute(self.folder)
        data = trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, DataModule) and is_inside(folder, roots_of(data)):
            raise DatasetError(folder, "is inside a dataset, which is never written to", _OTHER_FOLDER, "output")
        loaders: Any = trainer.predict_dataloaders
        for loader in loaders if isinstance(loaders, list | tuple) else [loaders]:
            dataset = getattr(loader, "dataset", loader)
            if not isinstance(dataset, ImageSet):
                given = type(dataset).__name__
                raise BadArgument(f"predictions are written for a DataModule's sets, not a {given}. {_WITHOUT_WRITING}")
            reserved = _reserve_for_all_ranks(trainer, folder / dataset.name)
            self._outputs.append(SetOutput(reserved, dataset, self.draw, self.min_score))
            if isinstance(loader, Loader) and not dataset.skip_errors:
                dataset.skip_errors = True  # another image takes a bad one's place, so the ranks stay in step
                self._lenient_loaders.append(loader)

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not self._outputs:
            return
        if not (isinstance(outputs, list) and all(isinstance(output, Mapping) for output in outputs)):
            raise BadArgument(f"predict_step must return a list with a dict for each image. {_WITHOUT_WRITING}")
        self._outputs[dataloader_idx].add(outputs, batch)

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._outputs:
            return
        for output in self._outputs:
            rows = _of_all_ranks(trainer, output.rows)
            if trainer.is_global_zero:
                path = output.finish([row for index in sorted(rows) for row in rows[index]])
                rank_zero_info(f"Wrote the predictions for {output.dataset.name} to {printable(path)}")
                if output.picture_folder:
                    rank_zero_info(f"Drew them on their images in {printable(output.picture_folder)}")
        skipped = {path: error for loader in self._lenient_loaders for path, error in loader.skipped.items()}
        self._reset()
        errors = [error for error in _of_all_ranks(trainer, skipped).values() if not isinstance(error, CacheTrouble)]
        if errors:
            first = summarize(errors)
            cause = f"{first.cause}. All other predictions are written"
            raise DatasetError(first.path, cause, first.remedy, first.kind)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        for output in self._outputs:
            output.release()
        self._reset()

    def _reset(self) -> None:
        for loader in self._lenient_loaders:
            loader.dataset.skip_errors = False
            loader.skipped.clear()
        self._outputs, self._lenient_loaders = [], []


def _of_all_ranks(trainer: Trainer, own: dict[T, Any]) -> dict[T, Any]:
    parts = of_each_rank(own) if trainer.world_size > 1 else [own]  # one rank of a job may predict alone
    return {key: value for part in parts for key, value in part.items()}


def _reserve_for_all_ranks(trainer: Trainer, wanted: Path) -> Path:
    try:
        reserved = reserve(wanted) if trainer.is_global_zero else wanted
    except OSError as error:
        raise DatasetError(wanted.parent, f"cannot be written ({error.strerror})", _OTHER_FOLDER, "output") from None
    return trainer.strategy.broadcast(reserved)
