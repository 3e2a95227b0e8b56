"""From sources to the records of each stage: what is trained on, held out, tested and predicted."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol

from visionfeed.core.listing.classes import fold, union
from visionfeed.core.listing.datasets import DatasetArgument, SourceFinder, each_given
from visionfeed.core.listing.source import R, Source, absolute
from visionfeed.core.listing.survey import FilesOnDisk, Survey, survey
from visionfeed.core.listing.unused import review_guess
from visionfeed.errors import DatasetError, Problem, StrPath, examples, raise_or_warn
from visionfeed.formats.garbage_collection import collector_paused


class Options(Protocol):
    """The arguments of a DataModule that decide which records are used."""

    dataset: Any
    val_dataset: Any
    test_dataset: Any
    val_fraction: float
    split_seed: int
    on_error: Literal["raise", "skip"]


class Listing(NamedTuple, Generic[R]):
    """The records of one dataset that the DataModule hands out."""

    name: str
    records: list[R]
    source: Source[R] | None = None  # None if they come from several, or from a bare folder
    split: str | None = None


class Division(NamedTuple, Generic[R]):
    """A source's training splits, divided."""

    train: list[R]
    held_out: list[R]


class Catalog(ABC, Generic[R]):
    """Lists records on demand, so that a split is looked for only when a stage needs it. Each task has a subclass."""

    known_sources: ClassVar[Sequence[type[Source[Any]]]]
    source_type: ClassVar[type]
    labels_are_names: ClassVar[bool] = True  # if not, all sources must list the same classes in the same order

    def __init__(self, options: Options) -> None:
        self.options = options
        self.sources: SourceFinder[R] = SourceFinder(self.source_type, self.known_sources)
        self._held_out: dict[int, list[R]] = {}  # by the id of each source, to save listing its training splits twice

    # What each task supplies.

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

    def as_one_set(self, records: list[R]) -> list[R]:
        """The records, changed so that all their samples have the same fields."""
        return records

    @property
    def label_names(self) -> list[str]:
        """The name of each label in a batch."""
        return self.classes

    # Sources, classes and splits.

    def all_sources(self) -> list[Source[R]]:
        return self.sources(self.options.dataset, self.options.val_dataset, self.options.test_dataset)

    def contains(self, path: Path) -> bool:
        """Whether a path lies inside one of the datasets, which are never written to."""
        return any(path.resolve().is_relative_to(source.folder.resolve()) for source in self.all_sources())

    @cached_property
    def classes(self) -> list[str]:
        sources = self.sources(self.options.dataset)
        if not sources:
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
            stages = [stage, "val", "test", "train"]
            if source.test_labels_withheld and source.test is None:
                stages = [name for name in stages if name != "test"]
            splits += [(source, split) for split in _first_splits(source, stages)]
        return splits

    def holds_out(self, source: Source[R]) -> bool:
        """Whether a part of the source's training data validates."""
        return self.options.val_fraction > 0 and self.options.val_dataset is None and not source.splits("val")

    def test_may_lack_labels(self, source: Source[R]) -> bool:
        """A test split that nobody has asked for may serve only for prediction."""
        return source.test is None and self.options.test_dataset is None

    def survey(self, source: Source[R], split: str, labels: bool = True) -> Survey[R]:
        files = FilesOnDisk()

        def vet(listed: R) -> Iterator[R | Problem]:
            record = listed if labels else self.without_labels(listed)
            files.require(record.files, split)
            return self.vet(record)

        return survey(source, split, vet)

    # The records of each stage.

    @collector_paused()
    def train(self) -> Listing[R]:
        sources = self.sources(self.options.dataset)
        records = []
        for source in sources:
            records += self.for_training(self._divide(source).train)
        if not records:
            remedy = "Check that the training part was unpacked, or give its name as the source's `train`"
            raise DatasetError(sources[0].folder, "has no training samples", remedy, "layout")
        return Listing("train", records)

    def val(self) -> list[Listing[R]]:
        listings = []
        for source, split in self.splits("val"):
            records = self.survey(source, split).requiring_labels(self.unlabelled).accept()
            listings.append(self._listing(source, split, records))
        for source in self.sources(self.options.dataset):
            if self.holds_out(source) and self._held_out_of(source):
                listings.append(Listing(self._name(source, "holdout"), self._held_out_of(source), source))
        return _with_unique_names(listings)

    def test(self) -> list[Listing[R]]:
        """The test splits. One without labels is passed over, unless it was asked for."""
        listings = []
        for source, split in self.splits("test"):
            found = self.survey(source, split)
            lacks_labels = source.test_labels_withheld or found.has_only_bare_images
            if not (lacks_labels and self.test_may_lack_labels(source)):
                listings.append(self._listing(source, split, found.requiring_labels(self.unlabelled).accept()))
        return _with_unique_names(listings)

    def predict(self, given: DatasetArgument) -> list[Listing[R]]:
        """What was given, where a path stands for all the images under it; else the test or validation sets."""
        listings = []
        splits = self.splits("test") if given is None else []
        for item in each_given(given):
            if isinstance(item, str | os.PathLike):
                listings.append(self._folder_of_images(item))
            else:
                (source,) = self.sources(item)
                splits += [(source, split) for split in _first_splits(source, ["test", "val", "train"])]
        for source, split in splits:
            listings.append(self._listing(source, split, self.survey(source, split, labels=False).accept()))
        if listings:
            return _with_unique_names(listings)
        return [listing._replace(records=list(map(self.without_labels, listing.records))) for listing in self.val()]

    def _folder_of_images(self, given: StrPath) -> Listing[R]:
        path = absolute(given)
        records = list(self.bare_images(path))
        if not records:
            raise DatasetError(path, "holds no images", "Give a folder of images as predict_dataset", "layout")
        return Listing(re.sub(r"\W+", "_", path.stem), records)

    def _divide(self, source: Source[R]) -> Division[R]:
        surveys = [self.survey(source, split) for split in source.splits("train")]
        if self.sources.was_guessed(source):
            records_by_split = {found.split: found.records for found in surveys}
            raise_or_warn(review_guess(source, records_by_split, self.all_sources))
        records = []
        for found in surveys:
            records += found.requiring_labels(self.unlabelled).accept(skip_errors=self.options.on_error == "skip")
        held = self.hold_out(records) if records and self.holds_out(source) else set()
        train = [record for position, record in enumerate(records) if position not in held]
        self._held_out[id(source)] = [records[position] for position in sorted(held)]
        return Division(train, self._held_out[id(source)])

    def _held_out_of(self, source: Source[R]) -> list[R]:
        if id(source) not in self._held_out:
            self._divide(source)
        return self._held_out[id(source)]

    def _listing(self, source: Source[R], split: str, records: list[R]) -> Listing[R]:
        return Listing(self._name(source, split), records, source, split)

    def _name(self, source: Source[R], split: str) -> str:
        """A name that serves in the keys of metrics and in file names."""
        name = Path(split).stem if os.path.isabs(split) else re.sub(r"\.(txt|json|gz)\b", "", split)
        if len(self.all_sources()) > 1:
            name = f"{source.folder.stem}_{name}"
        return re.sub(r"\W+", "_", name).strip("_")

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


def _first_splits(source: Source[R], stages: list[str]) -> list[str]:
    """The splits of the first of these stages that has any."""
    for stage in stages:
        if splits := source.splits(stage):
            return splits
    return []


def _with_unique_names(listings: list[Listing[R]]) -> list[Listing[R]]:
    uses: Counter[str] = Counter()
    renamed = []
    for listing in listings:
        uses[listing.name] += 1
        suffix = f"_{uses[listing.name]}" if uses[listing.name] > 1 else ""
        renamed.append(listing._replace(name=listing.name + suffix))
    return renamed
