"""Where one set's predictions go. Their task says in which formats."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Predictions
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.task import Row
from visionfeed.errors import printable
from visionfeed.formats.writing import numbered, save_jpeg
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.bands import for_the_eye
from visionfeed.tasks import task_of

_RESULTS = ".csv", ".json", ".categories.json", ".drawn"  # what a set has beside its folder


class SetOutput:
    """One set's files. Each rank writes its own images at once; the rows of a table wait for the other ranks."""

    def __init__(self, folder: Path, dataset: AnySet, draw: bool, min_score: float) -> None:
        self.dataset = dataset
        self.folder = folder
        self.picture_folder = folder.with_suffix(".drawn") if draw else None
        self.rows: dict[int, list[Row]] = {}
        self._task = task_of(dataset)
        self._ids = _distinct_ids(dataset)
        self._names = _file_names(self._ids)
        self._min_score = min_score

    def add(self, predictions: Predictions, batch: Batch) -> None:
        dataset = self.dataset
        predictions = self._task.checked(predictions, batch, len(dataset.classes))
        for index, prediction in zip(batch[INDEX].tolist(), predictions, strict=True):
            tensors = {key: value for key, value in prediction.items() if isinstance(value, Tensor)}
            arrays = {key: _as_array(value) for key, value in tensors.items()}
            image_id, name = self._ids[index], self._names[index]
            self.rows[index] = self._task.save_prediction(dataset, image_id, arrays, self.folder, name)
            if self.picture_folder:
                self._draw(index, arrays, self.picture_folder)

    def finish(self, rows: list[Row]) -> Path:
        """Write the table, if the task has one, and say where the predictions are."""
        path = self._task.save_table(self.dataset, rows, self.folder)
        self.release()
        return path

    def release(self) -> None:
        """Remove the reserved folder, unless it has files."""
        with suppress(OSError):
            self.folder.rmdir()

    def _draw(self, index: int, prediction: Mapping[str, Array], folder: Path) -> None:
        original = self.dataset._original(self.dataset.records[index])
        image = for_the_eye(self.dataset._fields.first_image(original).transpose(1, 2, 0))
        picture = self._task.draw_prediction(image, prediction, self.dataset.classes, self._min_score)
        save_jpeg((folder / self._names[index]).with_suffix(".jpg"), picture)


def reserve(wanted: Path) -> Path:
    """A new folder, whose name no earlier results have. Making it also keeps a job that runs beside us away."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    candidates = numbered(wanted)
    while True:
        folder = next(candidates)
        with suppress(FileExistsError):
            folder.mkdir()
            if not any(folder.with_suffix(suffix).exists() for suffix in _RESULTS):
                return folder
            folder.rmdir()


def _as_array(tensor: Tensor) -> Array:
    return (tensor if tensor.dtype == torch.bool else tensor.float()).cpu().numpy()


def _distinct_ids(dataset: AnySet) -> list[int | str]:
    """Files that share an id, as `1.jpg` and `1.png` do, get their suffixes added, or else go by their paths."""
    ids = [dataset.id(index) for index in range(len(dataset))]
    indices_by_id = defaultdict(list)
    for index, image_id in enumerate(ids):
        indices_by_id[image_id].append(index)
    for image_id, indices in indices_by_id.items():
        files = {dataset.path(index) for index in indices}
        if len(files) > 1:
            suffixes_differ = len({file.suffix for file in files}) == len(files)
            for index in indices:
                file = dataset.path(index)
                ids[index] = f"{image_id}{file.suffix}" if suffixes_differ else file.as_posix()
    return ids


def _file_names(ids: list[int | str]) -> list[str]:
    """A PNG for each id. Slashes make folders, nothing leads outside, and ids that would share a file get numbers."""
    parts = [[re.sub(r"[\\:]|^\.*$", "_", printable(part)) for part in str(it).split("/")] for it in ids]
    names = ["/".join(name) for name in parts]
    counts = Counter(map(_on_any_disk, names))
    return [f"{name}~{n}.png" if counts[_on_any_disk(name)] > 1 else f"{name}.png" for n, name in enumerate(names)]


def _on_any_disk(name: str) -> str:
    """macOS tells neither cases nor the two forms of an accent apart."""
    return unicodedata.normalize("NFC", name).casefold()
