"""From sources to the records of each stage: what is trained on, held out, tested and predicted."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol

from visionfeed.core.listing.classes import fold, union
from visionfeed.core.listing.recognition import recognize
from visionfeed.core.listing.source import R, Source, absolute
from visionfeed.errors import DatasetError, DatasetWarning, Problem, by_kind, examples, summarize, warn
from visionfeed.formats.garbage_collection import collector_paused

MAX_PROBLEMS = 200_000  # in one split

Named = tuple[str, Source[R] | None, list[R]]  # a set's name, its source and its records


class Options(Protocol):
    """The arguments of a DataModule that decide which records are used."""

    dataset: Any
    val_dataset: Any
    test_dataset: Any
    val_fraction: float
    split_seed: int
    on_error: Literal["raise", "skip"]


class Catalog(ABC, Generic[R]):
    """Lists records on demand, so that a split is looked for only when a stage needs it. Each task has a subclass."""

    known_sources: ClassVar[Sequence[type[Source[Any]]]]
    source_type: ClassVar[type]
    labels_are_names: ClassVar[bool] = True  # if not, all sources must list the same classes in the same order

    def __init__(self, options: Options) -> None:
        self.options = options
        self._recognized: dict[Path, Source[R]] = {}
        self._held: dict[int, list[R]] = {}

    @abstractmethod
    def unlabelled(self, record: R) -> Problem:
        """What it means when a record of a labelled split has no label."""

    @abstractmethod
    def hold_out(self, records: Sequence[R]) -> set[int]:
        """The positions of the records that validate."""

    @abstractmethod
    def bare_images(self, path: Path) -> Iterable[R]:
        """Records without labels for the images under a path."""

    @abstractmethod
    def without_labels(self, record: R) -> R:
        """The record as prediction takes it."""

    def vet(self, record: R) -> Iterator[R | Problem]:
        """The record as it is to be used, and whatever is wrong with it."""
        yield record

    def for_training(self, records: list[R]) -> list[R]:
        return records

    def sources(self, given: Any) -> list[Source[R]]:
        if isinstance(given, list | tuple):
            return [source for item in given for source in self.sources(item)]
        if isinstance(given, str | os.PathLike):
            if (path := absolute(given)) not in self._recognized:
                self._recognized[path] = recognize(given, self.known_sources)
            return [self._recognized[path]]
        if not isinstance(given, self.source_type):
            raise TypeError(f"expected a path or a {self.source_type.__name__}, not {given!r}")
        return [given]  # type: ignore[list-item]

    def contains(self, path: Path) -> bool:
        """Whether a path lies inside one of the datasets, which are never written to."""
        return any(path.resolve().is_relative_to(source.folder.resolve()) for source in self.all_sources())

    def all_sources(self) -> list[Source[R]]:
        given = self.options.dataset, self.options.val_dataset, self.options.test_dataset
        return self.sources([item for item in given if item is not None])

    @cached_property
    def classes(self) -> list[str]:
        if not (sources := self.sources(self.options.dataset)):
            raise ValueError("dataset must name at least one path or source")
        classes = list(sources[0].class_names())
        if self.labels_are_names and len(union([classes])) < len(classes):
            cause = f"has two classes of one name: {examples(name for name, n in Counter(classes).items() if n > 1)}"
            raise DatasetError(sources[0].folder, cause, "Give each class a name of its own", "unknown class")
        for source in sources[1:]:
            self._check_classes(source, classes, subset=False)
        return classes

    def splits(self, stage: str) -> list[tuple[Source[R], str]]:
        """Data given for validation or testing supplies that stage's split, or else whichever split it has."""
        given = {"val": self.options.val_dataset, "test": self.options.test_dataset}.get(stage)
        if given is None:
            return [(source, split) for source in self.sources(self.options.dataset) for split in source.splits(stage)]
        splits = []
        for source in self.sources(given):
            self._check_classes(source, self.classes, subset=True)
            withheld = source.test_labels_withheld and source.test is None
            splits += [(source, split) for split in _any_splits(source, [stage, "val", "test", "train"], withheld)]
        return splits

    @collector_paused()
    def survey(self, source: Source[R], split: str, labels: bool = True) -> tuple[list[R], list[Problem]]:
        """A split's usable records, and every problem that shows without decoding."""
        records: list[R] = []
        problems: list[Problem] = []
        present = _Presence()
        for listed in source.records(split):
            for item in [listed] if isinstance(listed, Problem) else self._examine(listed, split, labels, present):
                if isinstance(item, Problem):
                    problems.append(item)
                else:
                    records.append(item)
            if len(problems) > MAX_PROBLEMS:
                path, cause, remedy, kind = problems[0].args
                raise DatasetError(path, f"{cause} (the first of over {MAX_PROBLEMS:,} problems)", remedy, kind)
        return records, problems

    @collector_paused()
    def train(self) -> list[R]:
        sources = self.sources(self.options.dataset)
        records = [record for source in sources for record in self.for_training(self._divided(source)[0])]
        if not records:
            remedy = "Check that the training part was unpacked, or give its name as the source's `train`"
            raise DatasetError(sources[0].folder, "has no training samples", remedy, "layout")
        return records

    def val(self) -> list[Named[R]]:
        sets = [self._named(*split, self._labelled(*split)) for split in self.splits("val")]
        for source in filter(self._holds_out, self.sources(self.options.dataset)):
            if held := self._held[id(source)] if id(source) in self._held else self._divided(source)[1]:
                sets.append(self._named(source, "holdout", held))
        return sets

    def test(self) -> list[Named[R]]:
        """The test splits. One without labels is passed over, unless it was asked for."""
        sets = []
        for source, split in self.splits("test"):
            records, problems = self.survey(source, split)
            unlabelled = source.test_labels_withheld or (records and not any(record.labelled for record in records))
            if source.test is not None or self.options.test_dataset is not None or not unlabelled:
                sets.append(self._named(source, split, self._labelled(source, split, (records, problems))))
        return sets

    def predict(self, given: Any) -> list[Named[R]]:
        """What was given, where a path stands for all the images under it; else the test splits."""
        sets: list[Named[R]] = []
        splits = self.splits("test") if given is None else []
        for item in each_given(given):
            if isinstance(item, str | os.PathLike):
                path = absolute(item)
                if not (records := list(self.bare_images(path))):
                    raise DatasetError(path, "holds no images", "Give a folder of images as predict_dataset", "layout")
                sets.append((re.sub(r"\W+", "_", path.stem), None, records))
            else:
                (source,) = self.sources(item)
                splits += [(source, split) for split in _any_splits(source, ["test", "val", "train"])]
        for source, split in splits:
            records, problems = self.survey(source, split, labels=False)
            sets.append(self._named(source, split, self._accept(source, split, records, problems)))
        return sets

    def _examine(self, record: R, split: str, labels: bool, present: "_Presence") -> Iterable[R | Problem]:
        record = record if labels else self.without_labels(record)
        if missing := [file for file in record.files if not present(file)]:
            remedy = f"Restore the file, or remove it from the annotations of {split!r}"
            return [DatasetError(missing[0], "is listed and does not exist", remedy, "missing file")]
        try:
            return list(self.vet(record))
        except DatasetError as error:
            return [error]

    def _holds_out(self, source: Source[R]) -> bool:
        return self.options.val_fraction > 0 and self.options.val_dataset is None and not source.splits("val")

    def _divided(self, source: Source[R]) -> tuple[list[R], list[R]]:
        """What trains and what is held out. The small held-out part is kept, to save listing the split twice."""
        splits, skip = source.splits("train"), self.options.on_error == "skip"
        records = [record for split in splits for record in self._labelled(source, split, skip=skip)]
        held = self.hold_out(records) if records and self._holds_out(source) else set()
        self._held[id(source)] = [records[n] for n in sorted(held)]
        return [record for n, record in enumerate(records) if n not in held], self._held[id(source)]

    def _labelled(
        self, source: Source[R], split: str, surveyed: tuple[list[R], list[Problem]] | None = None, skip: bool = False
    ) -> list[R]:
        records, problems = surveyed or self.survey(source, split)
        explained = any(isinstance(problem, DatasetError) for problem in problems)
        if records and not explained and not any(record.labelled for record in records):
            cause = f"split {split!r} has no labels; for one, {self.unlabelled(records[0])}".rstrip(".")
            raise DatasetError(source.folder, cause, "As it is, it serves only for prediction", "layout")
        problems += [self.unlabelled(record) for record in records if not record.labelled]
        return self._accept(source, split, [record for record in records if record.labelled], problems, skip)

    def _accept(
        self, source: Source[R], split: str, records: list[R], problems: list[Problem], skip: bool = False
    ) -> list[R]:
        errors = [problem for problem in problems if isinstance(problem, DatasetError)]
        if errors and not (skip and records):
            raise summarize(next(iter(by_kind(errors).values())))
        for error in errors:
            warn([error.as_skipped()])
        warn(problem for problem in problems if isinstance(problem, DatasetWarning))
        if not records:
            raise DatasetError(source.folder, f"split {split!r} has no samples", "Check its list or folder", "layout")
        return records

    def _named(self, source: Source[R], split: str, records: list[R]) -> Named[R]:
        name = Path(split).stem if os.path.isabs(split) else re.sub(r"\.(txt|json|gz)\b", "", split)
        if len(self.all_sources()) > 1:
            name = f"{source.folder.stem}_{name}"
        return re.sub(r"\W+", "_", name).strip("_"), source, records

    def _check_classes(self, source: Source[R], classes: Sequence[str], subset: bool) -> None:
        ours, theirs = [fold(name) for name in classes], [fold(name) for name in source.class_names()]
        if self.labels_are_names:
            differing = sorted(set(theirs) - set(ours) if subset else set(theirs) ^ set(ours))
        else:
            differing = [f"{a} for {b}" for a, b in zip(theirs, ours, strict=False) if a != b]
            differing += theirs[len(ours) :] + ours[len(theirs) :]
        if differing:
            cause = f"its classes differ from the first dataset's: {examples(differing)}"
            raise DatasetError(source.folder, cause, "Give the datasets the same classes", "unknown class")


