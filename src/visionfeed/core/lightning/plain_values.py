"""Arguments as plain values, which loggers can write and `torch.load(weights_only=True)` can read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from numbers import Integral, Real
from typing import Any

from visionfeed.core.listing.indexable import Indexable
from visionfeed.core.origin import is_built_in
from visionfeed.errors import BadArgument


def plain(value: Any) -> Any:
    """A source or a recipe is written as in a config. Of a user's own code or data, only the name is kept."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return tuple(map(plain, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_dataclass(value) and not isinstance(value, type) and is_built_in(type(value)):
        return {"class_path": type(value).__name__, "init_args": plain(asdict(value))}
    if callable(value) or is_dataclass(value) or isinstance(value, Indexable):
        return {"class_path": f"your own {getattr(value, '__name__', type(value).__name__)}"}
    return str(value)


def built(argument: str, value: Any, known: Iterable[type]) -> Any:
    """The reverse, for one argument. Nothing is imported: only the known classes are built."""
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        return [built(argument, item, known) for item in value]
    if not (isinstance(value, Mapping) and "class_path" in value):
        return value
    for cls in known:
        if cls.__name__ == value["class_path"]:
            return cls(**value.get("init_args", {}))
    raise BadArgument(f"{argument} is {value['class_path']}, which a checkpoint cannot hold; give it as an argument")
