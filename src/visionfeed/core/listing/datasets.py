"""From a DataModule's dataset arguments to sources."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, Protocol

from visionfeed import progress
from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.indexable import Indexable
from visionfeed.core.listing.recognition.layouts import recognize
from visionfeed.core.listing.row_sources import has_rows, source_of
from visionfeed.core.listing.source import R, Source
from visionfeed.errors import StrPath
from visionfeed.formats.files import Files
from visionfeed.formats.files.roots import dataset_root
from visionfeed.storage import absolute

OneDataset = StrPath | Source[Any] | Indexable
DatasetArgument = OneDataset | Sequence[OneDataset] | None

DATASET_ARGUMENTS = "dataset", "val_dataset", "test_dataset", "predict_dataset"


def each_given(*arguments: DatasetArgument) -> list[OneDataset]:
    """The paths and sources in dataset arguments, each of which is one, a list of them, or None."""
    given: list[OneDataset] = []
    for argument in arguments:
        if isinstance(argument, list | tuple):
            given += each_given(*argument)
        elif argument is not None:
            given.append(argument)  # type: ignore[arg-type]
    return given


def datasets_of(dm: object) -> list[OneDataset]:
    """Those of all a DataModule's dataset arguments."""
    return each_given(*(getattr(dm, name) for name in DATASET_ARGUMENTS))


def roots_of(dm: object) -> list[Path]:
    """Where they lie."""
    return roots_in(datasets_of(dm))


def roots_in(*arguments: DatasetArgument) -> list[Path]:
    """No storage is asked."""
    roots = (it.root if isinstance(it, Source | Indexable) else it for it in each_given(*arguments))
    return [absolute(root) for root in roots if isinstance(root, str | os.PathLike)]  # listing refuses any other


class FinderOptions(Protocol):
    dataset: Any
    num_workers: int | None


class SourceFinder(Generic[R]):
    """Turns dataset arguments into a task's sources, and recognises each bare path once."""

    def __init__(self, base: type, known: Sequence[type[Source[R]]], options: FinderOptions) -> None:
        self._options = options
        self._of_indexables: dict[Indexable, Source[R]] = {}
        self._base = base
        self._known = known
        self._recognized: dict[Path, Source[R]] = {}
        self._views: dict[Path, Files] = {}
        self._named: list[Source[R]] = []

    def __call__(self, *arguments: DatasetArgument) -> list[Source[R]]:
        return [self._source(given) for given in each_given(*arguments)]

    def guesses(self) -> list[Source[R]]:
        """The sources that bare paths have been recognised as, so far."""
        return list(self._recognized.values())

    def was_guessed(self, source: Source[R]) -> bool:
        """Whether the source stands for a bare path."""
        return any(source is recognized for recognized in self._recognized.values())

    def files(self, path: StrPath) -> Files:
        """The one view of a bare path, so that its folders are listed once."""
        root = dataset_root(path)
        return self._views.get(root) or self._views.setdefault(root, Files(root))

    def with_rows(self, given: OneDataset) -> Source[R] | None:
        """Its source, if it is rows that hold their images."""
        if isinstance(given, str | os.PathLike):
            files = self.files(given)
            parquet = next(filter(has_rows, self._known))
            return self._source(given) if parquet._match(files.for_trial()) else None
        source = self._source(given)
        return source if has_rows(source) else None

    def _recognize(self, path: StrPath) -> Source[R]:
        with progress.bar("Recognising the layout"):
            return recognize(path, self._known, self.files(path))

    def _source(self, given: OneDataset) -> Source[R]:
        if isinstance(given, str | os.PathLike):
            path = absolute(given)
            if path not in self._recognized:
                self._recognized[path] = self._recognize(given)
            return self._recognized[path]
        if isinstance(given, Indexable):
            if given not in self._of_indexables:
                first = next(iter(each_given(self._options.dataset)), given)
                model = None if first is given else self._source(first)
                self._of_indexables[given] = source_of(given, self._known, model, self._options.num_workers)
            return self._of_indexables[given]
        if not isinstance(given, (self._base, CheckpointClasses)):
            raise TypeError(f"expected a path, a {self._base.__name__} or a dataset with items, not {given!r}")
        if not any(given is named for named in self._named):  # an earlier DataModule may have used it
            given._forget_files()
            self._named.append(given)
        return given
