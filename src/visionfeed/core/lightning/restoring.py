"""A DataModule from a checkpoint: with its training data if that is at hand, and else with what is stored of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from lightning.pytorch.core.saving import _load_state

from visionfeed import storage
from visionfeed.core.lightning import resuming
from visionfeed.core.lightning.arguments import LOADER_ARGUMENTS
from visionfeed.core.lightning.checkpoint_file import data_state_of
from visionfeed.core.lightning.description import arguments_from, description_in
from visionfeed.core.lightning.pixel_values import PixelValues
from visionfeed.core.lightning.remotes import given_paths
from visionfeed.core.lightning.trained_images import keep_out_trained_images
from visionfeed.core.loading.selection import selection_of
from visionfeed.core.loading.stream import check_version
from visionfeed.core.origin import is_built_in
from visionfeed.errors import BadArgument, DatasetError

DataT = TypeVar("DataT", bound=PixelValues[Any])

_KEPT = (LOADER_ARGUMENTS - {"download"}) | {"recipe", "eval_transform"}  # of the stored arguments, without the data
_WITHOUT_DATA = dict.fromkeys(("val_dataset", "test_dataset", "predict_dataset", "folds", "dataset_weights")) | {
    "fold": 0
}
_GIVE_THE_DATA = "To train or validate, give load_from_checkpoint the dataset and whatever else it lacks"


def restored(cls: type[DataT], checkpoint: Mapping[str, Any], path: Path, given: Mapping[str, Any]) -> DataT:
    """`given` has the arguments that replace the stored ones."""
    name, state = data_state_of(checkpoint)
    if not state:
        remedy = "Give one of a Trainer that was given the DataModule, and not only its loaders"
        raise DatasetError(path, "does not hold the state of a visionfeed DataModule", remedy, "checkpoint")
    check_version(state)
    cls = _class_for(cls, name, state, path)
    described = arguments_from(description_in(state, cls.task_description), cls.task_description, path)
    stored = dict(checkpoint.get(cls.CHECKPOINT_HYPER_PARAMS_KEY, {}))
    if cls._has_our_signature():
        _require_own_code(state, given, path)
        stored = {name: value for name, value in described.items() if name != "dataset"} | stored
    try:
        return _with_data(cls, stored, given, state)
    except (DatasetError, BadArgument) as error:
        if "dataset" in given:
            raise
        reason = str(error).rstrip(".")
    absence = DatasetError(path, f"was loaded without its training data ({reason})", _GIVE_THE_DATA, "checkpoint")
    described["dataset"] = replace(described["dataset"], absence=absence.args)
    return _without_data(cls, stored, given, state, described)


def _with_data(cls: type[DataT], stored: dict[str, Any], given: Mapping[str, Any], state: Mapping[str, Any]) -> DataT:
    """Nothing is fetched that only the checkpoint names."""
    if cls._has_our_signature() and "dataset" not in {*stored, *given}:
        raise BadArgument("it does not say where that is")
    dm = _constructed(cls, stored if "dataset" in given else stored | {"download": False}, given)
    urls = [url for url in given_paths(dm) if storage.is_url(storage.absolute(url))]
    if urls and cls._has_our_signature() and not given.keys() & {"dataset", "storage_options"}:
        raise BadArgument(f"{urls[0]} is read only if storage_options is given, which may be {{}}")
    dm.load_state_dict(dict(state))
    return dm


def _without_data(
    cls: type[DataT],
    stored: dict[str, Any],
    given: Mapping[str, Any],
    state: Mapping[str, Any],
    described: dict[str, Any],
) -> DataT:
    if cls._has_our_signature():
        dm = _constructed(cls, {name: stored[name] for name in stored.keys() & _KEPT} | described, given)
    else:  # a subclass's constructor decides what its arguments mean
        dm = _constructed(cls, stored, given)
        for name, value in (described | _WITHOUT_DATA | {"download": False}).items():
            if name not in given:
                setattr(dm, name, value)
    if hasattr(dm, "join_classes"):
        dm.join_classes = True  # so that a test_dataset may have fewer classes, or another order
    without_run = {key: value for key, value in state.items() if key != "stream"}
    resuming.load_state(dm, without_run | {"selection": selection_of(dm)})
    if state["version"] >= 3 or dm.test_dataset is not None:
        keep_out_trained_images(dm, state)
    return dm


def _constructed(cls: type[DataT], stored: dict[str, Any], given: Mapping[str, Any]) -> DataT:
    return cast(DataT, _load_state(cls, {cls.CHECKPOINT_HYPER_PARAMS_KEY: stored}, **given))


def _require_own_code(state: Mapping[str, Any], given: Mapping[str, Any], path: Path) -> None:
    """Without it, evaluation would get other pixels."""
    description = state.get("description", {})
    if "recipe" not in description and "recipe" not in given:
        settings = ", ".join(f"{name}={value}" for name, value in state["recipe"].items() if name != "recipe")
        recipe = f"{state['recipe']['recipe']}({settings})"
        raise BadArgument(f"recipe must be given as an argument, since {path} does not hold it. It was {recipe}")
    if "an eval_transform" in description.get("own_code", ()) and "eval_transform" not in given:
        raise BadArgument(f"eval_transform must be given as an argument, since {path} cannot hold your own code")


def _class_for(cls: type[DataT], name: str, state: Mapping[str, Any], path: Path) -> type[DataT]:
    """The base class stands for that of the checkpoint's task."""
    built_in = {it.task_description.name: it for it in _subclasses(PixelValues) if _is_a_tasks_class(it)}
    by_name = {it.__name__: task for task, it in built_in.items()}
    task = state.get("description", {}).get("task") or by_name.get(name)
    is_users_own = not is_built_in(cls)
    if name not in by_name and not is_users_own:
        raise BadArgument(f"{path} was trained with your own {name}; call that class's load_from_checkpoint")
    if not hasattr(cls, "task_description"):
        return cast(type[DataT], built_in[by_name[name]])
    if task not in (None, cls.task_description.name):
        cause = f"was trained for {task}, and not for {cls.task_description.name}"
        raise DatasetError(path, cause, "Load it with visionfeed.DataModule, which suits any task", "checkpoint")
    return cls


def _is_a_tasks_class(cls: type) -> bool:
    return "task_description" in vars(cls) and is_built_in(cls)


def _subclasses(cls: Any) -> Iterator[Any]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
