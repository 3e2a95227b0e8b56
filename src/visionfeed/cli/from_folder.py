"""`fit TASK DIR`: LightningCLI's `fit`, with a preset that is fitted to the folder's data."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.cli import command_line, configs, data, messages, training
from visionfeed.cli.stored_arguments import is_plain
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.lightning.resuming import use_split_of
from visionfeed.core.lightning.sets import cache_no_pixels, new_catalog, samples_in_a_pass
from visionfeed.core.lightning.sharing import handed_down
from visionfeed.core.samples.cache.layout import default_folder
from visionfeed.errors import BadArgument, DatasetError, examples, printable
from visionfeed.formats.text import read_yaml
from visionfeed.models.checkpoints import Checkpoint, NotSelfContained
from visionfeed.tasks import DATAMODULES

PRESETS = Path(__file__).parent / "presets"

_LARGEST_BATCH = 16
_SMALLEST_BATCH = 4  # for the sake of batch norm, unless there are fewer images
_LEAST_STEPS = 8  # in an epoch, or a few images would be seen too seldom to learn from
_IN_THE_SUMMARY = r"\w+: (.* is read as \w+|\S+ has [\d,]+ samples?|the training images hold .*)$"
_NETWORK_ARGUMENTS = "backbone", "backbone_args", "width"


def fit(args: Sequence[str]) -> None:
    kind, folder = _kind_and_folder(command_line.positionals(args))
    flags = args[2:]
    data_flags, _ = command_line.split_section(flags, "data")
    task = data.datamodule_for(kind).task_description

    preset = _preset(task.name, flags)
    data_arguments = preset["data"]["init_args"]
    data_arguments |= data.section_for_path(kind, folder, data_flags)["init_args"]
    users_sections = data.sections_of(command_line.values_of(flags, *configs.FLAGS))
    _refuse_second_dataset(users_sections)
    dm = data.instantiate([preset["data"], *users_sections], data_flags)
    cache_no_pixels(dm)  # the DataModule that trains opens the cache
    resumed = _resumed_state(dm, flags)
    left_open = {name for name in ("tile", "cache") if not _is_given(name, users_sections, data_flags)}
    fitted, is_multi_label = handed_down(dm, "preset", partial(_fitted_to_data, dm, folder, resumed, left_open))
    data_arguments |= fitted
    _use_tile(dm, fitted.get("tile"))  # on the other ranks
    if is_multi_label:
        preset["best"]["metric"] = "map"

    with messages.without_lightnings_advice(), messages.without_lines(_IN_THE_SUMMARY):
        training.run(["fit", "--config", yaml.safe_dump(preset, default_flow_style=True), *flags], listed=dm)


def _fitted_to_data(
    dm: AnyDataModule, folder: str, resumed: Mapping[str, Any], left_open: set[str]
) -> tuple[dict[str, Any], bool]:
    """The arguments that suit the data, and whether it is multi-label. The user has not set those in `left_open`."""
    with messages.without_lines(_IN_THE_SUMMARY), data.suspecting_the_task(dm.task_description, folder):
        tile, reason = _chosen_tile(dm, resumed) if "tile" in left_open else (None, "")
        _use_tile(dm, tile)
        fitted: dict[str, Any] = {"tile": tile} if tile else {}
        lines = _summary(dm, reason)
    wants_cache = "Tiles" in lines and "cache" in left_open  # or each tile would decode its whole image
    if wants_cache and not new_catalog(dm).contains(default_folder()):
        fitted["cache"] = True
        lines["Cache"] = f"{default_folder()}, since tiles are read from it. `--data.cache false` does without"
    rank_zero_info("\n".join(f"{title:12}{printable(text)}" for title, text in lines.items()))
    return fitted | _batches(dm), bool(getattr(dm, "multi_label", False))


def _use_tile(dm: Any, tile: int | None) -> None:
    """Setting it again would have the data listed again."""
    if tile and dm.tile != tile:
        dm.tile = tile


def _preset(task: str, flags: Sequence[str]) -> dict[str, Any]:
    """Another recipe or model has its own defaults, and does not inherit the preset's arguments."""
    preset: dict[str, Any] = read_yaml(PRESETS / f"{task}.yaml")
    preset["model"]["init_args"] |= _network_to_start_from(task, flags)
    sections = {"--data.recipe": preset["data"]["init_args"]["recipe"], "--model": preset["model"]}
    for flag, section in sections.items():
        if any(_names_another_class(value, section["class_path"]) for value in command_line.values_of(flags, flag)):
            del section["init_args"]
    return preset


def _names_another_class(value: str, class_path: str) -> bool:
    is_name = all(part.isidentifier() for part in value.split(".")) and not os.path.isfile(value)
    return is_name and value.rpartition(".")[2] != class_path.rpartition(".")[2]


