"""One declaration of each argument for all four DataModules, which still get a full signature and a full `--help`."""

import inspect
from dataclasses import KW_ONLY, MISSING, field, make_dataclass
from typing import ClassVar, TypeVar, dataclass_transform, get_origin

from visionfeed.core.origin import is_built_in

T = TypeVar("T")

_NO_ARGUMENTS: tuple[object, ...] = KW_ONLY, ClassVar


@dataclass_transform(eq_default=False)
def with_arguments(cls: type[T]) -> type[T]:
    """Give a class the `__init__` of a dataclass with its annotated attributes, and those of its bases.

    The class itself must not be a dataclass, or Lightning would take it apart when it spawns ranks or saves
    hyperparameters. So the `__init__` is borrowed from one that is thrown away.
    """
    fields = []
    for position, (name, annotation) in enumerate(argument_types(cls).items()):
        default = getattr(cls, name, MISSING)
        fields.append((name, annotation, field(default=default, kw_only=position > 0)))
    lender = make_dataclass(cls.__name__, fields, namespace={"__post_init__": None})  # so that `__init__` calls ours
    cls.__init__ = lender.__init__  # type: ignore[method-assign,misc]
    cls.__init__.__doc__ = "The class's docstring explains the arguments."  # or tools would show Lightning's
    cls.__doc__ = _with_inherited_arguments(cls)
    return cls


def argument_types(cls: type) -> dict[str, object]:
    types: dict[str, object] = {}
    for base in reversed(_declaring_classes(cls)):
        for name, annotation in inspect.get_annotations(base).items():
            if not name.startswith("_") and (get_origin(annotation) or annotation) not in _NO_ARGUMENTS:
                types[name] = annotation
    return types


def _declaring_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if is_built_in(base)]


def _with_inherited_arguments(cls: type) -> str:
    """The docstring, whose last section is `Args`, followed by that section of the nearest base that has one.

    It is for `help()`, which in a notebook then explains every argument in one place.
    """
    own = inspect.cleandoc(cls.__doc__ or "")
    for base in _declaring_classes(cls)[1:]:
        _, heading, arguments = inspect.cleandoc(base.__doc__ or "").partition("Args:")
        if heading:
            return own + arguments
    return own
