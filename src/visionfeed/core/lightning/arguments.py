"""The arguments that the four DataModules share, declared once."""

import inspect
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.samples.transform import Transform
from visionfeed.errors import require

T = TypeVar("T")

_LOWEST = {"batch_size": 1, "global_batch_size": 1, "eval_batch_size": 1, "steps_per_epoch": 1}
_LOWEST |= {"seed": 0, "split_seed": 0, "num_workers": 0}


@dataclass_transform(eq_default=False)
def with_arguments(cls: type[T]) -> type[T]:
    """Give a class a dataclass's `__init__`, with its base's arguments and their docs, which `--help` shows.

    It does not stay a dataclass: Lightning would take it apart when it spawns ranks or saves hyperparameters.
    """
    new: Any = cls
    base = new.__base__
    if inherited := getattr(base, "_arguments", None):
        base.__dataclass_fields__ = inherited
        new.__doc__ = inspect.cleandoc(new.__doc__) + inspect.cleandoc(Arguments.__doc__ or "").partition("Args:")[2]
    new._arguments = dataclass(eq=False, repr=False, match_args=False)(new).__dataclass_fields__
    del new.__dataclass_fields__
    if inherited:
        del base.__dataclass_fields__
    return cls


@with_arguments
class Arguments(LightningDataModule):
    """A task declares `dataset`, `recipe` and the other data again, with its own types.

    Args:
        dataset: A path, a source, or a list of them. Training sets are joined; evaluation sets stay apart.
        val_dataset: Other data to validate on.
        test_dataset: Other data to test on. Default: the test split if it has labels, else the validation split.
        predict_dataset: Any folder of images, or a source. Default: the test split, else the validation split.
        batch_size: Samples per device and step. It wins over `global_batch_size`.
        global_batch_size: Samples per step over all devices, not counting accumulation. With neither, the task's.
        eval_batch_size: Samples per device in validation, test and prediction. Default: the task's.
        steps_per_epoch: A fixed number of batches per epoch, shorter or longer than the data. Default: one pass.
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
    transform: Transform | None = None
    eval_transform: Transform | None = None
    seed: int | None = None
    num_workers: int | None = None
    cache: str | Path | None = None
    on_error: Literal["raise", "skip"] = "raise"
    compact: bool = False
    device: str | int | torch.device | None = None
    download: bool = False
    download_from: str | None = None

    _recipe_types: ClassVar[tuple[type, type]]  # the task's base, and its default

    def __post_init__(self) -> None:
        LightningDataModule.__init__(self)
        for name, lowest in _LOWEST.items():
            if (value := getattr(self, name)) is not None:
                require(isinstance(value, Integral) and int(value) >= lowest, name, value, f"an integer from {lowest}")
                setattr(self, name, int(value))  # a checkpoint cannot hold NumPy's
        require(0 <= self.val_fraction < 1, "val_fraction", self.val_fraction, "at least 0 and below 1")
        require(self.on_error in ("raise", "skip"), "on_error", self.on_error, "'raise' or 'skip'")
        base, default = self._recipe_types
        self.recipe = default() if self.recipe is None else self.recipe
        expected = f"a {base.__name__}, such as {default.__name__}()"
        require(isinstance(self.recipe, base), "recipe", self.recipe, expected)
        if self.batch_size and self.global_batch_size:
            rank_zero_info(f"batch_size={self.batch_size} replaces global_batch_size={self.global_batch_size}")
