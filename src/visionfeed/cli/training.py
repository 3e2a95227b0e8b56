"""`fit`, `validate`, `test` and `predict`, by LightningCLI."""

import inspect
import itertools
import math
import sys
import warnings
from pkgutil import resolve_name
from typing import Any

import yaml
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint as CheckpointCallback
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins import TorchCheckpointIO
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

import visionfeed.tasks  # noqa: F401 - jsonargparse finds short names only among imported classes
from visionfeed.cli import command_line, ending
from visionfeed.cli.best import Best
from visionfeed.cli.checkpoints import DataOnlyIO
from visionfeed.cli.init_from import init_from
from visionfeed.cli.progress_bar import with_progress_bar
from visionfeed.cli.remedies import name_flags_for
from visionfeed.cli.saved_config import SaveConfig
from visionfeed.cli.stored_arguments import arguments_to_restore
from visionfeed.core.lightning.checkpoint_file import load_checkpoint
from visionfeed.core.lightning.datamodule import AnyDataModule, DataModule
from visionfeed.core.lightning.taking_over import take_over
from visionfeed.errors import BadArgument, require
from visionfeed.models import PredictionWriter, ReportWriter
from visionfeed.models.checkpoints import Checkpoint
from visionfeed.models.schedule import Schedule

LINKS = {"num_classes": "num_classes", "priors": "prior_settings"}  # a model's argument, and the data's attribute
_FOUND_BY_LIGHTNING = "last", "hpc"  # as the ckpt_path of `fit`
_SHORT_FORMS = {
    "fit": "Without a config: `visionfeed fit TASK DIR`, followed by any of these flags.",
    "test": "Without a config: `visionfeed test CKPT DIR`, followed by --report, --data, --model and --trainer flags.",
    "predict": "Without a config: `visionfeed predict CKPT PHOTOS`, followed by --data, --model, --trainer and"
    " --predictions flags.",
}


