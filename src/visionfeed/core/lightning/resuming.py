"""What a DataModule puts into a checkpoint, and how it goes on from there."""

import warnings
from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Trainer

from visionfeed.core.lightning import loop_state
from visionfeed.core.lightning.description import describe
from visionfeed.core.lightning.pixel_values import PixelValues
from visionfeed.core.lightning.plain_values import plain
from visionfeed.core.lightning.run import TrainingRun
from visionfeed.core.listing.splits.stored import StoredSplit, contents_of
from visionfeed.core.loading.selection import require_same_selection, selection_of
from visionfeed.core.loading.stream import STATE_VERSION, State, check_version
from visionfeed.core.samples.bands import as_stored
from visionfeed.errors import DatasetError, examples
from visionfeed.imaging.deep import FULL_DEPTH


def state_of(dm: PixelValues[Any]) -> dict[str, Any]:
    state = {
        "version": STATE_VERSION,
        "classes": list(dm.classes),
        "facts": plain(dm._catalog.facts),
        "recipe": dm.recipe.settings(),
        "selection": selection_of(dm),
        "tile": getattr(dm, "tile", None),
        "pixel_range": dm.pixel_range,
        "bit_depth": dm._bit_depth,
        "bands": as_stored(dm._bands_in_use),
        "description": describe(dm),
    }
    if dm.trainer and (run := _run_being_trained(dm, dm.trainer)):
        stream = run.stream(loop_state.trainer_shard(dm.trainer).ranks)
        state["stream"] = stream.state(*loop_state.next_position(dm.trainer))
        state["contents"] = contents_of(run.data.dataset.records) if run.data.split.trained else ""
    return state


def load_state(dm: PixelValues[Any], state: Mapping[str, Any]) -> None:
    check_version(state)
    may_use_other_data = loop_state.running(dm.trainer, "test") or loop_state.running(dm.trainer, "predict")
    if not may_use_other_data:
        require_same_selection(state, selection_of(dm))
    _require_same_classes(state["classes"], dm.classes)
    _require_same_meaning(state.get("facts", {}), plain(dm._catalog.facts))
    _warn_if_recipe_differs(state["recipe"], dm.recipe.settings())
    if state.get("tile") and getattr(dm, "tile", None) is None:
        setattr(dm, "tile", state["tile"])  # noqa: B010 - only some tasks have the argument
    _restore_pixel_range(dm, state)
    dm._use_normalization(state.get("description", {}).get("normalization"))
    dm._use_bands(state.get("bands", {}))  # up to 0.2.0, all images were RGB
    if "stream" in state:
        use_split_of(dm, state["stream"])
        _resume_stream(dm, state["stream"])


def use_split_of(dm: PixelValues[Any], stream: State) -> None:
    check_version(stream)
    dm._use_split(StoredSplit.of_stream(stream))


def _run_being_trained(dm: PixelValues[Any], trainer: Trainer) -> TrainingRun | None:
    """The run of the Trainer's loader, whose data the DataModule's arguments may no longer describe."""
    for loader in loop_state.train_loaders(trainer):
        run = getattr(loader, "run", None)
        if isinstance(run, TrainingRun) and run.options is dm:
            return run
    has_listed_training_set = "train_set" in vars(dm)
    return dm._new_run() if has_listed_training_set else None


def _require_same_classes(stored: list[str], classes: list[str]) -> None:
    if stored != classes:
        cause = f"was trained on the classes {examples(stored)}; these are {examples(classes)}"
        remedy = "Give the dataset that it was trained on, and other data as test_dataset or predict_dataset"
        raise DatasetError("checkpoint", cause, remedy, "checkpoint")


def _require_same_meaning(stored: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    """Of a model's outputs, and of the indices of categories."""
    trained, columns = stored.get("extra_columns", {}), facts.get("extra_columns", {})
    changed = [f"the values of {name!r}" for name in columns if trained.get(name, columns[name]) != columns[name]]
    if stored.get("multi_label", False) != facts.get("multi_label", False):
        changed.append("whether an image may have several classes")
    if changed:
        remedy = "Give the dataset that it was trained on, and other data as test_dataset or predict_dataset"
        raise DatasetError("checkpoint", f"was trained on data that differs in {changed[0]}", remedy, "checkpoint")


def _warn_if_recipe_differs(stored: Mapping[str, object], settings: Mapping[str, object]) -> None:
    changes = [f"{name} was {old}" for name, old in stored.items() if settings.get(name) != old]
    if changes:
        message = f"The recipe differs from the checkpoint's, where {examples(changes)}"
        warnings.warn(message, stacklevel=4)  # the caller of load_state_dict


def _restore_pixel_range(dm: PixelValues[Any], state: Mapping[str, Any]) -> None:
    """Unless the user gives a range, images are scaled as they were in training."""
    described = state.get("description", {}).get("arguments", {})  # where 0.2.0 kept the range
    if dm.pixel_range is None and (stored := state.get("pixel_range", described.get("pixel_range"))):
        dm.pixel_range = stored
    if depth := state.get("bit_depth", FULL_DEPTH):  # up to 0.2.0, the high byte was used
        has_other_depth = dm._bit_depth not in (None, depth)
        dm._bit_depth = dm._restored_bit_depth = depth
        if has_other_depth:
            dm._list_again()


def _resume_stream(dm: PixelValues[Any], state: State) -> None:
    trainer = loop_state.running(dm.trainer)
    if trainer and trainer.state.fn != "fit":
        return
    dm._fit_seed = state["seed"]
    if trainer is None:  # in a plain loop, the loader's own state says where to go on
        return
    run = dm._new_run()
    run.stream(loop_state.trainer_shard(trainer).ranks).check_resumable(state)
    loop_state.resume_at(trainer, state["epoch"], state["batches"])
