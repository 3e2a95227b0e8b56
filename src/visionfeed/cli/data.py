"""The DataModule that a tool's command line describes."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from jsonargparse import ArgumentParser
from lightning.pytorch import LightningDataModule

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.recognition.layouts import recognize
from visionfeed.errors import DatasetError
from visionfeed.formats.text import read_yaml
from visionfeed.tasks import DATAMODULES

SOURCES = {
    source.__name__: (module, source) for module in DATAMODULES.values() for source in module.task_description.sources
}


def split_overrides(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The tool's own arguments, and the `--data.…` ones with their values."""
    own: list[str] = []
    overrides: list[str] = []
    value_follows = False
    for arg in args:
        is_flag = arg.startswith(("--data.", "--data="))
        (overrides if is_flag or value_follows else own).append(arg)
        value_follows = is_flag and "=" not in arg
    return own, overrides


def from_configs(files: Sequence[str], overrides: Sequence[str]) -> DataModule[Any]:
    """Only the `data` sections count, so no model is imported or built."""
    if not (sections := list(_data_sections(files))):
        raise DatasetError(files[0], "has no `data` section", "Give a training config, or a task and a path", "config")
    return _instantiate(sections, overrides)


def from_path(kind: str, path: str, overrides: Sequence[str]) -> DataModule[Any]:
    """`kind` is a task, which recognises the layout, or the name of a source."""
    root = os.path.abspath(os.path.expanduser(path))  # or a folder called 2007 would be read as a number
    names_a_source = any(flag.partition("=")[0] == "--data.dataset" for flag in overrides)
    sets_source_arguments = any(flag.startswith(("--data.dataset.", "--data=")) for flag in overrides)
    if kind in DATAMODULES and sets_source_arguments and not names_a_source:
        kind = type(recognize(root, DATAMODULES[kind].task_description.sources)).__name__
    if kind in DATAMODULES:
        return _instantiate([_described(DATAMODULES[kind], dataset=root)], overrides)
    module, source = SOURCES[kind]
    return _instantiate([_described(module, dataset=_described(source, root=root))], overrides)


def _data_sections(files: Sequence[str]) -> Iterator[Any]:
    for config in map(read_yaml, files):
        if isinstance(config, dict) and config.get("data"):
            yield config["data"]


def _described(cls: type, **arguments: Any) -> dict[str, Any]:
    return {"class_path": f"{cls.__module__}.{cls.__name__}", "init_args": arguments}


def _instantiate(sections: Sequence[Any], overrides: Sequence[str]) -> DataModule[Any]:
    parser = ArgumentParser(prog="visionfeed", exit_on_error=False)
    parser.add_argument("--config", action="config")
    parser.add_subclass_arguments(LightningDataModule, "data", required=True)
    configs = [f"--config={yaml.safe_dump({'data': section})}" for section in sections]
    dm: DataModule[Any] = parser.instantiate(parser.parse_args([*configs, *overrides])).data
    return dm
