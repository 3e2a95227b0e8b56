"""The model's arguments that a checkpoint stores. The parser imports what a value names, so it gets only plain ones."""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any

from visionfeed.errors import DatasetError, StrPath
from visionfeed.models.backbones import without_first_weights

_TEXT_TYPES = str, str | None, "str", "str | None"
_WORDS = re.compile(r"[\w ,+-]*")  # no dotted name, path, URL or YAML mapping


def arguments_to_restore(
    path: StrPath, stored: Mapping[str, Any], model_type: type, configured: Mapping[str, Any], given: Collection[str]
) -> dict[str, Any]:
    """Those that replace the config's.

    Args:
        path: The checkpoint's.
        stored: Its hyperparameters.
        model_type: The class that the config names.
        configured: The config's arguments for it.
        given: The arguments that flags give, and "model" if a flag names the class.
    """
    arguments = {name: value for name, value in stored.items() if name not in ("_class_path", "_instantiator")}
    trained = str(stored.get("_class_path", model_type.__name__))
    if trained.rpartition(".")[2] != model_type.__name__:
        if "model" not in given:
            cause = f"was trained as {trained}, and the config names {model_type.__name__}"
            remedy = "Give the config that was saved with it, or name a class that you trust with --model"
            raise DatasetError(path, cause, remedy, "checkpoint")
        arguments = {name: value for name, value in arguments.items() if name in configured}

    changes = {name: value for name, value in arguments.items() if value != configured.get(name, ...)}
    restored = {}
    for name, value in without_first_weights(changes).items():
        if is_plain(value) or _is_text_argument(model_type, name, value):
            restored[name] = value
        elif name not in given:
            cause = f"has {value!r} for its model's {name!r}, which could name code or a download"
            remedy = f"Give the config that was saved with it or, if you trust the value, give it as --model.{name}"
            raise DatasetError(path, cause, remedy, "checkpoint")
    return restored


def is_plain(value: object) -> bool:
    """Whether it names nothing, whatever type the parser expects."""
    if isinstance(value, dict):
        return "class_path" not in value and is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, str):
        return bool(_WORDS.fullmatch(value))
    return value is None or isinstance(value, int | float)


def _is_text_argument(model_type: type, name: str, value: object) -> bool:
    """As `resnet18.a1_in1k` is. With a colon, it is an address, such as `hf-hub:user/model`."""
    signatures = (inspect.signature(vars(cls)["__init__"]) for cls in model_type.__mro__ if "__init__" in vars(cls))
    declared = next((it.parameters[name].annotation for it in signatures if name in it.parameters), None)
    return declared in _TEXT_TYPES and isinstance(value, str) and ":" not in value
