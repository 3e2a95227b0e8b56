"""A DataModule in plain values, from which a checkpoint can be tested and predicted with, without its training data."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from visionfeed.core.lightning.pixel_values import PixelValues
from visionfeed.core.lightning.plain_values import plain
from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.origin import is_built_in
from visionfeed.core.samples.bands import as_stored
from visionfeed.core.task import Task
from visionfeed.imaging.deep import FULL_DEPTH

Description = Mapping[str, Any]

_SHAPE_THE_SAMPLES = (  # the arguments that evaluation needs as they were
    *("pixel_range", "pad_to_multiple", "class_map", "keep_classes"),
    *("masks", "mask_stride", "keypoints", "oriented", "tile"),
)


def describe(dm: PixelValues[Any]) -> Description:
    """Where evaluation depends on a user's own code, this only names that code."""
    task = dm.task_description
    catalog = dm._catalog
    description = {
        "task": task.name,
        "own_code": _own_code(dm),
        "arguments": {name: getattr(dm, name) for name in _SHAPE_THE_SAMPLES if hasattr(dm, name)},
        "listed_classes": catalog.listed_classes,
        "class_ids": catalog.class_ids,
        "facts": catalog.facts,
        "bit_depth": dm._bit_depth,
        "bands": as_stored(dm._bands_in_use),
        "normalization": dm._normalization,
    }
    if type(dm.recipe) in task.recipes:
        description |= {"recipe": type(dm.recipe).__name__, "recipe_arguments": asdict(dm.recipe)}
    return dict(plain(description))


def description_in(state: Mapping[str, Any], task: Task[Any, Any]) -> Description:
    """0.1.0 stored none, and 0.2.0 none beside a user's own code. The classes in use then stand for the data's."""
    least = {"listed_classes": task.object_classes(state["classes"]), "class_ids": (), "arguments": {}}
    return least | dict(state.get("description", {}))


def arguments_from(description: Description, task: Task[Any, Any], checkpoint: Path) -> dict[str, Any]:
    """The arguments of a DataModule that has the described classes and recipe, and no data."""
    bit_depth = description.get("bit_depth", FULL_DEPTH)  # up to 0.2.0, the high byte was used
    without_data = CheckpointClasses(
        checkpoint,
        classes=description["listed_classes"],
        class_ids=description["class_ids"],
        bit_depth=bit_depth,
        bands=description.get("bands", {}),
        normalization=description.get("normalization"),
        facts=description.get("facts", {}),
    )
    stored = {name: value for name, value in description["arguments"].items() if name in _SHAPE_THE_SAMPLES}
    if "recipe" in description:
        recipe_types = {recipe.__name__: recipe for recipe in task.recipes}
        stored["recipe"] = recipe_types[description["recipe"]](**description["recipe_arguments"])
    return {"dataset": without_data, **stored}


def _own_code(dm: PixelValues[Any]) -> tuple[str, ...]:
    parts = []
    if not is_built_in(type(dm)):
        parts.append(f"the DataModule {type(dm).__name__}")
    if type(dm.recipe) not in dm.task_description.recipes:
        parts.append(f"the recipe {type(dm.recipe).__name__}")
    if dm.eval_transform is not None:
        parts.append("an eval_transform")
    return tuple(parts)
