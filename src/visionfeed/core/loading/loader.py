"""The DataLoaders. They yield finished batches, with or without a Trainer."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader

from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.delivery import Delivery
from visionfeed.core.loading.samplers import EvalBatches
from visionfeed.core.loading.stream import Stream, check_version
from visionfeed.core.loading.transport import PREFETCH, Transport
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.workers import start_worker
from visionfeed.errors import DatasetError

_EPOCHS_APART = 1 << 20


class Loader(DataLoader[Any]):
    """Lightning rebuilds a loader from its constructor's arguments, so each one is also an attribute."""

    dataset: ImageSet[Any, Any]
    batch_sampler: Any
    collate_fn: Any

    def __init__(self, dataset: ImageSet[Any, Any], compact: bool, target: torch.device, **options: Any) -> None:
        workers = options.get("num_workers", 0)
        self.compact, self.target = compact, target
        self._skipped: set[str] = set()
        options |= {
            "worker_init_fn": start_worker,
            "persistent_workers": workers > 0,
            "prefetch_factor": PREFETCH if workers else None,
        }
        super().__init__(dataset, **options)
        # For prediction, Lightning wraps the batch sampler; the first loader has been checked by then.
        ranks = self.batch_sampler.shard()[1] if isinstance(self.batch_sampler, EvalBatches) else 1
        if len(dataset) < ranks:
            cause = f"has {len(dataset)} samples, fewer than the {ranks} ranks"
            raise DatasetError(dataset.name, cause, "Evaluate it on fewer devices", "layout")
        self._deliver = Delivery(dataset.recipe, compact)

    def __getstate__(self) -> dict[str, Any]:
        """For ranks that are spawned. Each starts workers of its own."""
        return vars(self) | {"_iterator": None, "collate_fn": None, "generator": None}

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        if self._iterator is None:  # made as the workers start, so that ranks forked from one loader share none
            self.collate_fn = Transport(self.num_workers)
            self.generator = torch.Generator()  # or starting a pass would draw from the model's
        transport = self.collate_fn
        for parcel in super().__iter__():
            for error in parcel.skipped:
                if error.path not in self._skipped:
                    self._skipped.add(error.path)
                    warnings.warn(error.as_skipped(), stacklevel=2)
            if parcel.error:
                raise parcel.error
            yield self._deliver(transport.open(parcel), self.target)


@dataclass
class Cursor:
    """Where a training loader is in its stream. Rebuilt copies of the loader share it."""

    stream: Callable[[int, int | None], Stream]  # for a number of ranks and a stored seed
    trainer_position: Callable[["Cursor"], tuple[int, int] | None]  # the epoch and its batches done, under a Trainer
    epoch: int = -1
    batches: int = 0
    loaded: Mapping[str, Any] | None = None
    stored_seed: int | None = None
    epochs_before: int = 0  # Fabric counts from 0 again after a resume


class TrainLoader(Loader):
    """Each pass is the next epoch. `state_dict` and `load_state_dict` resume a plain loop."""

    def __init__(
        self, dataset: ImageSet[Any, Any], compact: bool, target: torch.device, cursor: Cursor, **options: Any
    ) -> None:
        self.cursor = cursor
        super().__init__(dataset, compact, target, **options)

    def __len__(self) -> int:
        return self._stream().steps

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # As a generator this runs at the first next(). Lightning calls iter() before it has restored its counters.
        cursor = self.cursor
        epoch, done = cursor.trainer_position(cursor) or self._own_position()
        # A CombinedLoader starts its shorter loaders again within an epoch. Those passes get epochs of their own.
        restarts, cursor.batches = divmod(done, len(self))
        cursor.epoch, cursor.loaded = epoch + restarts * _EPOCHS_APART, None
        self.batch_sampler.next_pass = self._stream(), cursor.epoch, cursor.batches
        for batch in super().__iter__():
            cursor.batches += 1
            yield batch

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next passes, as with a DistributedSampler."""
        self.batch_sampler.sampler.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        cursor, stream = self.cursor, self._stream()
        if cursor.loaded:
            return dict(cursor.loaded)
        if cursor.epoch < 0 or cursor.batches == stream.steps:
            return stream.state(cursor.epoch + 1, 0)
        return stream.state(cursor.epoch, cursor.batches)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        check_version(state)
        self.cursor.loaded = state

    def _stream(self) -> Stream:
        return self.cursor.stream(self.batch_sampler.shard()[1], self.cursor.stored_seed)

    def _own_position(self) -> tuple[int, int]:
        cursor, told = self.cursor, self.batch_sampler.sampler.epoch
        if (state := cursor.loaded) is None:
            return cursor.epoch + 1 if told is None else told + cursor.epochs_before, 0
        cursor.stored_seed = state["seed"]
        if told is not None and told > state["epoch"]:
            return told, 0
        self._stream().check_resumable(state)
        cursor.epochs_before = 0 if told is None else state["epoch"] - told
        return state["epoch"], state["batches"]
