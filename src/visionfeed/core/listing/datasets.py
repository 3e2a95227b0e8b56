"""From a DataModule's dataset arguments to sources."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic

from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.recognition.layouts import recognize
from visionfeed.core.listing.source import R, Source, absolute
from visionfeed.errors import StrPath
from visionfeed.formats.files import Files
from visionfeed.formats.files.roots import dataset_root

OneDataset = StrPath | Source[Any]
DatasetArgument = OneDataset | Sequence[OneDataset] | None


def each_given(*arguments: DatasetArgument) -> list[OneDataset]:
    """The paths and sources in dataset arguments, each of which is one, a list of them, or None."""
    given: list[OneDataset] = []
    for argument in arguments:
        if isinstance(argument, list | tuple):
            given += each_given(*argument)
        elif argument is not None:
            given.append(argument)  # type: ignore[arg-type]
    return given


class SourceFinder(Generic[R]):
    """Turns dataset arguments into a task's sources, and recognises each bare path once."""

    def __init__(self, base: type, known: Sequence[type[Source[R]]]) -> None:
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

    def _recognize(self, path: StrPath) -> Source[R]:
        return recognize(path, self._known, self.files(path))

    def _source(self, given: OneDataset) -> Source[R]:
        if isinstance(given, str | os.PathLike):
            path = absolute(given)
            if path not in self._recognized:
                self._recognized[path] = self._recognize(given)
            return self._recognized[path]
        if not isinstance(given, (self._base, CheckpointClasses)):
            raise TypeError(f"expected a path or a {self._base.__name__}, not {given!r}")
        if not any(given is named for named in self._named):  # an earlier DataModule may have used it
            given._forget_files()
            self._named.append(given)
        return given
