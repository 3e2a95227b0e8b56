"""Data that a program already holds as an object."""

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

from PIL import Image
from torch.utils.data import IterableDataset

from visionfeed.errors import BadArgument, examples, require
from visionfeed.formats import stages
from visionfeed.formats.rows import values
from visionfeed.storage import memory


class Indexable:
    """Anything with a length and items, such as a list or a dataset of torchvision's or Hugging Face's.

    An item is `(image, target)`, or a dict with the batch's keys. An image is an RGB array or tensor, a PIL image, a
    file's bytes or its path. A target is a label, a mask, or a dict of `boxes` and `labels`.

    Args:
        train: The training data, or a dict of all splits such as a `DatasetDict`.
        val: The validation data. Default: a part of the training data.
        test: The test data.
        classes: The class names, by the numbers in the labels. Default: the data's own, or else those numbers.
        columns: From what a key of the items is for to that key, as in {"xywh": "objects.bbox"}.
        values: From each value in the masks to its label, or to 255 to ignore it.
        colors: For colour masks, the RGB colour of each class, by label.
    """

    def __init__(
        self,
        train: Any = None,
        val: Any = None,
        test: Any = None,
        classes: Sequence[str] | None = None,
        *,
        columns: Mapping[str, str | int] | None = None,
        values: Mapping[int, int] | None = None,
        colors: Sequence[tuple[int, int, int]] | None = None,
    ) -> None:
        given = {"train": train, "val": val, "test": test}
        self._given = [stage for stage, data in given.items() if not _is_nothing(data)]
        self.splits = _named_splits(train) if isinstance(train, Mapping) else {}
        for stage, data in list(given.items())[bool(self.splits) :]:
            if data is not None:  # it takes the place of the dict's split, and an empty list leaves none
                self.splits = {name: it for name, it in self.splits.items() if stages.stage_of(name) != stage}
                self.splits |= {stage: data} if stage in self._given else {}
        require(bool(self.splits), "train", train, "a dataset with some items")
        for name, data in self.splits.items():
            _require_indexable(name, data)
        is_list = classes is None or (not isinstance(classes, str | Mapping | set) and _are_names(classes))
        require(is_list, "classes", classes, "a list of names")
        names = None if classes is None else list(map(str, classes))
        options = {"classes": names, "columns": columns, "values": values, "colors": colors}
        self.options = {name: value for name, value in options.items() if value is not None}

    def __repr__(self) -> str:
        splits = (f"{name}=<{type(data).__name__} of {len(data):,}>" for name, data in self.splits.items())
        return f"Indexable({', '.join(splits)})"

    @property
    def root(self) -> str:
        """Names it in messages."""
        return os.path.join(memory.ROOT, type(next(iter(self.splits.values()))).__name__)


if TYPE_CHECKING:
    InMemory = Indexable | Sized
else:
    InMemory = str  # the command line reads the signatures, and a config cannot hold such data


def with_indexables(argument: str, given: Any) -> Any:
    """A dataset argument, in which each bare dataset has become an `Indexable`."""
    stage = {"dataset": "train", "val_dataset": "val"}.get(argument, "test")
    if isinstance(given, Mapping):
        return given if "class_path" in given else Indexable(given)
    if isinstance(given, list | tuple) and not any(map(_is_item, given)):
        return type(given)(with_indexables(argument, part) for part in given)
    if isinstance(given, Image.Image | bytes):
        given = [given]
    is_data = isinstance(given, Iterable) or (isinstance(given, Sized) and hasattr(given, "__getitem__"))
    return Indexable(**{stage: given}) if is_data and not isinstance(given, str) else given


def _is_item(value: Any) -> bool:
    """As opposed to a dataset, or its path."""
    if isinstance(value, Mapping):
        return "class_path" not in value and not any(map(stages.stage_of, map(str, value)))
    if isinstance(value, list | tuple):
        return bool(value) and values.is_picture(value[0]) and (isinstance(value, tuple) or len(value) == 2)
    return values.is_picture(value) and not isinstance(value, str | os.PathLike)


def _is_nothing(data: object) -> bool:
    return data is None or (isinstance(data, list | tuple) and not data)


def _are_names(classes: Iterable[object]) -> bool:
    return isinstance(classes, Iterable) and all(isinstance(name, str) for name in classes)


def _named_splits(splits: Mapping[Any, Any]) -> dict[str, Any]:
    named = {str(name): data for name, data in splits.items()}
    used = {name for stage in stages.STAGE_NAMES for name in stages.splits_for(stage, named)}
    if len(named) > 1 and (unclear := [name for name in named if name not in used or not stages.stage_of(name)]):
        raise BadArgument(
            f"it is unclear what the splits {examples(unclear)} are for. Choose among them, as in"
            f" Indexable(train=data[{next(iter(named))!r}], val=data[{unclear[-1]!r}])"
        )
    return named


def _require_indexable(name: str, data: Any) -> None:
    if isinstance(data, IterableDataset) or not (isinstance(data, Sized) and hasattr(data, "__getitem__")):
        raise BadArgument(
            f"{name} is a {type(data).__name__}, whose items cannot be taken by index, as shuffling and resuming need."
            " Give list(it), a DataLoader's .dataset, or Hugging Face's dataset without streaming=True"
        )
    if isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "iloc"):
        raise BadArgument(f"{name} is a {type(data).__name__}. Give a path to the DataModule, or a table to its source")
    shape = getattr(data, "shape", ()) if hasattr(data, "ndim") else None
    if shape is not None and (len(shape) < 3 or (len(shape) == 3 and min(shape[::2]) <= values.MOST_COLORS)):
        raise BadArgument(
            f"{name} has the shape {tuple(shape)}. Write [it] for one image, list(it) for several,"
            " or list(zip(images, targets))"
        )
