"""Which sources and splits a DataModule's arguments mean, and what its task makes of their records."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol

from visionfeed.core.listing.datasets import SourceFinder, roots_in
from visionfeed.core.listing.source import R, Source
from visionfeed.core.listing.splits import cutting
from visionfeed.core.listing.splits.cutting import Item
from visionfeed.core.listing.splits.groups import GroupBy, group_of
from visionfeed.core.listing.survey import Survey, survey
from visionfeed.errors import Problem
from visionfeed.formats.files.pictures import require_picture
from visionfeed.formats.writing import is_inside
from visionfeed.storage.memory import is_in_memory


class Options(Protocol):
    """The arguments of a DataModule that decide which records are used."""

    dataset: Any
    val_dataset: Any
    test_dataset: Any
    recipe: Any
    val_fraction: float
    split_seed: int
    group_by: GroupBy | None
    folds: int | None
    fold: int
    train_fraction: float
    dataset_weights: tuple[float, ...] | None
    num_workers: int | None
    on_error: Literal["raise", "skip"]


class Part(NamedTuple, Generic[R]):
    """The labelled records of some of a source's splits."""

    source: Source[R]
    splits: list[str]
    records: list[R]
    images: list[str]  # the path of each record's image
    is_published: bool  # and complete

    def names(self) -> list[str]:
        """They stay the same when the dataset is moved, or exported again with its images numbered anew."""
        root = f"{self.source.folder}{os.sep}"
        return [
            str(record.id)
            if isinstance(record.id, str) or is_in_memory(image)  # whose path depends on what else is in memory
            else image.removeprefix(root).replace(os.sep, "/")
            for record, image in zip(self.records, self.images, strict=True)
        ]

    def groups(self, group_by: GroupBy | None) -> list[str | None]:
        root = self.source.folder
        return [group_of(record, root, group_by) for record in self.records]

    def where(self, is_chosen: Iterable[bool]) -> "Part[R]":
        chosen = list(is_chosen)
        return self._replace(records=list(compress(self.records, chosen)), images=list(compress(self.images, chosen)))

    def without(self, images: Collection[str]) -> "Part[R]":
        return self.where(image not in images for image in self.images) if images else self


class RecordRules(ABC, Generic[R]):
    """The half of a catalog that each task fills in."""

    known_sources: ClassVar[Sequence[type[Source[Any]]]]
    source_type: ClassVar[type]

    def __init__(self, options: Options) -> None:
        self.options = options
        self.sources: SourceFinder[R] = SourceFinder(self.source_type, self.known_sources, options)

    # What each task supplies.

    @abstractmethod
    def unlabelled(self, record: R) -> Problem:
        """What it means when a record of a labelled split has no label."""

    @abstractmethod
    def earlier_hold_out(self, records: Sequence[R]) -> set[int]:
        """The positions that 0.1.0 and 0.2.0 held out without folds or groups. Their checkpoints do not store them."""

    @abstractmethod
    def bare_images(self, path: Path) -> Iterable[R]:
        """Records without labels for the images under a path."""

    @abstractmethod
    def without_labels(self, record: R) -> R:
        """The record as prediction takes it."""

    def vet(self, record: R, source: Source[R]) -> Iterable[R | Problem]:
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

    @property
    def images_have_one_class(self) -> bool:
        return False

    def classes_in(self, records: Sequence[R]) -> list[frozenset[str]]:
        """The classes that each record shows, by which splits are stratified."""
        return [frozenset()] * len(records)

    def classes_for_dividing(self, records: Sequence[R]) -> list[frozenset[str]]:
        """The same, for a hold-out or folds."""
        return self.classes_in(records)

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

    def roots(self, own: Source[R] | None) -> list[Path]:
        """One source's folder, and where all datasets lie, for which none is read."""
        roots = roots_in(self.options.dataset, self.options.val_dataset, self.options.test_dataset)
        return [own.folder, *roots] if own else roots

    def contains(self, path: Path) -> bool:
        """Whether a path lies inside one of the datasets, which are never written to."""
        return is_inside(path, (source.folder for source in self.all_sources()))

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
        return first_splits(source, stages)

    def test_may_lack_labels(self, source: Source[R]) -> bool:
        """A test split that nobody has asked for may serve only for prediction."""
        return source.test is None and self.options.test_dataset is None

    def survey(self, source: Source[R], split: str, labels: bool = True) -> Survey[R]:
        files = source._file_tree

        def vet(listed: R) -> Iterable[R | Problem]:
            record = listed if labels else self.without_labels(listed)
            for path in record.files:
                require_picture(files, path, split)
            return self.vet(record, source)

        return survey(source, split, vet)

    # What the splitting needs.

    def part_to_train_on(self, records: list[R]) -> list[R]:
        if self.options.train_fraction == 1:
            return records
        chosen = cutting.fraction_of(self.items(records), self.options.train_fraction, self.options.split_seed)
        return [records[position] for position in sorted(chosen)]

    def items(self, records: Sequence[R]) -> list[Item]:
        """Each image on its own, as a subset takes them."""
        return list(map(Item, (f"image {record.id}" for record in records), self.classes_in(records)))


def first_splits(source: Source[R], stages: list[str]) -> list[str]:
    """The splits of the first of these stages that has any."""
    for stage in stages:
        if splits := source.splits(stage):
            return splits
    return []
