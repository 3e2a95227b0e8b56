"""The arguments that decide which samples validate and what their labels mean. A run cannot go on with others."""

from collections.abc import Mapping

from visionfeed.errors import DatasetError

Selection = dict[str, str]  # each argument that is in use, as text


def selection_of(options: object) -> Selection:
    selection = {}
    if class_map := getattr(options, "class_map", None):
        selection["class_map"] = repr(dict(sorted(class_map.items())))
    if getattr(options, "folds", None):
        for name in ("folds", "fold", "split_seed", "group_by"):
            value = getattr(options, name)
            selection[name] = "a function" if callable(value) else repr(value)
    return selection


def require_same_selection(state: Mapping[str, object], selection: Selection) -> None:
    stored = state.get("selection", {})  # version 1 had none of these arguments
    if not isinstance(stored, dict) or stored == selection:
        return
    names = [name for name in stored | selection if stored.get(name) != selection.get(name)]
    changes = [f"{name} was {stored.get(name)} and is {selection.get(name)}" for name in names]
    cause = f"was trained on other samples or labels: {', '.join(changes)}"
    remedy = "Give the same arguments, or start a new run from the model's weights alone"
    raise DatasetError("checkpoint", cause, remedy, "checkpoint")
