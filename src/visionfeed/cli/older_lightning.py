"""Two things that LightningCLI does by itself in Lightning 2.6, but not in 2.5.1."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI

_IS_OLDER = not hasattr(LightningCLI, "_parse_ckpt_path")


class CompatibleCLI(LightningCLI):
    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        """The model of a `--ckpt_path` is built with the arguments that it was trained with."""
        super().parse_arguments(parser, args)
        command = self.config.subcommand
        path = self.config[command].ckpt_path
        if _IS_OLDER and path and os.path.isfile(path) and (model := _saved_model(path)):
            self.config = parser.parse_object({command: {"model": model}}, self.config)

    def record_links(self, links: Mapping[str, str]) -> None:
        """Adds to a model's hyperparameters those of its arguments that were attributes of the data."""
        if not _IS_OLDER or "_class_path" not in self.model.hparams:  # the latter if the model saves none
            return
        for argument in links.keys() & inspect.signature(type(self.model)).parameters.keys():
            if self.model.hparams.get(argument) is None:
                self.model.hparams[argument] = getattr(self.datamodule, links[argument], None)


def _saved_model(path: str) -> dict[str, Any] | None:
    """As a config would name it."""
    saved = torch.load(path, map_location="cpu", weights_only=True).get("hyper_parameters", {})
    arguments = {name: value for name, value in saved.items() if name not in ("_class_path", "_instantiator")}
    if "_class_path" in saved:
        return {"class_path": saved["_class_path"], "dict_kwargs": arguments}
    return arguments or None
