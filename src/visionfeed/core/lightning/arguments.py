"""The arguments that the four DataModules share, declared once."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, Self

import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning.plain_values import plain
from visionfeed.core.lightning.signatures import argument_types, with_arguments
from visionfeed.core.listing.datasets import each_given
from visionfeed.core.listing.splits.groups import require_group_by
from visionfeed.core.origin import is_built_in
from visionfeed.core.samples.transform import Transform
from visionfeed.errors import BadArgument, as_typed, require, shareable

# These change no dataset, only how its samples are loaded.
LOADER_ARGUMENTS = {
    "batch_size",
    "global_batch_size",
    "eval_batch_size",
    "steps_per_epoch",
    "drop_last",
    "seed",
    "num_workers",
    "compact",
    "device",
    "download",
    "download_from",
    "pad_to_multiple",
}
_SECRETS = "storage_options", "download_from"
_LOWEST_INTEGERS = {
    "batch_size": 1,
    "global_batch_size": 1,
    "eval_batch_size": 1,
    "steps_per_epoch": 1,
    "seed": 0,
    "split_seed": 0,
    "num_workers": 0,
    "folds": 2,
    "fold": 0,
    "shots": 1,
    "pad_to_multiple": 1,
    "tile": 2,  # so that True is refused
}


@with_arguments
class Arguments(LightningDataModule):
    """A task declares `dataset`, `recipe` and the other data again, with its own types.

    Args:
        dataset: A path, source or Indexable, or a list of them. Training sets are joined; evaluation sets stay apart.
        val_dataset: Other data to validate on.
        test_dataset: Other data to test on. Default: the test split if it has labels, else the validation split.
        predict_dataset: Any folder of images, or a source. Default: the test split, else the validation split.
        batch_size: Samples per device and step. It wins over `global_batch_size`.
        global_batch_size: Samples per step over all devices, not counting accumulation. With neither, the task's.
        eval_batch_size: Samples per device in validation, test and prediction. Default: the task's.
        steps_per_epoch: A fixed number of batches per epoch, shorter or longer than the data. Default: one pass.
        drop_last: Leave the last, short training batch to the next epoch. If false, fill it from the next pass.
        val_fraction: The fraction of training data to hold out where there is no validation split; 0 for none.
        split_seed: Chooses the samples that are held out, the folds and the shots.
        group_by: What must stay on one side of a split: a function of the record, a regular expression whose first
            group is searched in the image's path below the root, or "content" for identical files and nothing else.
            Default: what the data shows, such as a table's patients, a video's frames and a photo's copies.
        folds: Cross-validate: divide the training split into this many parts, of which one validates.
        fold: The part that validates, counted from 0.
        train_fraction: Train on this fraction of each class's images.
        dataset_weights: The share of each dataset of a list in an epoch, as in (3, 1). Default: by their sizes.
        group_by_aspect: Fill each training batch with only wide or only tall images, which saves padding.
        pad_to_multiple: Pad the height and width of each batch to a multiple of this, such as a network's stride.
        pixel_range: The values of a 10- to 32-bit image that become 0 and 255. Default: 16-bit files' measured depth.
        transform: Your own step after the training recipe: an albumentations Compose, or a function of tv_tensors.
        eval_transform: The same, after the evaluation recipe.
        seed: Fixes order and augmentation. Default: the checkpoint's, else that of seed_everything, else 0.
        num_workers: Worker processes per loader. Default: this rank's share of the cores, up to 16; 4 in evaluation.
        storage_options: What fsspec needs for the URLs among the datasets, such as keys. They are never saved.
        cache: Keep decoded pixels on a fast local disk: True for the user's cache folder, or another folder.
        cache_limit: The size in GB beyond which the cache's folder does not grow. Default: what the disk can spare.
        on_error: Whether an unusable training sample stops the run, or is named and replaced. Evaluation never skips.
        compact: Yield uint8 batches, for `finish` later.
        device: Where batches are delivered in a loop without a Trainer.
        download: Fetch what is missing of a dataset that needs no account.
        download_from: An address or local folder that has the archives, in place of their publishers.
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
    group_by: str | Callable[[Any], Any] | None = None
    folds: int | None = None
    fold: int = 0
    train_fraction: float = 1.0
    dataset_weights: tuple[float, ...] | None = None
    group_by_aspect: bool = False
    pad_to_multiple: int | None = None
    pixel_range: tuple[float, float] | None = None
    transform: Transform | None = None
    eval_transform: Transform | None = None
    seed: int | None = None
    num_workers: int | None = None
    storage_options: dict[str, Any] | None = None
    cache: bool | str | Path | None = None
    cache_limit: float | None = None
    on_error: Literal["raise", "skip"] = "raise"
    compact: bool = False
    device: str | int | torch.device | None = None
    download: bool = False
    download_from: str | None = None

    def __post_init__(self) -> None:
        LightningDataModule.__init__(self)
        self._fit_seed: int | None = None  # the default of `seed` in the latest fit: rank 0's, or its checkpoint's
        self._log_hyperparams = self._has_our_signature()
        self._check_combinations()
        if self.batch_size and self.global_batch_size:
            rank_zero_info(f"batch_size={self.batch_size} replaces global_batch_size={self.global_batch_size}")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, self._checked(name, value))
        is_stored = name in argument_types(type(self)) and name not in _SECRETS
        if is_stored and self._has_our_signature():
            value = plain(getattr(self, name))
            self.hparams[name] = shareable(value) if name.endswith("dataset") else value

    def __copy__(self) -> Self:
        """With hyperparameters of its own, since setting an argument changes them."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _hparams=copy.copy(self.hparams))
        return other

    def __repr__(self) -> str:
        """Lightning's `str` would list every split, and LightningCLI prints a DataModule to its log."""
        return as_typed(f"{type(self).__name__}({self.dataset!r})")

    __str__ = __repr__

    @property
    def hparams_initial(self) -> Any:
        """What loggers get. Lightning refuses a name that the model has too, with another value."""
        if "_hparams_initial" in vars(self):  # a subclass has called `save_hyperparameters`
            return super().hparams_initial
        taken = self.trainer.lightning_module.hparams_initial if self.trainer else {}
        return {name: value for name, value in self.hparams.items() if name not in taken}

    @classmethod
    def _has_our_signature(cls) -> bool:
        """If not, the subclass decides what its hyperparameters are."""
        return is_built_in(next(base for base in cls.__mro__ if "__init__" in vars(base)))

    def _checked(self, name: str, value: Any) -> Any:
        """An argument's value as it is kept, whether it was given to the constructor or set later."""
        if name in _LOWEST_INTEGERS and value is not None:
            lowest = _LOWEST_INTEGERS[name]
            require(isinstance(value, Integral) and int(value) >= lowest, name, value, f"an integer from {lowest}")
            return int(value)  # a checkpoint cannot hold NumPy's
        if name == "val_fraction":
            require(isinstance(value, Real) and 0 <= float(value) < 1, name, value, "at least 0 and below 1")
        if name == "train_fraction":
            require(isinstance(value, Real) and 0 < float(value) <= 1, name, value, "above 0 and at most 1")
        if name == "group_by" and value is not None:
            require_group_by(value)
        if name == "cache" and value is not None:
            require(isinstance(value, bool | str | os.PathLike), name, value, "True, False or a folder")
        if name == "cache_limit" and value is not None:
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            require(is_number and float(value) > 0, name, value, "a number of GB above 0")
            return float(value)
        if name == "dataset_weights" and value is not None:
            are_numbers = isinstance(value, Iterable) and all(isinstance(weight, Real) for weight in value)
            require(are_numbers and all(0 < weight < math.inf for weight in value), name, value, "numbers above 0")
            return tuple(map(float, value))
        if name == "storage_options" and not isinstance(value, Mapping | None):
            raise BadArgument("storage_options must be a dict, as in {'anon': True}")  # without the value, a secret
        if name == "on_error":
            require(value in ("raise", "skip"), name, value, "'raise' or 'skip'")
        if name == "pixel_range" and value is not None:
            is_pair = isinstance(value, list | tuple) and len(value) == 2
            require(is_pair and value[0] < value[1], name, value, "(low, high), with low below high")
            return float(value[0]), float(value[1])
        return value

    def _check_combinations(self) -> None:
        """Run at construction, and again before listing, since arguments may be set one after the other."""
        if self.dataset_weights is not None:
            count, weights = len(each_given(self.dataset)), self.dataset_weights
            require(len(weights) == count, "dataset_weights", weights, f"one for each of the {count} datasets")
        if self.folds is None:
            require(self.fold == 0, "fold", self.fold, "given together with folds")
        else:
            require(self.fold < self.folds, "fold", self.fold, f"from 0 to {self.folds - 1}")
            require(self.val_dataset is None, "val_dataset", self.val_dataset, "left out beside folds")
