"""The DataModule that the four tasks specialise."""

import math
import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import torch
from lightning.pytorch.callbacks import BatchSizeFinder
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from visionfeed.core.lightning import loop_state as progress
from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.lightning.loop_state import running, trainer_shard
from visionfeed.core.listing.catalog import Catalog, Named, each_given, unique_names
from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import Source, absolute
from visionfeed.core.loading import finish
from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.loader import Cursor, Loader, TrainLoader
from visionfeed.core.loading.samplers import EvalBatches, ProcessShard, TrainBatches
from visionfeed.core.loading.stream import STATE_VERSION, Stream, check_version
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.workers import cores_per_rank, usable_cores
from visionfeed.downloads.install import download
from visionfeed.drawing import grid as drawing
from visionfeed.errors import DatasetError, examples, require
from visionfeed.imaging.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SetT = TypeVar("SetT", bound=ImageSet[Any, Any])


_SET_ARGUMENTS = {
    "dataset", "val_dataset", "test_dataset", "predict_dataset", "val_fraction", "split_seed", "on_error", "cache",
    "recipe", "transform", "eval_transform", "keep_classes", "keep_empty", "balanced",
}  # fmt: skip


class DataModule(Arguments, Generic[SetT]):
    """The data: a SegmentationDataModule, DetectionDataModule, StereoDataModule or ClassificationDataModule."""

    _catalog_type: ClassVar[type[Catalog[Any]]]
    _set_type: ClassVar[type[ImageSet[Any, Any]]]
    _default_batch_sizes: ClassVar[tuple[int, int]]  # for training and evaluation
    _draw: ClassVar[drawing.Draw]
    _has_float_labels: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._run_seed: int | None = None  # of the latest fit: rank 0's, or its checkpoint's
        if self.download:  # only then, since this hook makes every process of the job wait for the others
            self.prepare_data = self._download  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        """What was built with an argument's old value is built again."""
        super().__setattr__(name, value)
        if name in _SET_ARGUMENTS:
            for built in ("_catalog", "_balance", "train_set", "val_sets", "test_sets", "predict_sets"):
                vars(self).pop(built, None)

    def __str__(self) -> str:
        """Lightning's would list every split and fill the cache, and LightningCLI prints a DataModule to its log."""
        return f"{type(self).__name__}({self.dataset!r})"

    @property
    def classes(self) -> list[str]:
        """The class names, by label."""
        return self._catalog.classes

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def train_set(self) -> SetT:
        return self._new_set(("train", None, self._catalog.train()), training=True)

    @cached_property
    def val_sets(self) -> list[SetT]:
        return [self._new_set(named) for named in unique_names(self._catalog.val())]

    @cached_property
    def test_sets(self) -> list[SetT]:
        return [self._new_set(named) for named in unique_names(self._catalog.test())] or self.val_sets

    @cached_property
    def predict_sets(self) -> list[SetT]:
        catalog = self._catalog
        sets = catalog.predict(self.predict_dataset) or [
            (name, source, list(map(catalog.without_labels, records))) for name, source, records in catalog.val()
        ]
        return [self._new_set(named, cached=False) for named in unique_names(sets)]

    def setup(self, stage: str | None = None) -> None:
        """List the sets that a stage needs. Without a stage: the training, validation and test sets that exist."""
        if trainer := running(self.trainer, "fit"):
            self._run_seed = trainer.strategy.broadcast(_global_seed())  # ranks may have been seeded differently
            if any(isinstance(it, BatchSizeFinder) for it in getattr(trainer, "callbacks", ())):  # it needs a number
                ranks = trainer_shard(trainer)[1]
                self.batch_size = self._stream(ranks).global_batch_size // ranks
        if stage == "fit" or (stage is None and self._catalog.splits("train")):
            _ = self.train_set
        if stage in (None, "fit", "validate"):
            _ = self.val_sets
        if stage in (None, "test"):
            _ = self.test_sets
        if self._has_float_labels and self.trainer and self.trainer.precision in ("bf16-true", "16-true"):
            message = f"precision={self.trainer.precision} rounds boxes, cameras and depths too; use bf16-mixed"
            warnings.warn(message, stacklevel=2)

    def train_dataloader(self) -> TrainLoader:
        # The stream gives the batch size, once the ranks are known.
        batches = TrainBatches(ProcessShard(self.train_set), 1, False, self._shard())
        cursor = Cursor(self._stream, self._trainer_position)
        return TrainLoader(
            self.train_set, self.compact, self._device(), cursor, batch_sampler=batches, num_workers=self._workers()
        )

    def val_dataloader(self) -> Loader | list[Loader]:
        if not self.val_sets and not (self.trainer and self.trainer.state.fn == "validate"):
            return []
        return self._eval_loaders(self.val_sets, "validation")

    def test_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.test_sets, "test")

    def predict_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.predict_sets, "prediction")

    def finish(self, batch: Mapping[str, Tensor]) -> Batch:
        """Turn a compact batch into a finished one, on the device where it is."""
        return finish.finish(batch, self.recipe)

    def unnormalize(self, image: Tensor) -> Tensor:
        """Finished images [..., 3, H, W] back to RGB in 0..1."""
        return finish.unnormalize(image, self.recipe)

    def draw(self, batch: Mapping[str, Tensor]) -> "Figure":
        """A picture of a batch, finished or compact, with whatever labels it has."""
        return type(self)._draw(drawing.unbatch(batch, self.recipe), self.classes, self.recipe)

    def preview(self, count: int = 6, split: str = "train", seed: int = 0) -> "Figure":
        """A picture of random samples of train, val, test or predict, as the model gets them. Training is unmoved."""
        require(split in ("train", "val", "test", "predict"), "split", split, "train, val, test or predict")
        if not (sets := [self.train_set] if split == "train" else getattr(self, f"{split}_sets")):
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {split} data", "Draw train", "layout")
        return self.draw(drawing.random_batch(sets[0], count, seed))

    def state_dict(self) -> dict[str, Any]:
        state = {"version": STATE_VERSION, "classes": list(self.classes), "recipe": self.recipe.settings()}
        if self.trainer and "train_set" in vars(self):
            stream = self._stream(trainer_shard(self.trainer)[1])
            state["stream"] = stream.state(*progress.next_position(self.trainer))
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        check_version(state_dict)
        if state_dict["classes"] != self.classes:
            cause = f"was trained on the classes {examples(state_dict['classes'])}; these are {examples(self.classes)}"
            remedy = "Give the dataset that it was trained on, and other data as test_dataset or predict_dataset"
            raise DatasetError("checkpoint", cause, remedy, "checkpoint")
        recipe = self.recipe.settings()
        if changed := [f"{key} was {old}" for key, old in state_dict["recipe"].items() if recipe.get(key) != old]:
            warnings.warn(f"The recipe differs from the checkpoint's, where {examples(changed)}", stacklevel=2)
        trainer = running(self.trainer)
        if (stream := state_dict.get("stream")) and (not trainer or trainer.state.fn == "fit"):
            self._run_seed = stream["seed"]
            if trainer:
                self._stream(trainer_shard(trainer)[1]).check_resumable(stream)
                progress.resume_at(trainer, stream["epoch"], stream["batches"])

    def _download(self) -> None:
        for source in each_given(self.dataset, self.val_dataset, self.test_dataset, self.predict_dataset):
            if isinstance(source, Source):
                download(source, self.download_from)

    @cached_property
    def _catalog(self) -> Catalog[Any]:
        if self.download:  # LightningCLI asks for the classes before the Trainer has prepared anything
            self._download()
        return self._catalog_type(self)

    @cached_property
    def _balance(self) -> Array | None:
        return None

    def _new_set(self, named: Named[Any], training: bool = False, cached: bool = True) -> SetT:
        name, _, records = named
        transform, skip = (self.transform, self.on_error == "skip") if training else (self.eval_transform, False)
        dataset: Any = self._set_type(name, Index(records), self.classes, self.recipe, training, transform, skip)
        rank_zero_info(f"{type(self).__name__}: {name} has {len(dataset):,} sample{'s' * (len(dataset) != 1)}")
        if self.cache is not None and cached:
            workers = usable_cores() if self.num_workers is None else self.num_workers
            dataset.use_cache(self._cache_folder(self.cache), workers)
        return dataset  # type: ignore[no-any-return]

    def _cache_folder(self, cache: str | Path) -> Path:
        folder = absolute(cache)
        if self._catalog.contains(folder):
            raise DatasetError(folder, "is inside the dataset, which is never written to", "Cache elsewhere", "cache")
        return folder

    def _stream(self, ranks: int, stored_seed: int | None = None) -> Stream:
        seeds = self.seed, stored_seed, self._run_seed, _global_seed()
        if self.batch_size or not self.global_batch_size:
            batch = (self.batch_size or self._default_batch_sizes[0]) * ranks
        else:
            batch = self.global_batch_size
            require(batch % ranks == 0, "global_batch_size", batch, f"a multiple of the {ranks} ranks")
        return Stream(
            name=str(self._catalog.all_sources()[0].root),
            size=len(self.train_set),
            fingerprint=self.train_set.records.fingerprint,
            seed=next(seed for seed in seeds if seed is not None),
            global_batch_size=batch,
            steps_per_epoch=self.steps_per_epoch,
            drop_last=self.drop_last,
            balance=self._balance,
        )

    def _trainer_position(self, cursor: Cursor) -> tuple[int, int] | None:
        trainer = running(self.trainer, "fit")
        if not trainer or all(getattr(it, "cursor", None) is not cursor for it in progress.train_loaders(trainer)):
            return None
        return progress.position(trainer)

    def _eval_loaders(self, sets: list[SetT], purpose: str) -> Loader | list[Loader]:
        if not sets:
            remedy = "Name a split with val=... or test=..., or give other data as val_dataset or test_dataset"
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {purpose} data", remedy, "layout")
        size, loaders = self.eval_batch_size or self._default_batch_sizes[1], []
        for dataset in sets:
            batches = EvalBatches(ProcessShard(dataset), size, False, self._shard())
            workers = min(self._workers(), math.ceil(len(dataset) / size))
            loaders.append(Loader(dataset, self.compact, self._device(), batch_sampler=batches, num_workers=workers))
        return loaders[0] if len(loaders) == 1 else loaders

    def _shard(self) -> tuple[int, int] | None:
        return trainer_shard(trainer) if (trainer := running(self.trainer)) else None

    def _workers(self) -> int:
        devices = trainer.num_devices if (trainer := running(self.trainer)) else None
        return cores_per_rank(devices) if self.num_workers is None else self.num_workers

    def _device(self) -> torch.device:
        if trainer := running(self.trainer):
            return trainer.strategy.root_device
        return torch.device("cpu" if self.device is None else self.device)


def _global_seed() -> int:
    return int(os.environ.get("PL_GLOBAL_SEED", 0))
