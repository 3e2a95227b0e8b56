"""`predict CKPT PHOTOS` and `test CKPT DIR`, which need neither the config nor the training data."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser

from visionfeed.cli import command_line, data, messages
from visionfeed.cli.checkpoints import long_command
from visionfeed.cli.progress_bar import with_progress_bar
from visionfeed.cli.training import LINKS, as_list
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.lightning.description import arguments_from
from visionfeed.core.lightning.trained_images import keep_out_trained_images
from visionfeed.errors import BadArgument, DatasetError, examples
from visionfeed.models import PredictionWriter, ReportWriter
from visionfeed.models.checkpoints import Checkpoint, NotSelfContained

_TRAINER_DEFAULTS: dict[str, Any] = {"devices": 1, "logger": False, "enable_checkpointing": False}
_WRITER_DEFAULTS: dict[str, Any] = {"draw": True}


class Restored(NamedTuple):
    trainer: Trainer
    model: LightningModule
    dm: AnyDataModule


def predict(args: Sequence[str]) -> None:
    with messages.without_lightnings_advice():
        trainer, model, dm = _restore("predict", args)
        trainer.predict(model, datamodule=dm, return_predictions=False)


def test(args: Sequence[str]) -> None:
    with messages.without_lightnings_advice():
        trainer, model, dm = _restore("test", args)
        with data.suspecting_the_task(dm.task_description, args[1]):
            dm.setup("test")
        trainer.test(model, datamodule=dm)


def _restore(command: str, args: Sequence[str]) -> Restored:
    given = command_line.positionals(args)
    if len(given) != 2:
        raise BadArgument(f"give a checkpoint and one folder, as in `visionfeed {command} best.ckpt DIR`")
    checkpoint, folder = Checkpoint(given[0]), given[1]
    data_flags, other_flags = command_line.split_section(args[2:], "data")
    try:
        checkpoint.require_self_contained()
    except NotSelfContained as reason:
        raise BadArgument(
            f"{checkpoint.path} cannot be used alone, because {reason}. With its config and its training data, run:\n"
            f"  {long_command(command, checkpoint, folder)}"
        ) from None

    options = _options(command, checkpoint.model_type(), other_flags)
    dm = _datamodule(command, checkpoint, folder, data_flags)
    model = checkpoint.model(**options["model"])
    writers: list[Callback] = [PredictionWriter(**_WRITER_DEFAULTS | options["predictions"])]
    if options["report"]:
        writers.append(ReportWriter(options["report"]))
    return Restored(_trainer(writers, options["trainer"]), model, dm)


def _options(command: str, model_type: type, flags: Sequence[str]) -> dict[str, Any]:
    """Only what the flags give. The parser never sees the checkpoint, since it builds any class that a value names."""
    parser = LightningArgumentParser(prog=f"visionfeed {command} CKPT DIR", exit_on_error=False)
    sections = {"trainer": Trainer, "model": model_type, "predictions": PredictionWriter}
    for section, cls in sections.items():
        parser.add_class_arguments(cls, section, skip=set(LINKS), instantiate=False, fail_untyped=False)
    if command == "test":
        parser.add_argument("--report", metavar="FOLDER", help="Write a page of the model's errors there.")
    parsed = parser.instantiate(parser.parse_args(list(flags), defaults=False))
    options: dict[str, Any] = {section: parsed[section].as_dict() if section in parsed else {} for section in sections}
    return options | {"report": parsed.get("report")}


def _datamodule(command: str, checkpoint: Checkpoint, folder: str, flags: Sequence[str]) -> AnyDataModule:
    """The flags describe the folder as if it were the `dataset`, whose place the checkpoint's classes then take."""
    description = checkpoint.description()
    _refuse_flags_without_effect(flags)
    dm = data.from_path(description["task"], folder, flags)
    setattr(dm, f"{command}_dataset", dm.dataset)
    for name, stored in arguments_from(description, dm.task_description, checkpoint.path).items():
        setattr(dm, name, _combined(name, stored, from_flags=getattr(dm, name)))
    if command == "test" and hasattr(dm, "join_classes"):
        dm.join_classes = True  # so that the folder may have fewer classes, or another order
    _require_trained_classes(dm, checkpoint)
    if command == "test":
        with data.suspecting_the_task(dm.task_description, folder):
            keep_out_trained_images(dm, checkpoint.data_state)
    return dm


def _refuse_flags_without_effect(flags: Sequence[str]) -> None:
    for flag in flags:
        name = flag.partition("=")[0]
        keys = set(re.findall(r"\w+", flag if name == "--data" else name)) if flag.startswith("--") else set()
        if "recipe" in keys:
            raise BadArgument(f"{name}: the checkpoint fixes the recipe. To use another, train with it")
        if keys & {"val_dataset", "test_dataset", "predict_dataset"}:
            raise BadArgument(f"{name}: this command reads only the folder that follows the checkpoint")


def _combined(name: str, stored: Any, from_flags: Any) -> Any:
    if name == "class_map" and from_flags:
        return (stored or {}) | from_flags
    if name in ("pixel_range", "pad_to_multiple", "keep_classes", "tile") and from_flags:
        return from_flags
    return stored


def _require_trained_classes(dm: AnyDataModule, checkpoint: Checkpoint) -> None:
    trained = checkpoint.classes or []
    if dm.classes != trained:
        cause = f"was trained on the classes {examples(trained)}, which the flags change to {examples(dm.classes)}"
        remedy = "Map only the folder's own class names, onto those of the checkpoint or to null"
        raise DatasetError(checkpoint.path, cause, remedy, "checkpoint")


def _trainer(writers: list[Callback], options: dict[str, Any]) -> Trainer:
    arguments = _TRAINER_DEFAULTS | options
    callbacks = [*writers, *as_list(options.get("callbacks"))]
    arguments["callbacks"] = with_progress_bar(callbacks, options.get("enable_progress_bar"))
    return Trainer(**arguments)
