"""The DataModule that the four tasks specialise."""

import inspect
import os
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.callbacks import BatchSizeFinder
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from visionfeed.core import drawing, finish, progress
from visionfeed.core.catalog import Catalog, Named, unique_names
from visionfeed.core.collate import Batch
from visionfeed.core.dataset import ImageSet
from visionfeed.core.download import download
from visionfeed.core.index import Index
from visionfeed.core.loader import Cursor, Loader, TrainLoader
from visionfeed.core.samplers import EvalBatches, ProcessShard, TrainBatches, shard
from visionfeed.core.source import Source, absolute
from visionfeed.core.stream import STATE_VERSION, Stream, check_version
from visionfeed.core.transform import Transform
from visionfeed.core.workers import usable_cores
from visionfeed.errors import DatasetError, examples, require
from visionfeed.imaging.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SetT = TypeVar("SetT", bound=ImageSet[Any, Any])


@dataclass(eq=False, repr=False)
class DataModule(LightningDataModule, Generic[SetT]):
    """A dataclass, so that the tasks inherit these arguments with their types, and `--help` shows them.

    Args:
        dataset: A path, a source, or a list of them. Training sets are joined; evaluation sets stay apart.
        val_dataset: Other data to validate on.
        test_dataset: Other data to test on. Default: the test split if it has labels, else the validation split.
        predict_dataset: Any folder of images, or a source. Default: the test split, else the validation split.
        batch_size: Samples per device and step. It wins over `global_batch_size`.
        global_batch_size: Samples per step over all devices, not counting accumulation.
        eval_batch_size: Samples per device in validation, test and prediction.
        steps_per_epoch: A fixed number of batches per epoch, shorter or longer than the data.
        drop_last: Leave the last, short training batch to the next epoch. If false, fill it from the next pass.
        val_fraction: The share of training data to hold out where there is no validation split; 0 for none.
        split_seed: Chooses the samples that are held out.
        transform: Your own step after the training recipe: a dict of uint8 tv_tensors in and out.
        eval_transform: The same, after the evaluation recipe.
        seed: Fixes order and augmentation. Default: the checkpoint's, else that of seed_everything, else 0.
        num_workers: Worker processes per loader. Default: the usable cores divided among this machine's ranks.
        cache: A folder for decoded pixels, on a fast local disk.
        on_error: Whether an unusable training sample stops the run, or is named and replaced. Evaluation never skips.
        compact: Yield uint8 batches, for `finish` later.
        device: Where batches are delivered in a loop without a Trainer.
        download: Fetch what is missing of a dataset that needs no account.
        mirror: An address or local folder that has the archives, in place of their publishers.
    """

    dataset: Any
    _: KW_ONLY
    recipe: Any = None
    val_dataset: Any = None
    test_dataset: Any = None
    predict_dataset: Any = None
    batch_size: int | None = None
    global_batch_size: int | None = None
    eval_batch_size: int | None = None
    steps_per_epoch: int | None = None
    drop_last: bool = True
    val_fraction: float = 0.1
    split_seed: int = 0
    transform: Transform | None = None
    eval_transform: Transform | None = None
    seed: int | None = None
    num_workers: int | None = None
    cache: str | Path | None = None
    on_error: Literal["raise", "skip"] = "raise"
    compact: bool = False
    device: str | torch.device | None = None
    download: bool = False
    mirror: str | None = None

    _catalog_type: ClassVar[type[Catalog[Any]]]
    _set_type: ClassVar[type[ImageSet[Any, Any]]]
    _recipe_types: ClassVar[tuple[type, type]]  # the task's base, and its default
    _default_batch_sizes: ClassVar[tuple[int, int]]  # for training and evaluation
    _draw: ClassVar[drawing.Draw]
    _has_float_labels: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if DataModule in cls.__bases__ and cls.__doc__ and DataModule.__doc__:  # jsonargparse reads only this one
            cls.__doc__ = inspect.cleandoc(cls.__doc__) + inspect.cleandoc(DataModule.__doc__).partition("Args:")[2]

    def __post_init__(self) -> None:
        LightningDataModule.__init__(self)
        for name in ("batch_size", "global_batch_size", "eval_batch_size", "steps_per_epoch"):
            value = getattr(self, name)
            require(value is None or (isinstance(value, int) and value > 0), name, value, "a positive integer")
        for name in ("seed", "split_seed", "num_workers"):
            require((getattr(self, name) or 0) >= 0, name, getattr(self, name), "0 or more")
        require(0 <= self.val_fraction < 1, "val_fraction", self.val_fraction, "at least 0 and below 1")
        require(self.on_error in ("raise", "skip"), "on_error", self.on_error, "'raise' or 'skip'")
        base, default = self._recipe_types
        self.recipe = default() if self.recipe is None else self.recipe
        require(
            isinstance(self.recipe, base), "recipe", self.recipe, f"a {base.__name__}, such as {default.__name__}()"
        )
        if self.batch_size and self.global_batch_size:
            rank_zero_info(
                f"batch_size={self.batch_size} per device replaces global_batch_size={self.global_batch_size}"
            )
        self._restored_seed: int | None = None
        self._agreed_seed: int | None = None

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
        sets = unique_names(self._catalog.predict(self.predict_dataset))
        return [self._new_set(named, cached=False) for named in sets] or self.val_sets

    def prepare_data(self) -> None:
        if self.download:
            for given in (self.dataset, self.val_dataset, self.test_dataset):
                for source in given if isinstance(given, list | tuple) else [given]:
                    if isinstance(source, Source):
                        download(source, self.mirror)

    def setup(self, stage: str | None = None) -> None:
        """List the sets that a stage needs. Without a stage: the training, validation and test sets that exist."""
        if trainer := self._fitting():  # ranks may have been seeded differently
            self._agreed_seed = trainer.strategy.broadcast(_global_seed())
            if any(isinstance(it, BatchSizeFinder) for it in getattr(trainer, "callbacks", ())):  # it needs a number
                self.batch_size = self._stream(shard()[1]).global_batch_size // shard()[1]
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
        batches = TrainBatches(
            ProcessShard(self.train_set), 1, False
        )  # the stream sets the size, once the ranks are known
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
            state["stream"] = self._stream(shard()[1]).state(*progress.next_position(self.trainer))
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
        if stream := state_dict.get("stream"):
            self._restored_seed = stream["seed"]
            if trainer := self._fitting():
                self._stream(shard()[1]).check_resumable(stream)
                progress.resume_at(trainer, stream["epoch"], stream["batches"])

    @cached_property
    def _catalog(self) -> Catalog[Any]:
        self.prepare_data()  # LightningCLI asks for the classes before the Trainer has prepared anything
        return self._catalog_type(self)

    @cached_property
    def _balance(self) -> Array | None:
        return None

    def _new_set(self, named: Named[Any], training: bool = False, cached: bool = True) -> SetT:
        name, _, records = named
        transform, skip = (self.transform, self.on_error == "skip") if training else (self.eval_transform, False)
        dataset: Any = self._set_type(name, Index(records), self.classes, self.recipe, training, transform, skip)
        rank_zero_info(f"{type(self).__name__}: {name} has {len(dataset):,} samples")
        if self.cache is not None and cached:
            dataset.use_cache(
                self._cache_folder(self.cache), usable_cores() if self.num_workers is None else self.num_workers
            )
        return dataset  # type: ignore[no-any-return]

    def _cache_folder(self, cache: str | Path) -> Path:
        folder = absolute(cache)
        for source in self._catalog.all_sources():
            if folder.resolve().is_relative_to(source.folder.resolve()):
                raise DatasetError(
                    folder, "is inside the dataset, which is never written to", "Cache elsewhere", "cache"
                )
        return folder

    def _stream(self, ranks: int) -> Stream:
        seeds = self.seed, self._restored_seed, self._agreed_seed, _global_seed()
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

    def _fitting(self) -> Trainer | None:
        trainer = self.trainer
        return trainer if trainer and trainer.state.fn == "fit" and trainer.state.status == "running" else None

    def _trainer_position(self, cursor: Cursor) -> tuple[int, int] | None:
        trainer = self._fitting()
        if not trainer or all(getattr(it, "cursor", None) is not cursor for it in progress.train_loaders(trainer)):
            return None
        return progress.position(trainer)

    def _eval_loaders(self, sets: list[SetT], purpose: str) -> Loader | list[Loader]:
        if not sets:
            remedy = "Name a split with val=... or test=..., or give other data as val_dataset or test_dataset"
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {purpose} data", remedy, "layout")
        size, loaders = self.eval_batch_size or self._default_batch_sizes[1], []
        for dataset in sets:
            batches, workers = (
                EvalBatches(ProcessShard(dataset), size, False),
                min(self._workers(), -(-len(dataset) // size)),
            )
            loaders.append(Loader(dataset, self.compact, self._device(), batch_sampler=batches, num_workers=workers))
        return loaders[0] if len(loaders) == 1 else loaders

    def _workers(self) -> int:
        local_ranks = self.trainer.num_devices if self.trainer else int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return max(1, usable_cores() // local_ranks) if self.num_workers is None else self.num_workers

    def _device(self) -> torch.device:
        return torch.device(self.device or (self.trainer.strategy.root_device if self.trainer else "cpu"))


def _global_seed() -> int:
    return int(os.environ.get("PL_GLOBAL_SEED", 0))
