"""`fit`, `validate`, `test` and `predict`, by LightningCLI."""

import itertools
import math
import os
import sys
import warnings
from typing import Any

from lightning.pytorch import LightningModule
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities import rank_zero_warn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

import visionfeed.tasks  # noqa: F401 - jsonargparse finds short names only among imported classes
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.errors import require
from visionfeed.models import PredictionWriter
from visionfeed.models.schedule import Schedule

_LINKS = {"num_classes": "num_classes", "priors": "prior_settings"}  # a model's argument, and the data's attribute


class TrainingCLI(LightningCLI):
    """Takes any LightningModule, and tells it what it asks to know of the data."""

    def __init__(self, args: list[str]) -> None:
        self._args = args
        with warnings.catch_warnings():
            # Both are meant: `args` comes from sys.argv, and a config's optimizer replaces the model's default.
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            warnings.filterwarnings("ignore", ".*configure_optimizers` will be overridden")
            warnings.filterwarnings("ignore", ".*LeafSpec")  # between Lightning and torch
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # nothing is held out
            super().__init__(
                datamodule_class=DataModule,
                subclass_mode_data=True,
                args=args,
                seed_everything_default=0,
                parser_kwargs={"exit_on_error": False},
                save_config_kwargs={"overwrite": True},
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for argument, attribute in _LINKS.items():
            parser.link_arguments(f"data.{attribute}", f"model.init_args.{argument}", apply_on="instantiate")
        parser.add_lightning_class_args(PredictionWriter, "predictions")
        parser.add_argument(
            "--schedule",
            type=Schedule | None,
            help="Changes the optimizer's rate by step, as lr_scheduler does by epoch.",
        )

    def before_instantiate_classes(self) -> None:
        command = self.config.subcommand
        if self.config[command].ckpt_path and (flags := _model_flags(self._args)):
            # Lightning has let the checkpoint's arguments replace even those on the command line.
            self.config = self.parser.parse_args([command, *flags], self.config)
        config = self.config[command]
        if (path := config.ckpt_path) and path.endswith(".ckpt") and "://" not in path:
            require(os.path.isfile(path), "--ckpt_path", path, "a file that exists")
        if not path and command != "fit":
            rank_zero_warn(f"Without --ckpt_path, {command} uses a model that has not been trained")
        if config.schedule and (config.get("lr_scheduler") or not config.get("optimizer")):
            self.parser.error("A schedule needs an optimizer and no lr_scheduler. `--schedule null` removes it.")

    def after_instantiate_classes(self) -> None:
        # Lightning records each link as a hyperparameter, and would pass it to any model that a checkpoint restores.
        for argument in _LINKS.keys() - self._get(self.config, "model").get("init_args", {}).keys():
            self.model.hparams.pop(argument, None)

    def configure_optimizers(  # type: ignore[override]
        self, lightning_module: LightningModule, optimizer: Optimizer, lr_scheduler: Any = None
    ) -> Any:
        if (schedule := self._get(self.config_init, "schedule")) is None:
            return super().configure_optimizers(lightning_module, optimizer, lr_scheduler)
        steps = lightning_module.trainer.estimated_stepping_batches
        require(math.isfinite(steps), "a run with a schedule", steps, "limited by max_epochs or max_steps")
        scheduler = LambdaLR(optimizer, lambda step: schedule.factor(step / max(1, steps)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def predict(self, return_predictions: bool | None, **arguments: Any) -> None:
        """Nobody receives the predictions, and a whole set of them may not fit in memory."""
        self.trainer.predict(return_predictions=False, **arguments)


def run(args: list[str] | None = None) -> None:
    TrainingCLI(sys.argv[1:] if args is None else args)


def _model_flags(args: list[str]) -> list[str]:
    pairs = itertools.pairwise([*args, ""])
    return [flag if "=" in flag else f"{flag}={value}" for flag, value in pairs if flag.startswith("--model.")]