def _any_splits(source: Source[R], stages: list[str], without_test: bool = False) -> list[str]:
    """The splits of the first of these stages that has any."""
    splits = (source.splits(stage) for stage in stages if not (without_test and stage == "test"))
    return next(filter(None, splits), [])


def each_given(*arguments: Any) -> list[Any]:
    """The paths and sources in dataset arguments, each of which is one, a list of them, or None."""
    lists = (given if isinstance(given, list | tuple) else [given] for given in arguments)
    return [item for items in lists for item in items if item is not None]


def unique_names(sets: Iterable[Named[R]]) -> Iterator[Named[R]]:
    taken: list[str] = []
    for name, source, records in sets:
        yield f"{name}_{taken.count(name) + 1}" if name in taken else name, source, records
        taken.append(name)


class _Presence:
    """Whether files exist, by one listing per folder: on a network disk, asking for each takes minutes."""

    def __init__(self) -> None:
        self._listings: dict[str, set[str]] = {}

    def __call__(self, path: str) -> bool:
        folder, _, name = os.fspath(path).rpartition(os.sep)
        if folder not in self._listings:
            self._listings[folder] = set()
            with suppress(OSError, ValueError):
                self._listings[folder].update(os.listdir(folder))
        return name in self._listings[folder] or os.path.isfile(path)
