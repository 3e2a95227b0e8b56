"""The DataModule that a command line describes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml
from jsonargparse import ArgumentParser
from lightning.pytorch import LightningDataModule

from visionfeed.cli import command_line
from visionfeed.cli.configs import is_inline
from visionfeed.cli.remedies import name_flags_for
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.lightning.sets import new_catalog
from visionfeed.core.listing.recognition.other_tasks import better_matches, naming_tasks
from visionfeed.core.task import Task
from visionfeed.errors import DatasetError
from visionfeed.formats.files import Files
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.text import read_yaml
from visionfeed.storage import absolute, is_url
from visionfeed.tasks import DATAMODULES

Section = dict[str, Any]  # the `data` of a config

SOURCES = {
    source.__name__: (module, source) for module in DATAMODULES.values() for source in module.task_description.sources
}


def from_configs(files: Sequence[str], overrides: Sequence[str]) -> AnyDataModule:
    """Only the `data` sections count, so no model is imported or built."""
    sections = sections_of(files)
    if not sections:
        raise DatasetError(files[0], "has no `data` section", "Give a training config, or a task and a path", "config")
    return instantiate(sections, overrides)


def from_path(kind: str, path: str, overrides: Sequence[str]) -> AnyDataModule:
    """`kind` is a task, which recognises the layout, or the name of a source."""
    return instantiate([section_for_path(kind, path, overrides)], overrides)


def datamodule_for(kind: str) -> type[AnyDataModule]:
    return DATAMODULES[kind] if kind in DATAMODULES else SOURCES[kind][0]


def section_for_path(kind: str, path: str, overrides: Sequence[str]) -> Section:
    """The path stays bare, unless the overrides set arguments of its source."""
    root = path if is_url(path) else str(absolute(path))  # or a folder called 2007 would be read as a number
    datamodule = datamodule_for(kind)
    if kind in SOURCES:
        return _described(datamodule, dataset=_described(SOURCES[kind][1], root=root))
    names_a_source = any(flag.partition("=")[0] == "--data.dataset" for flag in overrides)
    sets_source_arguments = any(flag.startswith(("--data.dataset.", "--data=")) for flag in overrides)
    if sets_source_arguments and not names_a_source:
        options, _ = command_line.split_section(overrides, "data.storage_options")
        (source,) = map(type, new_catalog(instantiate([_described(datamodule, dataset=root)], options)).all_sources())
        return _described(datamodule, dataset=_described(source, root=root))
    return _described(datamodule, dataset=root)


def sections_of(configs: Sequence[str]) -> list[Section]:
    contents = [yaml.safe_load(config) if is_inline(config) else read_yaml(config) for config in configs]
    return [config["data"] for config in contents if isinstance(config, dict) and config.get("data")]


def instantiate(sections: Sequence[Section], overrides: Sequence[str]) -> AnyDataModule:
    parser = ArgumentParser(prog="visionfeed", exit_on_error=False)
    parser.add_argument("--config", action="config")
    parser.add_subclass_arguments(LightningDataModule, "data", required=True)
    configs = [f"--config={yaml.safe_dump({'data': section})}" for section in sections]
    dm: AnyDataModule = parser.instantiate(parser.parse_args([*configs, *overrides])).data
    name_flags_for(dm)
    return dm


@contextmanager
def suspecting_the_task(task: Task[Any, Any], path: str) -> Iterator[None]:
    """A loose layout may take another task's dataset for its own, and then fail for a reason that misleads."""
    try:
        yield
    except DatasetError as error:
        others = better_matches(Files(dataset_root(path)), task.sources[0])
        if not others:
            raise
        cause = f"cannot be read for {task.name}; {naming_tasks(others)}"
        raise DatasetError(absolute(path), cause, "Check the task and the folder", "layout") from error


def _described(cls: type, **arguments: Any) -> Section:
    return {"class_path": f"{cls.__module__}.{cls.__name__}", "init_args": arguments}
