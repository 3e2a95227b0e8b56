"""A checkpoint as data. Nothing that it names is imported, and only visionfeed's own classes are built from it."""

import inspect
import os
import pickle
import shlex
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from visionfeed import models
from visionfeed.core.lightning.description import Description
from visionfeed.core.listing.source import absolute
from visionfeed.core.loading.stream import check_version
from visionfeed.errors import DatasetError, StrPath
from visionfeed.models.base import MODEL_KEY, MODEL_RECORD_VERSION, ReferenceModel

_MODELS: dict[str, type[ReferenceModel[Any]]] = {
    model.__name__: model
    for model in (models.SegmentationModel, models.DetectionModel, models.StereoModel, models.ClassificationModel)
}
_FOR_FIRST_WEIGHTS = "checkpoint_path", "pretrained_cfg", "pretrained_cfg_overlay", "cache_dir"  # among timm's options
_WHICH_FILE = "Give a file that `fit` has saved, such as lightning_logs/version_0/checkpoints/best.ckpt"


class NeedsLongCommand(Exception):
    """The checkpoint is sound, but cannot be used without its config. The message says why."""


class Checkpoint:
    def __init__(self, path: StrPath) -> None:
        self.path = absolute(path)
        self._contents = _load(self.path)

    @property
    def weights(self) -> Mapping[str, Tensor]:
        weights: Mapping[str, Tensor] = self._contents["state_dict"]
        return weights

    @property
    def classes(self) -> list[str] | None:
        """None if it does not hold the state of one of our DataModules."""
        return self._data_state.get("classes")

    def require_self_contained(self) -> None:
        self.description()
        self.model_arguments(self.model_type())

    def description(self) -> Description:
        """That of the DataModule that it was trained with."""
        state = self._data_state
        if not state:
            raise NeedsLongCommand("it does not hold the state of a visionfeed DataModule")
        check_version(state)
        if "description" not in state:
            raise NeedsLongCommand("it was saved by visionfeed 0.1.0, which did not store how images are prepared")
        description: Description = state["description"]
        if description["own_code"]:
            raise NeedsLongCommand(f"it needs your own code: {', '.join(description['own_code'])}")
        return description

    def model_type(self) -> type[ReferenceModel[Any]]:
        record = self._contents.get(MODEL_KEY)
        if record is None or record.get("own"):
            raise NeedsLongCommand("it needs your own code: its model is not one of visionfeed's")
        if record["version"] > MODEL_RECORD_VERSION or record["name"] not in _MODELS:
            raise DatasetError(self.path, "was saved by a later release", "Upgrade visionfeed", "checkpoint")
        return _MODELS[record["name"]]

    def model_arguments(self, model_type: type) -> dict[str, Any]:
        """Those that build its network again, with no file or download for the backbone's first weights."""
        stored = self._contents.get("hyper_parameters", {})
        accepted = inspect.signature(model_type).parameters
        arguments = {name: value for name, value in stored.items() if name in accepted}
        if ":" in arguments.get("backbone", ""):
            raise NeedsLongCommand(f"its backbone is defined outside of timm, at {arguments['backbone']!r}")
        if options := arguments.get("backbone_args"):
            arguments["backbone_args"] = {name: it for name, it in options.items() if name not in _FOR_FIRST_WEIGHTS}
        return arguments | {"pretrained": False}

    @property
    def _data_state(self) -> Mapping[str, Any]:
        """Lightning keeps it under the name of the DataModule's class, which may be a user's."""
        states = (value for value in self._contents.values() if isinstance(value, dict))
        return next((state for state in states if state.keys() >= {"version", "classes", "recipe"}), {})


def long_command(command: str, checkpoint: Checkpoint, folder: str) -> str:
    """What does the work of `predict CKPT DIR` or `test CKPT DIR` with any checkpoint."""
    saved_config = checkpoint.path.parent.parent / "config.yaml"
    config = str(saved_config) if saved_config.is_file() else "CONFIG.yaml"
    flags = ["--config", config, "--ckpt_path", str(checkpoint.path), f"--data.{command}_dataset", folder]
    return shlex.join(["visionfeed", command, *flags])


def require_checkpoint_file(path: StrPath) -> None:
    """The checks that need no loading."""
    if not os.path.isfile(path):
        cause = "is a folder, not a checkpoint" if os.path.isdir(path) else "does not exist"
        raise DatasetError(path, cause, _WHICH_FILE, "checkpoint")
    if not zipfile.is_zipfile(path):  # as torch.save writes it
        raise DatasetError(path, "is not a checkpoint, or is cut short", _WHICH_FILE, "checkpoint")


def _load(path: Path) -> Mapping[str, Any]:
    require_checkpoint_file(path)
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        cause = "holds Python objects beside its weights, and loading those could run any code"
        remedy = "If you trust the file, load it in Python, as in torch.load(path, weights_only=False)"
        raise DatasetError(path, cause, remedy, "checkpoint") from None
    except (RuntimeError, EOFError):
        raise DatasetError(path, "is not a checkpoint, or is damaged", _WHICH_FILE, "checkpoint") from None
    if not isinstance(contents, dict) or "state_dict" not in contents:
        raise DatasetError(path, "is a file of torch, but not a Lightning checkpoint", _WHICH_FILE, "checkpoint")
    return contents
