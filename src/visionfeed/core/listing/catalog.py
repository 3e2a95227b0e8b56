"""From sources to the records of each stage: what is trained on, held out, tested and predicted."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol

from visionfeed.core.listing import splitting
from visionfeed.core.listing.datasets import DatasetArgument, SourceFinder, each_given
from visionfeed.core.listing.division import Division, DivisionOptions, Pool, divide
from visionfeed.core.listing.groups import group_of
from visionfeed.core.listing.recognition.unused import review
from visionfeed.core.listing.source import R, Source, absolute
from visionfeed.core.listing.splitting import Item
from visionfeed.core.listing.survey import FilesOnDisk, Survey, survey
from visionfeed.errors import DatasetError, Problem, StrPath, raise_or_warn
from visionfeed.formats.garbage_collection import collector_paused


class Options(DivisionOptions, Protocol):
    """The arguments of a DataModule that decide which records are used."""

    dataset: Any
    val_dataset: Any
    test_dataset: Any
    recipe: Any
    train_fraction: float
    num_workers: int | None
    on_error: Literal["raise", "skip"]


class Listing(NamedTuple, Generic[R]):
    """The records of one dataset that the DataModule hands out."""

    name: str
    records: list[R]
    source: Source[R] | None = None  # None if they come from several, or from a bare folder
    split: str | None = None


class Catalog(ABC, Generic[R]):
    """Lists records on demand, so that a split is looked for only when a stage needs it. Each task has a subclass."""

    known_sources: ClassVar[Sequence[type[Source[Any]]]]
    source_type: ClassVar[type]

    def __init__(self, options: Options) -> None:
        self.options = options
        self.sources: SourceFinder[R] = SourceFinder(self.source_type, self.known_sources)
        self._held_out: list[Listing[R]] | None = None  # kept, to save listing the training splits twice

    # What each task supplies.

    @abstractmethod
    def unlabelled(self, record: R) -> Problem:
        """What it means when a record of a labelled split has no label."""

    @abstractmethod
    def hold_out(self, records: Sequence[R]) -> set[int]:
        """The positions of the records that validate, where there are neither folds nor groups."""

    @abstractmethod
    def bare_images(self, path: Path) -> Iterable[R]:
        """Records without labels for the images under a path."""

    @abstractmethod
    def without_labels(self, record: R) -> R:
        """The record as prediction takes it."""

    def vet(self, record: R, source: Source[R]) -> Iterator[R | Problem]:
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
        return list(self.training_sources()[0].class_names())

    def classes_in(self, records: Sequence[R]) -> list[frozenset[str]]:
        """The classes that each record shows, by which splits are stratified."""
        return [frozenset()] * len(records)

    def group_of(self, record: R) -> str | None:
        """The group that the source has given a record."""
        return getattr(record, "group", None)

    def splits_by_group(self, records: Sequence[R]) -> bool:
        """Whether `hold_out` would tear groups apart."""
        return self.options.group_by is not None

    def name_in_use(self, name: str) -> str | None:
        """What a source's class is called in `label_names`; None if it is not among them."""
        return name

    def require_usable_for_evaluation(self, source: Source[R]) -> None:
        """Refuse other data than that of training if its labels would mean something else."""

    # Sources and splits.

    def training_sources(self) -> list[Source[R]]:
        sources = self.sources(self.options.dataset)
        if not sources:
            raise ValueError("dataset must name at least one path or source")
        return sources

    def all_sources(self) -> list[Source[R]]:
        return self.sources(self.options.dataset, self.options.val_dataset, self.options.test_dataset)

    def contains(self, path: Path) -> bool:
        """Whether a path lies inside one of the datasets, which are never written to."""
        return any(path.resolve().is_relative_to(source.folder.resolve()) for source in self.all_sources())

    def splits(self, stage: str) -> list[tuple[Source[R], str]]:
        given = {"val": self.options.val_dataset, "test": self.options.test_dataset}.get(stage)
        if given is None:
            return [(source, split) for source in self.training_sources() for split in source.splits(stage)]
        return [(source, split) for source in self.sources(given) for split in self.evaluation_splits(source, stage)]

    def evaluation_splits(self, source: Source[R], stage: str) -> list[str]:
        """Data given for validation or testing supplies that stage's split, or else whichever split it has."""
        self.require_usable_for_evaluation(source)
        stages = [stage, "val", "test", "train"]
        if source.test_labels_withheld and source.test is None:
            stages = [name for name in stages if name != "test"]
        return _first_splits(source, stages)

    def holds_out(self, source: Source[R]) -> bool:
        """Whether a part of the source's training data validates."""
        if self.options.folds:
            return True
        return self.options.val_fraction > 0 and self.options.val_dataset is None and not source.splits("val")

    def test_may_lack_labels(self, source: Source[R]) -> bool:
        """A test split that nobody has asked for may serve only for prediction."""
        return source.test is None and self.options.test_dataset is None

    def survey(self, source: Source[R], split: str, labels: bool = True) -> Survey[R]:
        files = FilesOnDisk()

        def vet(listed: R) -> Iterator[R | Problem]:
            record = listed if labels else self.without_labels(listed)
            files.require(record.files, split)
            return self.vet(record, source)

        return survey(source, split, vet)

    # The records of each stage.

    @collector_paused()
    def train(self) -> Listing[R]:
        records = self.for_training(self.part_to_train_on(self._divide()))
        if not records:
            remedy = "Check that the training part was unpacked, or give its name as the source's `train`"
            raise DatasetError(self.training_sources()[0].folder, "has no training samples", remedy, "layout")
        return Listing("train", records)

    def val(self) -> list[Listing[R]]:
        listings = [] if self.options.folds else self._validation_splits()
        return _with_unique_names(listings + self.held_out())

    def held_out(self) -> list[Listing[R]]:
        """The part of each source's training splits that validates."""
        if self._held_out is None and any(map(self.holds_out, self.training_sources())):
            self._divide()
        return self._held_out or []

    def test(self) -> list[Listing[R]]:
        """The test splits. One without labels is passed over, unless it was asked for."""
        listings = []
        for source, split in self.splits("test"):
            found = self.survey(source, split)
            lacks_labels = source.test_labels_withheld or found.has_only_bare_images
            if not (lacks_labels and self.test_may_lack_labels(source)):
                listings.append(self._listing(source, split, found.requiring_labels(self.unlabelled).accept()))
        if self.options.folds and not listings:  # a fold validates, which leaves the dataset's own split for this
            listings = self._validation_splits()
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

    def part_to_train_on(self, records: list[R]) -> list[R]:
        if self.options.train_fraction == 1:
            return records
        chosen = splitting.fraction_of(self.items(records), self.options.train_fraction, self.options.split_seed)
        return [records[position] for position in sorted(chosen)]

    def items(self, records: Sequence[R], groups: Sequence[str | None] | None = None) -> list[Item]:
        columns = zip(records, self.classes_in(records), groups or [None] * len(records), strict=True)
        return [Item(str(record.id), classes, group) for record, classes, group in columns]

    def groups_of(self, records: Sequence[R], source: Source[R]) -> list[str | None]:
        if self.options.group_by is None:
            return [self.group_of(record) for record in records]
        return [group_of(record, source.folder, self.options.group_by) for record in records]

    def _validation_splits(self) -> list[Listing[R]]:
        listings = []
        for source, split in self.splits("val"):
            records = self.survey(source, split).requiring_labels(self.unlabelled).accept()
            listings.append(self._listing(source, split, records))
        return listings

    def _divide(self) -> list[R]:
        """The records of the training splits that do not validate. Those that do are kept in `_held_out`."""
        _ = self.label_names  # datasets whose classes differ are refused before any is listed
        pools = [Pool(source, self._training_records(source)) for source in self.training_sources()]
        to_divide = [pool for pool in pools if pool.records and self.holds_out(pool.source)]
        divisions = iter(divide(to_divide, self) if to_divide else ())
        train = []
        self._held_out = []
        for source, records in pools:
            division = next(divisions) if records and self.holds_out(source) else Division(records, [])
            train += division.train
            if division.held_out:
                self._held_out.append(Listing(self._name(source, "holdout"), division.held_out, source))
        return train

    def _training_records(self, source: Source[R]) -> list[R]:
        surveys = [self.survey(source, split) for split in source.splits("train")]
        if self.sources.was_guessed(source):
            raise_or_warn(review(source, surveys, self.all_sources))
        records = []
        for found in surveys:
            records += found.requiring_labels(self.unlabelled).accept(skip_errors=self.options.on_error == "skip")
        return records

    def _listing(self, source: Source[R], split: str, records: list[R]) -> Listing[R]:
        return Listing(self._name(source, split), records, source, split)

    def _name(self, source: Source[R], split: str) -> str:
        """A name that serves in the keys of metrics and in file names."""
        name = Path(split).stem if os.path.isabs(split) else re.sub(r"\.(txt|json|gz)\b", "", split)
        if len(self.all_sources()) > 1:
            name = f"{source.folder.stem}_{name}"
        return re.sub(r"\W+", "_", name).strip("_")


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