class TrainingCLI(LightningCLI):
    """Takes any LightningModule, and tells it what it asks to know of the data."""

    def __init__(self, args: list[str], listed: AnyDataModule | None = None) -> None:
        """What `listed` has listed is not listed again, if the config describes the same data."""
        self._args, self._listed = args, listed
        epilogs = {command: {"epilog": text} for command, text in _SHORT_FORMS.items()}
        with warnings.catch_warnings():
            # Both are meant: `args` comes from sys.argv, and a config's optimizer replaces the model's default.
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            warnings.filterwarnings("ignore", ".*configure_optimizers` will be overridden")
            warnings.filterwarnings("ignore", ".*LeafSpec")  # between Lightning and torch
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")  # nothing is held out
            warnings.filterwarnings("ignore", "Be aware that when using `ckpt_path`.*(BestCheckpoint|'monitor': None)")
            super().__init__(
                datamodule_class=DataModule,
                subclass_mode_data=True,
                args=args,
                seed_everything_default=0,
                parser_kwargs={"exit_on_error": False, **epilogs},
                save_config_callback=SaveConfig,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for argument, attribute in LINKS.items():
            parser.link_arguments(f"data.{attribute}", f"model.init_args.{argument}", apply_on="instantiate")
        parser.add_lightning_class_args(PredictionWriter, "predictions")
        parser.add_argument(
            "--schedule",
            type=Schedule | None,
            help="Changes the optimizer's rate by step, as lr_scheduler does by epoch.",
        )
        parser.add_argument("--best", type=Best | None, help="Keeps the best and the last checkpoint of `fit`.")
        parser.add_argument(
            "--report",
            type=bool | str | None,
            help="A folder for a page of the model's errors, or true for one in the run's folder. `fit` writes it for"
            " its best checkpoint.",
        )
        parser.add_argument(
            "--init_from",
            type=str | None,
            help="Starts `fit` from this checkpoint's weights, which may be for other classes. Resuming ignores it.",
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        super().parse_arguments(parser, args)
        command = self.config.subcommand
        path = self.config[command].ckpt_path
        if path and not (command == "fit" and path in _FOUND_BY_LIGHTNING):
            self._restore_model_arguments(command, path)
        if not path and command != "fit" and "null" not in command_line.values_of(self._args, "--ckpt_path"):
            raise BadArgument(
                f"{command} needs trained weights. Give --ckpt_path, with a file that `fit` has saved."
                " For a model that loads its weights by itself, give --ckpt_path null"
            )

    def before_instantiate_classes(self) -> None:
        config = self.config[self.config.subcommand]
        if config.schedule and (config.get("lr_scheduler") or not config.get("optimizer")):
            self.parser.error("A schedule needs an optimizer and no lr_scheduler. `--schedule null` removes it.")
        if self.config.subcommand == "fit" and isinstance(config.report, str) and not config.best:
            self.parser.error("`fit` writes --report for its best checkpoint. Say which that is, with --best.metric.")
        if self._starts_from_weights() and config.model.get("init_args.pretrained"):
            config.model.init_args.pretrained = False  # they would be downloaded only to be replaced

    def instantiate_classes(self) -> None:
        """The links ask a new DataModule for its classes at once, so it has to take over as it is made."""
        if listed := self._listed:
            self.parser.add_instantiator(
                lambda cls, *args, **arguments: take_over(cls(*args, **arguments), listed),
                type(listed),
                subclasses=False,
                prepend=True,
            )
        super().instantiate_classes()
        name_flags_for(self.datamodule)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        best = self._get(self.config_init, "best")
        options = self._get(self.config_init, "trainer")
        callbacks = as_list(options.callbacks)
        has_own_checkpoints = any(isinstance(callback, CheckpointCallback) for callback in callbacks)
        if best and self.subcommand == "fit" and options.enable_checkpointing is not False and not has_own_checkpoints:
            callbacks += best.callbacks(self.datamodule)
        kwargs["callbacks"] = with_progress_bar(callbacks, options.enable_progress_bar)
        trainer = super().instantiate_trainer(**kwargs)
        if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
            trainer.strategy.checkpoint_io = DataOnlyIO()
        return trainer

    def after_instantiate_classes(self) -> None:
        self._record_links()
        if self._starts_from_weights():
            init_from(Checkpoint(self._get(self.config, "init_from")), self.model, self.datamodule)

    def before_test(self) -> None:
        if report := self._get(self.config_init, "report"):
            self.trainer.callbacks.append(ReportWriter(ending.report_folder(self.trainer, report)))  # type: ignore[attr-defined]

    before_validate = before_test

    def after_fit(self) -> None:
        if best := self._get(self.config_init, "best"):
            ending.sum_up(self.trainer, self.model, self.datamodule, best.metric, self._get(self.config_init, "report"))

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

    def _parse_ckpt_path(self) -> None:
        """Lightning 2.6 would import the classes that the checkpoint names."""

    def _restore_model_arguments(self, command: str, path: str) -> None:
        """The config names the class. Its arguments are the checkpoint's, unless flags give others."""
        stored = load_checkpoint(path).get("hyper_parameters", {})
        model = yaml.safe_load(self._parser(command).dump(self.config[command], skip_none=False))["model"]
        configured = model.get("init_args", {}) | model.get("dict_kwargs", {})
        flags = _model_flags(self._args)
        given = {flag.replace(".init_args", "").partition("=")[0].split(".")[1] for flag in flags}
        if command_line.values_of(self._args, "--model"):
            given.add("model")
        stored = {name: value for name, value in stored.items() if name not in LINKS}
        restored = arguments_to_restore(path, stored, resolve_name(model["class_path"]), configured, given)
        if restored:
            section = {"class_path": model["class_path"], "dict_kwargs": restored}
            self.config = self.parser.parse_object({command: {"model": section}}, self.config)
            self.config = self.parser.parse_args([command, *flags], self.config)

    def _record_links(self) -> None:
        """As hyperparameters, those that the model takes. Lightning 2.6 records all links, and 2.5 none."""
        hparams = self.model.hparams
        taken = self._get(self.config, "model").get("init_args", {}).keys()
        for argument, attribute in LINKS.items():
            if argument not in taken:
                hparams.pop(argument, None)
            if "_class_path" in hparams and argument in inspect.signature(type(self.model)).parameters:
                hparams[argument] = getattr(self.datamodule, attribute, None)

    def _starts_from_weights(self) -> bool:
        config = self.config[self.config.subcommand]
        return self.config.subcommand == "fit" and bool(config.init_from) and not config.ckpt_path


def run(args: list[str] | None = None, listed: AnyDataModule | None = None) -> None:
    TrainingCLI(sys.argv[1:] if args is None else args, listed)


def as_list(callbacks: Callback | list[Callback] | None) -> list[Callback]:
    """The Trainer takes its callbacks in any of these forms."""
    return [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())


def _model_flags(args: list[str]) -> list[str]:
    pairs = itertools.pairwise([*args, ""])
    return [flag if "=" in flag else f"{flag}={value}" for flag, value in pairs if flag.startswith("--model.")]
