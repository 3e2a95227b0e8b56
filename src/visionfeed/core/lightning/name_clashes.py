"""Keeping a user's subclass working when it has an attribute of its own that a later release has made an argument.

A subclass that was written for 0.1.0 may well say `self.fold = 2`, and must not be cross-validated for it. So on a
subclass, the values of these arguments are kept apart from its attributes, and are read through `_own_arguments()`.
"""

import warnings
from collections.abc import Mapping

# Those that at least one DataModule has gained since 0.1.0.
ADDED_ARGUMENTS = {
    "balanced",
    "cache_limit",
    "class_map",
    "fold",
    "folds",
    "group_by",
    "join_classes",
    "keep_classes",
    "pad_to_multiple",
    "pixel_range",
    "shots",
    "train_fraction",
}


def our_class(cls: type) -> type:
    """The DataModule that a user's class is built on, or `cls` itself if it is one of ours."""
    return next(base for base in cls.__mro__ if base.__module__.startswith("visionfeed."))


def users_classes(cls: type) -> tuple[type, ...]:
    """The classes that a user has put on top of a DataModule."""
    return cls.__mro__[: cls.__mro__.index(our_class(cls))]


def is_argument(name: str, constructed_with: Mapping[str, object], cls: type) -> bool:
    """Whether an attribute that is set on a subclass after construction is meant for us. If not, this warns.

    It is meant for us if the constructor was given that argument, which a program for 0.1.0 cannot have done.
    """
    enabling = "folds" if name == "fold" else name
    if constructed_with[enabling] != getattr(our_class(cls), enabling):
        return True
    message = (
        f"{cls.__name__}.{name} is taken for the subclass's own; if it is for visionfeed, give it to the constructor"
    )
    warnings.warn(message, stacklevel=5)  # the assignment
    return False