def _kind_and_folder(given: Sequence[str]) -> tuple[str, str]:
    tasks = ", ".join(DATAMODULES)
    if len(given) != 2:
        raise BadArgument(f"give a task and one folder, as in `visionfeed fit detection DIR`. The tasks are {tasks}")
    kind, folder = given
    known = [*DATAMODULES, *data.SOURCES]
    if kind not in known:
        nearest = get_close_matches(kind, known, n=1)
        suggestion = f" Did you mean {nearest[0]}?" if nearest else ""
        raise BadArgument(f"{kind!r} is not a task.{suggestion} The tasks are {tasks}")
    return kind, folder


def _refuse_second_dataset(sections: Sequence[data.Section]) -> None:
    for section in sections:
        dataset = section.get("init_args", section).get("dataset")
        sets_only_arguments = isinstance(dataset, dict) and "root" not in dataset.get("init_args", dataset)
        if dataset is not None and not sets_only_arguments:
            raise BadArgument(
                "the config names a dataset too, which would replace the folder. Remove `dataset` from the config,"
                " or leave out the task and the folder"
            )


def _resumed_state(dm: AnyDataModule, flags: Sequence[str]) -> Mapping[str, Any]:
    """Its split is put to use: the batch size and the epoch's length follow from the number of training images."""
    paths = command_line.values_of(flags, "--ckpt_path")
    state = Checkpoint(paths[-1]).data_state if paths and os.path.isfile(paths[-1]) else {}
    if stream := state.get("stream"):
        use_split_of(dm, stream)
    return state


def _is_given(name: str, sections: Sequence[data.Section], data_flags: Sequence[str]) -> bool:
    """Whether the user sets this argument of the DataModule, if only to null."""
    in_a_config = any(name in section.get("init_args", section) for section in sections)
    pattern = rf"^--data(\.init_args)?\.{name}\b|\b{name}\W?:"  # a flag, or a key in a flag's mapping
    return in_a_config or any(re.search(pattern, flag) for flag in data_flags)


def _chosen_tile(dm: AnyDataModule, resumed: Mapping[str, Any]) -> tuple[int | None, str]:
    """With the reason for it."""
    if resumed:
        return resumed.get("tile"), ", as in the checkpoint"
    tiling = dm.task_description.needed_tiling(dm.train_set)
    if tiling is None:
        return None, ""
    return tiling.tile, f", since the data {tiling.problem.cause}. `--data.tile null` trains on whole images"


def _summary(dm: AnyDataModule, reason_for_tiles: str) -> dict[str, str]:
    """Listing every set now also brings up any fault of the data before the training, and not after it."""
    tests = [] if dm.test_sets is dm.val_sets else dm.test_sets
    uses = {"Training": [dm.train_set], "Validation": dm.val_sets, "Test": tests}
    sources = new_catalog(dm).all_sources()
    lines = {"Layout": "; ".join(f"{type(source).__name__}, at {source.root}" for source in sources)}
    if classes := dm.task_description.object_classes(dm.classes):
        lines["Classes"] = f"{len(classes)} ({examples(classes, 10)})"
    for use, sets in uses.items():
        counts = [_counted(len(dataset), dataset.name) for dataset in sets]
        lines[use] = ", ".join(counts) or "none"
    if tile := dm.train_set.recipe._tile:
        lines["Tiles"] = f"{samples_in_a_pass(dm):,} of {tile}x{tile} pixels in an epoch{reason_for_tiles}"
    return lines


def _counted(count: int, set_name: str) -> str:
    images = "1 image" if count == 1 else f"{count:,} images"
    if set_name == "train":
        return images
    return f"{images}, held out of training" if set_name.endswith("holdout") else f"{images} in {set_name}"


def _batches(dm: AnyDataModule) -> dict[str, int]:
    """A batch and an epoch that suit the number of images. What the user has set is kept."""
    count = samples_in_a_pass(dm)
    settings = {}
    batch_size = dm.batch_size or dm.global_batch_size
    if batch_size is None:
        largest = min(_LARGEST_BATCH, dm.task_description.batch_size, max(count, 2))
        batch_size = settings["batch_size"] = min(largest, max(_SMALLEST_BATCH, count // 4))
    if math.ceil(count / batch_size) < _LEAST_STEPS:
        settings["steps_per_epoch"] = _LEAST_STEPS
    return settings


def _network_to_start_from(task: str, flags: Sequence[str]) -> dict[str, Any]:
    """With `--init_from`, the checkpoint's network takes the place of the preset's."""
    paths = command_line.values_of(flags, "--init_from")
    if not paths or paths[-1] == "null":
        return {}
    checkpoint = Checkpoint(paths[-1])
    try:
        trained_for = checkpoint.description()["task"]
        stored = checkpoint.model_arguments(checkpoint.model_type())
    except NotSelfContained:
        return {}
    if trained_for != task:
        raise DatasetError(checkpoint.path, f"was trained for {trained_for}", f"Give one for {task}", "checkpoint")
    if not is_plain(options := stored.get("backbone_args")):
        cause = f"has {options!r} for its model's 'backbone_args', which could name code or a download"
        remedy = "If you trust the value, put it into a config, and train from that"
        raise DatasetError(checkpoint.path, cause, remedy, "checkpoint")
    return {name: stored[name] for name in _NETWORK_ARGUMENTS if name in stored}
