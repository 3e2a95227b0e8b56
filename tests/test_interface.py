"""What a release offered keeps working. Each folder of releases/ is a record, and is never edited after its release.

The stereo checkpoint's large tensors are one repeated number each, which keeps the file small.

What has become public since the last release is in unreleased_interface.txt. `python -m tests.test_interface` rewrites
that list; review its diff, since a name in it is kept for ever once it is released. At a release, add its lines to the
last release's interface.txt in a new folder, and empty it.
"""

import argparse
import enum
import inspect
import json
import typing
from importlib import import_module
from pathlib import Path

import pytest
from lightning.pytorch import Callback
from lightning.pytorch.cli import LightningArgumentParser
from PIL import Image

from tests.harness import TASKS
from tests.released import copy_config
from visionfeed import Context
from visionfeed.cli import commands, main
from visionfeed.cli.training import TrainingCLI
from visionfeed.core.loading.train_loader import TrainLoader
from visionfeed.tools import synthetic

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())
MADE_BY_THE_LOADER = [Context]  # so its constructor is not public
UNRELEASED = Path(__file__).parent / "unreleased_interface.txt"
PACKAGES = ["visionfeed", *(f"visionfeed.{name}" for name in (*TASKS, "imaging", "models", "tools"))]


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        if parameter.name != "self":
            yield f"{name}({place}: {parameter.name}{default})"


def members(name, cls):
    for owner in (base for base in cls.__mro__ if base.__module__.startswith("visionfeed")):
        for member, value in vars(owner).items():
            is_method = inspect.isfunction(value) or inspect.ismethoddescriptor(value) or isinstance(value, property)
            if is_method and not member.startswith("_") and getattr(cls, member) is not None:
                yield f"{name}.{member}"
                if inspect.isfunction(value):
                    yield from parameters(f"{name}.{member}", getattr(cls, member))


def interface():
    """One fact to a line: a name, an argument with its place and default, a batch key or a flag."""
    seen = set()
    for package in map(import_module, PACKAGES):
        for short in package.__all__:
            yield (name := f"{package.__name__}.{short}")
            if (value := getattr(package, short)) in seen:
                continue
            seen.add(value)
            if typing.is_typeddict(value):
                yield from (f"{name}[{key!r}]" for key in value.__annotations__)
                continue
            if isinstance(value, enum.EnumType):
                yield from (f"{name}.{member.name}" for member in value)
                continue
            if value not in MADE_BY_THE_LOADER:
                yield from parameters(name, value)
            if inspect.isclass(value):
                yield from members(name, value)
    yield from (f"loader.{name}" for name in vars(TrainLoader) if not name.startswith("_"))
    yield from flags("visionfeed", commands._parser())
    added_to_lightning = Unlinked(add_help=False, print_config=None)
    TrainingCLI.add_arguments_to_parser(None, added_to_lightning)
    yield from flags("visionfeed fit", added_to_lightning)


class Unlinked(LightningArgumentParser):
    def link_arguments(self, *args, **kwargs):
        """It has no model and no data."""


def flags(command, parser):
    for action in parser._actions:
        if command != "visionfeed":
            yield from (f"{command} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from flags(f"{command} {name}", subparser)


def recorded(release):
    return set((release / "interface.txt").read_text().splitlines())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_nothing_that_was_released_is_gone_or_changed(release):
    assert recorded(release) - set(interface()) == set()


def unreleased():
    return sorted(set(interface()) - set().union(*map(recorded, RELEASES)))


def test_nothing_is_public_by_accident():
    assert unreleased() == UNRELEASED.read_text().splitlines()


def test_help_explains_every_argument():
    for package in map(import_module, PACKAGES):
        for cls in (getattr(package, name) for name in package.__all__):
            if inspect.isclass(cls) and not issubclass(cls, dict | tuple | Exception | enum.Enum | Context):
                explained = "".join(base.__doc__ or "" for base in cls.__mro__)
                assert [name for name in inspect.signature(cls).parameters if f"{name}: " not in explained] == [], cls


@pytest.mark.filterwarnings("error:The recipe differs")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_config_and_checkpoint_resume(release, task, tmp_path, monkeypatch):
    """Each was saved after step 2 of a run on the demo's data. `step3.json` has what that run's step 3 was fed."""
    monkeypatch.chdir(tmp_path)
    synthetic.write_all(tmp_path / "data")
    fed = []
    monkeypatch.setattr(
        Callback, "on_train_batch_start", lambda self, trainer, model, batch, _: fed.append(batch["index"])
    )
    copy_config(release / f"{task}.yaml", "config.yaml")
    cli = TrainingCLI(["fit", "--config=config.yaml", f"--ckpt_path={release / task}.ckpt"])
    assert cli.trainer.global_step == 3
    assert fed[0].tolist() == json.loads((release / "step3.json").read_text())[task]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)  # those of 0.1.0 need their config
def test_a_released_checkpoint_predicts_alone(release, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (400, 300)).save("photo.png")
    main(["predict", f"{release / task}.ckpt", "photo.png", "--data.num_workers=0"])
    assert Image.open("predictions/photo.drawn/photo.jpg").size == (400, 300)


if __name__ == "__main__":
    UNRELEASED.write_text("".join(f"{line}\n" for line in unreleased()))
