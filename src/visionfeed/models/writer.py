"""A callback that writes predictions in the formats of each task's benchmarks."""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch.distributed as dist
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info, rank_zero_warn
from PIL import Image

from visionfeed.classification.dataset import ClassificationSet
from visionfeed.core.collate import Batch
from visionfeed.core.datamodule import DataModule
from visionfeed.core.dataset import ImageSet
from visionfeed.core.source import absolute
from visionfeed.detection.dataset import DetectionSet
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array
from visionfeed.models.base import Prediction, datasets_of
from visionfeed.segmentation.dataset import SegmentationSet

Row = dict[str, Any]


class PredictionWriter(Callback):
    """Writes each set's masks and disparities as PNG, its boxes as COCO JSON and its classes as CSV.

    Args:
        folder: Where to write; never inside a dataset. With null, nothing is written.
    """

    def __init__(self, folder: str | Path | None = "predictions") -> None:
        self.folder = folder
        self._outputs: list[SetOutput] = []

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        datasets = datasets_of(trainer.predict_dataloaders)
        if self.folder is not None and all(isinstance(dataset, ImageSet) for dataset in datasets):
            roots = list(_dataset_folders(trainer.datamodule))  # type: ignore[attr-defined]
            self._outputs = [SetOutput(absolute(self.folder), dataset, roots) for dataset in datasets]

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
        if not self._outputs:
            return
        for index, prediction in zip(batch["index"].tolist(), outputs, strict=True):
            self._outputs[dataloader_idx].add(index, prediction)

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for output in self._outputs:
            shards: list[Any] = [output.rows] * trainer.world_size
            if trainer.world_size > 1:
                dist.all_gather_object(shards, output.rows)
            if trainer.is_global_zero:
                rows = {index: rows for shard in shards for index, rows in shard.items()}
                path = output.finish([row for index in sorted(rows) for row in rows[index]])
                rank_zero_info(f"Wrote the predictions for {output.dataset.name} to {path}")
        self._outputs = []
        trainer.strategy.barrier()


class SetOutput:
    """One set's files. Each rank writes its own images at once; the rows of a table wait for the other ranks."""

    def __init__(self, folder: Path, dataset: ImageSet[Any, Any], dataset_folders: list[Path]) -> None:
        self.dataset, self.place = dataset, folder / dataset.name
        self.rows: dict[int, list[Row]] = {}
        self._names = _file_names([dataset.id(index) for index in range(len(dataset))])
        place, images = self.place.resolve(), {dataset.path(index).parent for index in range(len(dataset))}
        if any(place.is_relative_to(root.resolve()) for root in dataset_folders) or any(
            root.resolve().is_relative_to(place) for root in [*dataset_folders, *images]
        ):
            cause = "overlaps a dataset, which is never written to"
            raise DatasetError(self.place, cause, "Choose another folder for the predictions", "layout")

    def add(self, index: int, prediction: Prediction) -> None:
        dataset, arrays = self.dataset, {key: value.float().cpu().numpy() for key, value in prediction.items()}
        if isinstance(dataset, DetectionSet):
            self.rows[index] = _coco_results(dataset.id(index), arrays, dataset.category_ids)
        elif isinstance(dataset, ClassificationSet):
            label = int(arrays["probabilities"].argmax())
            names = {"id": _as_text(dataset.id(index)), "class": _as_text(dataset.classes[label])}
            self.rows[index] = [names | {"label": label, "probability": f"{arrays['probabilities'][label]:.4f}"}]
        elif isinstance(dataset, SegmentationSet):
            values = np.array(dataset.submission_values or range(len(dataset.classes)), np.uint8)
            _save_png(self.place / self._names[index], values[arrays["mask"].astype(np.uint8)])
        else:
            for kind in arrays.keys() & {"disparity", "depth"}:  # in 256ths as in KITTI, where 0 means unknown
                _save_png(
                    self.place / kind / self._names[index], np.rint(256 * arrays[kind]).clip(1, 65535).astype(np.uint16)
                )

    def finish(self, rows: list[Row]) -> Path:
        """Write the table, if the task has one, and say where the predictions are."""
        path = self.place
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(self.dataset, DetectionSet):
            (path := path.with_suffix(".json")).write_text(json.dumps(rows))
        elif isinstance(self.dataset, ClassificationSet):
            with (path := path.with_suffix(".csv")).open(
                "w", encoding="utf-8", errors="backslashreplace", newline=""
            ) as file:
                table = csv.DictWriter(file, ["id", "class", "label", "probability"])
                table.writeheader()
                table.writerows(rows)
        return path


def _dataset_folders(data: object) -> Iterator[Path]:
    if isinstance(data, DataModule):
        for given in (data.dataset, data.val_dataset, data.test_dataset, data.predict_dataset):
            for item in given if isinstance(given, list | tuple) else [given] if given else []:
                yield absolute(item if isinstance(item, str | os.PathLike) else item.root)


def _file_names(ids: list[int | str]) -> list[str]:
    """A PNG for each id. Slashes make folders, nothing leads outside, and ids that would share a file get numbers."""
    parts = [[re.sub(r"[\\:\0]|^\.*$", "_", part) for part in str(it).split("/")] for it in ids]
    names = ["/".join(name) for name in parts]
    counts = Counter(name.casefold() for name in names)
    return [f"{name}~{n}.png" if counts[name.casefold()] > 1 else f"{name}.png" for n, name in enumerate(names)]


def _save_png(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def _coco_results(image: int | str, arrays: Mapping[str, Array], categories: Mapping[int, int | str]) -> list[Row]:
    corners = arrays["boxes"].astype(np.float64)
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(2).tolist()
    return [
        {"image_id": image, "category_id": categories[int(label)], "bbox": box, "score": round(float(score), 5)}
        for box, label, score in zip(boxes, arrays["labels"], arrays["scores"], strict=True)
    ]


def _as_text(value: int | str) -> int | str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value
