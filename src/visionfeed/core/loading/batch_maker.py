"""A worker's job: from a batch's indices to its arrays. Files are decoded and recipes run inside this call."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import get_worker_info

from visionfeed.core.loading.collate import Collate
from visionfeed.core.loading.coming import ComingFiles
from visionfeed.core.loading.shared_memory import SharedArray, SharedMemory
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.step import BatchIndices
from visionfeed.errors import DatasetError, DatasetWarning, StorageError
from visionfeed.imaging.arrays import Allocate, Array


class MadeBatch(NamedTuple):
    """What crosses the pipe. An error travels as a value, since a DataLoader would reduce it to text."""

    arrays: dict[str, Array | SharedArray]
    skipped: list[DatasetError]
    error: DatasetError | StorageError | None = None
    warned: Sequence[DatasetWarning] = ()  # in a worker


@dataclass(frozen=True)
class BatchMaker:
    dataset: AnySet
    collate: Collate
    memory: SharedMemory | None

    def __call__(self, indices: BatchIndices) -> MadeBatch:
        with _warnings_of_worker() as warned:
            return self._made(indices)._replace(warned=warned)

    def _made(self, indices: BatchIndices) -> MadeBatch:
        skipped: list[DatasetError] = []
        try:
            with self._coming.reading_ahead(indices):
                return MadeBatch(self._arrays(indices, skipped), skipped)
        except (DatasetError, StorageError) as error:
            return MadeBatch({}, skipped, error)

    @cached_property
    def _coming(self) -> ComingFiles:
        """Made in the worker, since it has threads."""
        return ComingFiles(self.dataset)

    def _arrays(self, indices: BatchIndices, skipped: list[DatasetError]) -> dict[str, Array | SharedArray]:
        worker = get_worker_info()
        if self.memory is None or worker is None:
            return dict(batch_arrays(self.dataset, self.collate, indices, skipped))
        region = self.memory.next_region(worker.id)
        arrays = batch_arrays(self.dataset, self.collate, indices, skipped, region.allocate)
        return {key: region.place_of(array) for key, array in arrays.items()}

    def open(self, batch: MadeBatch) -> dict[str, Array]:
        """In the main process: the batch's arrays, which are valid until the next batch is asked for."""
        return {key: self._view(array) for key, array in batch.arrays.items()}

    def _view(self, array: Array | SharedArray) -> Array:
        if isinstance(array, SharedArray) and self.memory:
            return self.memory.view(array)
        return np.asarray(array)


def batch_arrays(
    dataset: AnySet, collate: Collate, indices: BatchIndices, skipped: list[DatasetError], allocate: Allocate = np.empty
) -> dict[str, Array]:
    """A compact batch."""
    arrays = collate.arrays(dataset._samples(indices, skipped), len(indices), allocate)
    return arrays | dataset._batch_targets(arrays, allocate)


@contextmanager
def _warnings_of_worker() -> Iterator[list[DatasetWarning]]:
    """Those about data go to the loader, or each worker would repeat them."""
    warned: list[DatasetWarning] = []
    usual = warnings.showwarning

    def keep(message: Warning | str, *details: Any) -> None:
        if isinstance(message, DatasetWarning):
            warned.append(message)
        else:
            usual(message, *details)

    if get_worker_info():
        warnings.showwarning = keep  # type: ignore[assignment]
    try:
        yield warned
    finally:
        if get_worker_info():
            warnings.showwarning = usual
