"""Defaults of a recipe that give way where they would make a label false, such as a flip of `turn_left`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from visionfeed.core.samples.class_cues import Cue
from visionfeed.core.samples.recipe import Recipe
from visionfeed.errors import examples


class _Default(NamedTuple):
    published: Any
    cue: Cue
    safe: Any


def default(published: Any, *, unless: Cue, then: Any) -> Any:
    """Declares an argument. Its formal default is None, so that a saved config does not turn it into a choice."""
    return field(default=None, metadata={"default": _Default(published, unless, then)})


@dataclass(frozen=True, kw_only=True)
class SafeDefaults(Recipe):
    """A recipe whose arguments have their published values, and which remembers those that the user did not give."""

    _defaulted: tuple[str, ...] = field(default=(), repr=False, compare=False)  # a field, so that `replace` keeps it

    def __post_init__(self) -> None:
        defaulted = []
        for name, choices in self._defaults():
            value = getattr(self, name)
            if value is None or (name in self._defaulted and value == choices.published):
                vars(self)[name] = choices.published
                defaulted.append(name)
        vars(self)["_defaulted"] = tuple(defaulted)
        super().__post_init__()

    def _defaults(self) -> Iterator[tuple[str, _Default]]:
        return ((each.name, each.metadata["default"]) for each in fields(self) if "default" in each.metadata)


def with_true_labels(recipe: Recipe, cues: Mapping[Cue, Sequence[str]]) -> tuple[Recipe, str | None]:
    """The recipe to train with on classes that have these cues, and a line that says what has changed, if anything."""
    if not isinstance(recipe, SafeDefaults):
        return recipe, None
    unsafe = {
        name: choices for name, choices in recipe._defaults() if name in recipe._defaulted and choices.cue in cues
    }
    if not unsafe:
        return recipe, None
    safe = recipe._with(**{name: choices.safe for name, choices in unsafe.items()})

    used_cues = dict.fromkeys(choices.cue for choices in unsafe.values())
    classes = dict.fromkeys(repr(name) for cue in used_cues for name in cues[cue])
    ways = " and ".join(cue.value for cue in used_cues)
    changes = ", ".join(f"{name}={choices.safe}" for name, choices in unsafe.items())
    return safe, f"the classes differ in {ways} ({examples(classes, 3)}), so {type(recipe).__name__} has {changes}"
