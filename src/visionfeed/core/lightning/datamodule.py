"""The DataModule that the four tasks specialise."""

import math
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, cast

import torch
from lightning.pytorch.callbacks import BatchSizeFinder
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.cores import MOST_EVALUATION_WORKERS, MOST_TRAINING_WORKERS, worker_count
from visionfeed.core.lightning import checks, loop_state
from visionfeed.core.lightning.arguments import LOADER_ARGUMENTS, Arguments
from visionfeed.core.lightning.loop_state import running, trainer_shard
from visionfeed.core.lightning.run import TrainingData, TrainingRun, warn_of_corrections
from visionfeed.core.lightning.signatures import argument_types
from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.datasets import each_given
from visionfeed.core.listing.source import Source, absolute
from visionfeed.core.loading import finish
from visionfeed.core.loading.collate import Batch, Collate
from visionfeed.core.loading.loader import Loader
from visionfeed.core.loading.samplers import EvalBatches, ProcessSampler, Shard, TrainBatches
from visionfeed.core.loading.selection import require_same_selection, selection_of
from visionfeed.core.loading.shared_seed import global_seed
from visionfeed.core.loading.stream import STATE_VERSION, check_version
from visionfeed.core.loading.train_loader import Cursor, TrainLoader
from visionfeed.core.loading.unbatch import random_batch, unbatch
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.cache import Cache
from visionfeed.core.samples.cache.layout import cache_folder
from visionfeed.core.samples.cache.opening import open_cache
from visionfeed.core.task import SetT, Task
from visionfeed.downloads.install import download
from visionfeed.errors import DatasetError, examples, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BUILT_FROM_ARGUMENTS = "_catalog", "_training_data", "train_set", "val_sets", "test_sets", "predict_sets"


