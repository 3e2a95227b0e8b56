"""Where one set's predictions go. Their task says in which formats."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.task import Row
from visionfeed.errors import DatasetError
from visionfeed.formats.writing import save_jpeg
from visionfeed.imaging.arrays import Array
from visionfeed.tasks import task_of


class SetOutput:
    """One set's files. Each rank writes its own images at once; the rows of a table wait for the other ranks."""

    def __init__(
        self, folder: Path, dataset: AnySet, dataset_folders: list[Path], draw: bool, min_score: float
    ) -> None:
        self.dataset = dataset
        self.folder = folder / dataset.name
        self.picture_folder = folder / f"{dataset.name}.drawn" if draw else None
        self.rows: dict[int, list[Row]] = {}
        self._task = task_of(dataset)
        self._names = _file_names([dataset.id(index) for index in range(len(dataset))])
        self._min_score = min_score
        self._require_apart(self.folder, dataset_folders)
        if self.picture_folder:
            self._require_apart(self.picture_folder, dataset_folders)
            if self.picture_folder.exists():
                rank_zero_info(
                    f"{self.picture_folder} is from an earlier run, whose files of the same name are replaced"
                )

    def add(self, predictions: Predictions, batch: Batch) -> None:
        dataset = self.dataset
        predictions = self._task.checked(predictions, batch, len(dataset.classes))
        for index, prediction in zip(batch[INDEX].tolist(), predictions, strict=True):
            tensors = {key: value for key, value in prediction.items() if isinstance(value, Tensor)}
            arrays = {key: value.float().cpu().numpy() for key, value in tensors.items()}
            self.rows[index] = self._task.save_prediction(dataset, index, arrays, self.folder, self._names[index])
            if self.picture_folder:
                self._draw(index, arrays, self.picture_folder)

    def finish(self, rows: list[Row]) -> Path:
        """Write the table, if the task has one, and say where the predictions are."""
        return self._task.save_table(self.dataset, rows, self.folder)

    def _draw(self, index: int, prediction: Mapping[str, Array], folder: Path) -> None:
        original = self.dataset.original(self.dataset.records[index])
        image = np.ascontiguousarray(self.dataset.fields.first_image(original).transpose(1, 2, 0))
        picture = self._task.draw_prediction(image, prediction, self.dataset.classes, self._min_score)
        save_jpeg((folder / self._names[index]).with_suffix(".jpg"), picture)

    def _require_apart(self, output: Path, dataset_folders: list[Path]) -> None:
        folder = output.resolve()
        image_folders = {self.dataset.path(index).parent for index in range(len(self.dataset))}
        is_inside_data = any(folder.is_relative_to(root.resolve()) for root in dataset_folders)
        holds_data = any(root.resolve().is_relative_to(folder) for root in [*dataset_folders, *image_folders])
        if is_inside_data or holds_data:
            cause = "overlaps a dataset, which is never written to"
            remedy = "Choose another folder for the predictions; on the command line, with --predictions.folder"
            raise DatasetError(output, cause, remedy, "layout")


def _file_names(ids: list[int | str]) -> list[str]:
    """A PNG for each id. Slashes make folders, nothing leads outside, and ids that would share a file get numbers."""
    parts = [[re.sub(r"[\\:\0]|^\.*$", "_", part) for part in str(it).split("/")] for it in ids]
    names = ["/".join(name) for name in parts]
    counts = Counter(name.casefold() for name in names)
    return [f"{name}~{n}.png" if counts[name.casefold()] > 1 else f"{name}.png" for n, name in enumerate(names)]
