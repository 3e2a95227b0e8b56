"""Keeping a user's subclass working when it has an attribute of its own that a later release has made an argument.

A subclass that was written for 0.1.0 may well say `self.fold = 2`, and must not be cross-validated for it.
"""

import warnings
from collections.abc import Mapping

ADDED_ARGUMENTS = {
    "class_map",
    "fold",
    "folds",
    "group_by",
    "join_classes",
    "pixel_range",
    "shots",
    "train_fraction",
}


def users_classes(cls: type) -> list[type]:
    """The classes that a user has put on top of a DataModule."""
    own = next(number for number, base in enumerate(cls.__mro__) if base.__module__.startswith("visionfeed."))
    return list(cls.__mro__[:own])


def is_argument(name: str, constructed_with: Mapping[str, object], cls: type) -> bool:
    """Whether an attribute that is set on a subclass after construction is meant for us. If not, this says so."""
    defaults = cls.__mro__[len(users_classes(cls))]
    enabling = "folds" if name == "fold" else name
    if constructed_with[enabling] != getattr(defaults, enabling):
        return True
    message = (
        f"{cls.__name__}.{name} is taken for the subclass's own; if it is for visionfeed, give it to the constructor"
    )
    warnings.warn(message, stacklevel=4)
    return False