class DataModule(Arguments, Generic[SetT]):
    """The data: a SegmentationDataModule, DetectionDataModule, StereoDataModule or ClassificationDataModule."""

    task_description: ClassVar[Task[Any, Any]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._said: set[str] = set()
        if self.download:  # only then, since this hook makes every process of the job wait for the others
            self.prepare_data = self._download  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        """What was built with an argument's old value is built again."""
        super().__setattr__(name, value)
        if name in argument_types(type(self)) and name not in LOADER_ARGUMENTS:
            for built in _BUILT_FROM_ARGUMENTS:
                vars(self).pop(built, None)
        if name == "train_set":
            vars(self).pop("_training_data", None)

    def __str__(self) -> str:
        """Lightning's would list every split, and LightningCLI prints a DataModule to its log."""
        return f"{type(self).__name__}({self.dataset!r})"

    @property
    def classes(self) -> list[str]:
        """The class names, by label. In detection, 0 is the background."""
        return self._catalog.label_names

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    # The datasets, each listed when it is first needed.

    @cached_property
    def train_set(self) -> SetT:
        return self._new_set(self._catalog.train(), training=True)

    @cached_property
    def val_sets(self) -> list[SetT]:
        return [self._new_set(listing) for listing in self._catalog.val()]

    @cached_property
    def test_sets(self) -> list[SetT]:
        return [self._new_set(listing) for listing in self._catalog.test()] or self.val_sets

    @cached_property
    def predict_sets(self) -> list[SetT]:
        return [self._new_set(listing, cached=False) for listing in self._catalog.predict(self.predict_dataset)]

    # Lightning's hooks.

    def setup(self, stage: str | None = None) -> None:
        """List the sets that a stage needs. Without a stage: the training, validation and test sets that exist."""
        if trainer := running(self.trainer, "fit"):
            self._fit_seed = trainer.strategy.broadcast(global_seed())  # ranks may have been seeded differently
            callbacks = getattr(trainer, "callbacks", ())
            if any(isinstance(callback, BatchSizeFinder) for callback in callbacks):  # it needs a number to start from
                ranks = trainer_shard(trainer).ranks
                self.batch_size = self._new_run().stream(ranks).global_batch_size // ranks
        if stage == "fit" or (stage is None and self._catalog.splits("train")):
            self._new_run().check_data(self._ranks())
        if stage in (None, "fit", "validate"):
            _ = self.val_sets
        if stage in (None, "test"):
            _ = self.test_sets
        if self.task_description.has_float_labels and self.trainer:
            checks.warn_if_floats_are_rounded(self.trainer)

    def train_dataloader(self) -> TrainLoader:
        # The batch size of 1 is never used: the stream gives it, once the ranks are known.
        batches = TrainBatches(ProcessSampler(self.train_set), 1, drop_last=False, trainer_shard=self._shard())
        run = self._new_run()
        run.check_data(self._ranks())
        return TrainLoader(
            self.train_set,
            self.compact,
            self._device(),
            run,
            Cursor(),
            batch_sampler=batches,
            collate_fn=self._collate(self.train_set),
            num_workers=self._workers(MOST_TRAINING_WORKERS),
        )

    def val_dataloader(self) -> Loader | list[Loader]:
        must_validate = self.trainer is not None and self.trainer.state.fn == "validate"
        if not self.val_sets and not must_validate:
            return []
        return self._eval_loaders(self.val_sets, "validation")

    def test_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.test_sets, "test")

    def predict_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.predict_sets, "prediction")

    def state_dict(self) -> dict[str, Any]:
        state = {
            "version": STATE_VERSION,
            "classes": list(self.classes),
            "recipe": self.recipe.settings(),
            "selection": selection_of(self._own_arguments()),
        }
        if self.trainer and (run := self._run_being_trained()):
            stream = run.stream(trainer_shard(self.trainer).ranks)
            state["stream"] = stream.state(*loop_state.next_position(self.trainer))
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        check_version(state_dict)
        if not (running(self.trainer, "test") or running(self.trainer, "predict")):  # those may use other data
            require_same_selection(state_dict, selection_of(self._own_arguments()))
        if state_dict["classes"] != self.classes:
            cause = f"was trained on the classes {examples(state_dict['classes'])}; these are {examples(self.classes)}"
            remedy = "Give the dataset that it was trained on, and other data as test_dataset or predict_dataset"
            raise DatasetError("checkpoint", cause, remedy, "checkpoint")
        recipe = self.recipe.settings()
        changed = [f"{key} was {old}" for key, old in state_dict["recipe"].items() if recipe.get(key) != old]
        if changed:
            warnings.warn(f"The recipe differs from the checkpoint's, where {examples(changed)}", stacklevel=2)
        if "stream" in state_dict:
            self._resume(state_dict["stream"])

    # For any model's predictions.

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> list[Prediction]:
        """A dict for each image of an evaluation batch, from the pixels of the batch to those of the image's file."""
        return self.task_description.to_original(predictions, batch, self.num_classes)

    def metric(self, dataset: SetT, **options: Any) -> Metric:
        """A torchmetrics Metric for one of `val_sets` or `test_sets`, which scores against the dataset's own files.

        Its `update(predictions, batch)` takes predictions in original pixels, and `compute()` gives numbers by name.
        Stereo has the options `median_scaling`, `crop` and `max_depth`, which default to the dataset's protocol.
        """
        is_evaluation_set = isinstance(dataset, self.task_description.set_type) and not dataset.training
        require(is_evaluation_set, "dataset", dataset, "one of val_sets or test_sets, such as dm.val_sets[0]")
        return self.task_description.metric(dataset, **options)

    # For users' own loops and notebooks.

    def finish(self, batch: Mapping[str, Tensor]) -> Batch:
        """Turn a compact batch into a finished one, on the device where it is."""
        return finish.finish(batch, self.recipe)

    def unnormalize(self, image: Tensor) -> Tensor:
        """Finished images [..., 3, H, W] back to RGB in 0..1."""
        return finish.unnormalize(image, self.recipe)

    def draw(self, batch: Mapping[str, Tensor]) -> "Figure":
        """A picture of a batch, finished or compact, with whatever labels it has."""
        return self.task_description.draw(unbatch(batch, self.recipe), self.classes, self.recipe)

    def preview(self, count: int = 6, split: str = "train", seed: int = 0) -> "Figure":
        """A picture of random samples of train, val, test or predict, as the model gets them. Training is unmoved."""
        require(split in ("train", "val", "test", "predict"), "split", split, "train, val, test or predict")
        sets = [self.train_set] if split == "train" else getattr(self, f"{split}_sets")
        if not sets:
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {split} data", "Draw train", "layout")
        return self.draw(random_batch(sets[0], count, seed))

    def _checked(self, name: str, value: Any) -> Any:
        if name != "recipe":
            return super()._checked(name, value)
        if value is None:
            return self.task_description.default_recipe()
        expected = (
            f"a {self.task_description.recipe_type.__name__}, such as {self.task_description.default_recipe.__name__}()"
        )
        require(isinstance(value, self.task_description.recipe_type), name, value, expected)
        return value

    def _download(self) -> None:
        for source in each_given(self.dataset, self.val_dataset, self.test_dataset, self.predict_dataset):
            if isinstance(source, Source):
                download(absolute(source.root), source.downloads(), self.download_from)

    @cached_property
    def _catalog(self) -> Catalog[Any]:
        if self.download:  # LightningCLI asks for the classes before the Trainer has prepared anything
            self._download()
        return new_catalog(self)

    def _new_set(self, listing: Listing[Any], training: bool = False, cached: bool = True) -> SetT:
        dataset = self.task_description.new_set(listing, self._catalog, self.classes, self._own_arguments(), training)
        for source in self._catalog.sources.guesses():
            self._say_once(f"{source.root} is read as {type(source).__name__}")
        noun = "sample" if len(dataset) == 1 else "samples"
        rank_zero_info(f"{type(self).__name__}: {dataset.name} has {len(dataset):,} {noun}")
        if cached:
            dataset.cache = self._open_cache(dataset)
        return cast(SetT, dataset)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            rank_zero_info(f"{type(self).__name__}: {message}")

    def _open_cache(self, dataset: SetT) -> Cache | None:
        folder = cache_folder(self.cache)
        if folder is None:
            return None
        if self._catalog.contains(folder):
            raise DatasetError(folder, "is inside the dataset, which is never written to", "Cache elsewhere", "cache")
        return open_cache(dataset, folder, self.cache_limit, self._catalog.all_sources()[0].folder)

    @cached_property
    def _training_data(self) -> TrainingData:
        catalog = self._catalog
        balance = self.task_description.balance(self.train_set, catalog) if getattr(self, "balanced", False) else None
        has_hold_out = any(catalog.holds_out(source) for source in catalog.training_sources())
        return TrainingData(
            self.train_set, balance, catalog.all_sources(), has_hold_out, selection_of(self._own_arguments())
        )

    def _new_run(self) -> TrainingRun:
        return TrainingRun(self, self._training_data, self.task_description.batch_size)

    def _run_being_trained(self) -> TrainingRun | None:
        """That of the Trainer's loader, whose data the arguments may no longer describe."""
        for loader in loop_state.train_loaders(self.trainer) if self.trainer else ():
            run = getattr(loader, "run", None)
            if isinstance(run, TrainingRun) and run.options is self:
                return run
        return self._new_run() if "train_set" in vars(self) else None

    def _resume(self, stream_state: Mapping[str, Any]) -> None:
        trainer = running(self.trainer)
        if trainer and trainer.state.fn != "fit":
            return
        self._fit_seed = stream_state["seed"]
        if trainer:
            run = self._new_run()
            run.stream(trainer_shard(trainer).ranks).check_resumable(stream_state)
            loop_state.resume_at(trainer, stream_state["epoch"], stream_state["batches"])
            run.warn_of_changes(stream_state)
        else:
            warn_of_corrections(stream_state, self._catalog.all_sources(), self.recipe)

    def _eval_loaders(self, sets: list[SetT], purpose: str) -> Loader | list[Loader]:
        if not sets:
            remedy = "Name a split with val=... or test=..., or give other data as val_dataset or test_dataset"
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {purpose} data", remedy, "layout")
        loaders = [self._eval_loader(dataset) for dataset in sets]
        return loaders[0] if len(loaders) == 1 else loaders

    def _eval_loader(self, dataset: SetT) -> Loader:
        size = self.eval_batch_size or self.task_description.eval_batch_size
        shard = self._shard()
        if self.trainer and shard and shard.ranks > 1:
            checks.require_equal_steps(self.trainer, dataset, size, shard.ranks)
        batches = EvalBatches(ProcessSampler(dataset), size, drop_last=False, trainer_shard=shard)
        workers = min(self._workers(MOST_EVALUATION_WORKERS), math.ceil(len(dataset) / size))
        return Loader(
            dataset,
            self.compact,
            self._device(),
            batch_sampler=batches,
            collate_fn=self._collate(dataset),
            num_workers=workers,
        )

    def _collate(self, dataset: SetT) -> Collate:
        return Collate(dataset.fields, self.pad_to_multiple or 1)

    def _shard(self) -> Shard | None:
        trainer = running(self.trainer)
        return trainer_shard(trainer) if trainer else None

    def _ranks(self) -> int:
        """Outside a Trainer, as far as `torch.distributed` knows them by now."""
        return (self._shard() or Shard.of_process()).ranks

    def _workers(self, most: int) -> int:
        trainer = running(self.trainer)
        return worker_count(self.num_workers, most, local_ranks=trainer.num_devices if trainer else None)

    def _device(self) -> torch.device:
        if trainer := running(self.trainer):
            return trainer.strategy.root_device
        return torch.device("cpu" if self.device is None else self.device)


AnyDataModule = DataModule[Any]


def new_catalog(dm: AnyDataModule) -> Catalog[Any]:
    """For the DataModule itself, and for tools, which must not disturb what it has listed."""
    arguments = dm._own_arguments()
    arguments._check_combinations()
    return dm.task_description.catalog_type(arguments)
