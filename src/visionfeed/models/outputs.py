"""Where one set's predictions go. Their task says in which formats."""

import re
from collections import Counter
from pathlib import Path

from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.task import Row
from visionfeed.errors import DatasetError
from visionfeed.tasks import task_of


class SetOutput:
    """One set's files. Each rank writes its own images at once; the rows of a table wait for the other ranks."""

    def __init__(self, folder: Path, dataset: AnySet, dataset_folders: list[Path]) -> None:
        self.dataset = dataset
        self.folder = folder / dataset.name
        self.rows: dict[int, list[Row]] = {}
        self._task = task_of(dataset)
        self._names = _file_names([dataset.id(index) for index in range(len(dataset))])
        self._require_apart_from(dataset_folders)

    def add(self, predictions: Predictions, batch: Batch) -> None:
        dataset = self.dataset
        predictions = self._task.checked(predictions, batch, len(dataset.classes))
        for index, prediction in zip(batch[INDEX].tolist(), predictions, strict=True):
            tensors = {key: value for key, value in prediction.items() if isinstance(value, Tensor)}
            arrays = {key: value.float().cpu().numpy() for key, value in tensors.items()}
            self.rows[index] = self._task.save_prediction(dataset, index, arrays, self.folder, self._names[index])

    def finish(self, rows: list[Row]) -> Path:
        """Write the table, if the task has one, and say where the predictions are."""
        return self._task.save_table(self.dataset, rows, self.folder)

    def _require_apart_from(self, dataset_folders: list[Path]) -> None:
        folder = self.folder.resolve()
        image_folders = {self.dataset.path(index).parent for index in range(len(self.dataset))}
        is_inside_data = any(folder.is_relative_to(root.resolve()) for root in dataset_folders)
        holds_data = any(root.resolve().is_relative_to(folder) for root in [*dataset_folders, *image_folders])
        if is_inside_data or holds_data:
            cause = "overlaps a dataset, which is never written to"
            raise DatasetError(self.folder, cause, "Choose another folder for the predictions", "layout")


def _file_names(ids: list[int | str]) -> list[str]:
    """A PNG for each id. Slashes make folders, nothing leads outside, and ids that would share a file get numbers."""
    parts = [[re.sub(r"[\\:\0]|^\.*$", "_", part) for part in str(it).split("/")] for it in ids]
    names = ["/".join(name) for name in parts]
    counts = Counter(name.casefold() for name in names)
    return [f"{name}~{n}.png" if counts[name.casefold()] > 1 else f"{name}.png" for n, name in enumerate(names)]
