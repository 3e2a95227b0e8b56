"""What a dataset layout has to tell us: its classes, its splits and their records."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from visionfeed import storage
from visionfeed.core.origin import is_built_in
from visionfeed.errors import DatasetError, Problem, require, without_secrets
from visionfeed.formats.files import Files
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.reader import Download, LayoutMatch
from visionfeed.formats.unsupported import refuse_unsupported_root


class Record(Protocol):
    """One sample's paths and labels. Each task has its own."""

    @property
    def id(self) -> int | str: ...

    @property
    def files(self) -> tuple[str, ...]:
        """The files whose pixels are decoded, the image first."""

    @property
    def labelled(self) -> bool: ...


R = TypeVar("R", bound=Record)

ClassIds = Sequence[tuple[str, int | str]]  # each class's name, with the id that the dataset's own files give it
ExtraColumns = Mapping[str, Sequence[str] | None]  # by batch key: the values of a column of text, or None for numbers


@dataclass(frozen=True)
class Source(ABC, Generic[R]):  # jsonargparse takes no subclasses of a dataclass, unless it is abstract
    """One layout on disk. A split is a name, a list file, or several of them; an empty list means none.

    Args:
        root: The dataset's folder, or one that wraps it.
        train: The training splits. Default: the dataset's usual ones, as far as they are on disk.
        val: The validation splits, each evaluated on its own. Default: as for `train`.
        test: The test splits, each evaluated on its own. Default: as for `train`.
    """

    root: str | Path
    _: KW_ONLY
    train: list[str] | str | None = None
    val: list[str] | str | None = None
    test: list[str] | str | None = None

    official_counts: ClassVar[Mapping[str, int]] = {}
    test_labels_withheld: ClassVar[bool] = False  # so its test split serves only for prediction
    instructions: ClassVar[str] = "Check the path"  # the remedy when the root is missing
    _takes_any_file: ClassVar[bool] = False  # see `Reader.takes_any_file`

    def __post_init__(self) -> None:
        require(isinstance(self.root, str | os.PathLike), "root", self.root, "a path")
        if without_secrets(root := os.fspath(self.root)) != root:
            object.__setattr__(self, "root", _SecretUrl(root))
        classes = getattr(self, "classes", None)
        require(not isinstance(classes, str | Mapping | set | frozenset), "classes", classes, "a list of names")

    @abstractmethod
    def class_names(self) -> Sequence[str]:
        """The classes of all splits, in the dataset's own order."""

    @abstractmethod
    def default_splits(self, stage: str) -> Sequence[str]:
        """The usual splits for a stage, as far as they are on disk."""

    @abstractmethod
    def records(self, split: str) -> Iterable[R | Problem]:
        """List a split without decoding pixels. Yield a problem with one sample; raise one with the whole split."""

    @classmethod
    def _match(cls, files: Files) -> LayoutMatch:
        """Asked of the built-in sources, to recognise a bare path."""
        return LayoutMatch.NONE

    def _class_ids(self, split: str | None) -> ClassIds:
        """For writing predictions. Without any, they are written with their labels."""
        return ()

    def _extra_columns(self) -> ExtraColumns:
        """Those whose cells its records have as `extra`."""
        return {}

    def _official_count(self, split: str) -> int | None:
        """None where the data is the user's own, though it may be in a published dataset's folders."""
        return self.official_counts.get(split)

    def _overlaps_as_published(self, training: Sequence[str], scored: str) -> bool:
        """Whether a published protocol has these splits share some images."""
        return False

    def _doubts(self) -> Iterable[DatasetError]:
        """Signs that a path was wrongly taken for this layout."""
        return ()

    @property
    def _classifies(self) -> bool:
        return type(self)._class_of_image is not Source._class_of_image

    def _class_of_image(self, record: R) -> str | None:
        """In a layout that gives a whole image one class, for comparing it with what a list says."""
        return None

    def downloads(self) -> Sequence[Download]:
        return ()

    @property
    def folder(self) -> Path:
        """The root as an absolute path that exists."""
        path = dataset_root(self.root)
        if storage.is_folder(path):
            return path
        refuse_unsupported_root(self.root)
        if not storage.is_file(path):
            fetchable = self.downloads() and self.instructions == Source.instructions
            remedy = "Check the path, or pass download=True" if fetchable else self.instructions
            raise DatasetError(path, f"does not exist; expected {type(self).__name__} data there", remedy, "layout")
        return path

    def splits(self, stage: str) -> list[str]:
        chosen = getattr(self, stage)
        if chosen is None:
            return list(self.default_splits(stage))
        splits = [chosen] if isinstance(chosen, str | int | os.PathLike) else chosen
        return [str(split) if isinstance(split, int) else os.fspath(split) for split in splits]

    def list_file(self, split: str) -> Path | None:
        """The file that a split names, if it names one: under the root, or as a path of its own."""
        return self._file_tree.named(split)

    @cached_property
    def _file_tree(self) -> Files:
        return Files(self.folder)

    def _seeing(self, files: Files) -> Self:
        """This source, with a view that has listed some folders already."""
        vars(self)["_file_tree"] = files
        return self

    def _forget_files(self) -> None:
        """So that what was added to the dataset since is seen."""
        for name in vars(self).keys() - self.__getstate__().keys():
            del vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        """Without what our own code has read and kept, which may be huge."""
        return {name: value for name, value in vars(self).items() if not _is_our_cache(getattr(type(self), name, None))}


class _SecretUrl(str):
    """A root whose password or token stays out of the source's repr."""

    def __repr__(self) -> str:
        return repr(without_secrets(self))


def _is_our_cache(attribute: object) -> bool:
    return isinstance(attribute, cached_property) and is_built_in(attribute.func)


def image_of(record: Record) -> str:
    return os.fspath(record.files[0])
