"""A callback that writes the predictions of all ranks."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch.distributed as dist
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info, rank_zero_warn

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.datasets import each_given
from visionfeed.core.listing.source import absolute
from visionfeed.core.loading.collate import Batch
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.errors import require_probability
from visionfeed.models.base import datasets_of
from visionfeed.models.outputs import SetOutput


class PredictionWriter(Callback):
    """Writes each set's masks and disparities as PNG, its boxes as COCO JSON and its classes as CSV.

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

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        datasets = datasets_of(trainer.predict_dataloaders)
        if self.folder is not None and all(isinstance(dataset, ImageSet) for dataset in datasets):
            roots = list(_dataset_folders(trainer.datamodule))  # type: ignore[attr-defined]
            folder = absolute(self.folder)
            self._outputs = [SetOutput(folder, dataset, roots, self.draw, self.min_score) for dataset in datasets]

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not (isinstance(outputs, list) and all(isinstance(output, Mapping) for output in outputs)):
            if self._outputs:
                rank_zero_warn("No predictions are written: predict_step must return a dict for each image, in a list")
            self._outputs = []
        if self._outputs:
            self._outputs[dataloader_idx].add(outputs, batch)

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for output in self._outputs:
            shards: list[Any] = [output.rows] * trainer.world_size
            if trainer.world_size > 1:
                dist.all_gather_object(shards, output.rows)
            if trainer.is_global_zero:
                rows = {index: rows for shard in shards for index, rows in shard.items()}
                path = output.finish([row for index in sorted(rows) for row in rows[index]])
                rank_zero_info(f"Wrote the predictions for {output.dataset.name} to {path}")
                if output.picture_folder:
                    rank_zero_info(f"Drew them on their images in {output.picture_folder}")
        self._outputs = []
        trainer.strategy.barrier()


def _dataset_folders(data: object) -> Iterator[Path]:
    if isinstance(data, DataModule):
        for item in each_given(data.dataset, data.val_dataset, data.test_dataset, data.predict_dataset):
            yield absolute(item if isinstance(item, str | os.PathLike) else item.root)
