"""From sources to the records of each stage: what is trained on, held out, tested and predicted."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple

from visionfeed import storage
from visionfeed.core.listing.datasets import DatasetArgument, each_given
from visionfeed.core.listing.index import fingerprint, samples_text
from visionfeed.core.listing.recognition.pooled_splits import pooled_splits
from visionfeed.core.listing.recognition.review import review
from visionfeed.core.listing.row_sources import records_to_predict
from visionfeed.core.listing.rules import Options, Part, RecordRules, first_splits
from visionfeed.core.listing.source import ClassIds, R, Source
from visionfeed.core.listing.splits import earlier
from visionfeed.core.listing.splits.division import in_one_list
from visionfeed.core.listing.splits.sides import Sides
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.listing.survey import Survey
from visionfeed.errors import DatasetError, StrPath, raise_or_warn
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.garbage_collection import collector_paused

_TO_PREDICT = ["test", "val", "train"]  # the first of these that a source has


class Listing(NamedTuple, Generic[R]):
    """The records of one dataset that the DataModule hands out."""

    name: str
    records: list[R]
    source: Source[R] | None = None  # None if they come from several, or from a bare folder
    split: str | None = None


class Catalog(RecordRules[R]):
    """Lists records on demand, so that a split's faults stop only the stage that needs it. Each task has a subclass.

    Args:
        options: The DataModule's arguments.
        stored: The split of the checkpoint that is in use, which wins over those arguments.
    """

    def __init__(self, options: Options, stored: StoredSplit) -> None:
        super().__init__(options)
        self._surveys: dict[tuple[int, str], Survey[R]] = {}  # kept, to save listing a split twice
        self.use_split(stored)

    def use_split(self, stored: StoredSplit) -> None:
        self.sides = Sides(self, self._listed, stored)
        self.split = stored  # for the next checkpoint, once the training data has been listed
        self._held_out: list[Part[R]] | None = None
        self._train: list[list[R]] | None = None  # of each source, until it is asked for
        self.training_counts: list[int] = []  # of each source if they are weighted, once `train` has listed them

    @cached_property
    def listed_classes(self) -> Sequence[str]:
        """As the sources name them, before any is renamed or dropped."""
        return self.training_sources()[0].class_names()

    @cached_property
    def class_ids(self) -> ClassIds:
        """Those of the first source, which also serve for images from anywhere else."""
        return self.training_sources()[0]._class_ids(split=None)

    @property
    def facts(self) -> Mapping[str, Any]:
        """What else a checkpoint has to remember of the training data's labels, in plain values."""
        return {}

    @collector_paused()
    def train(self) -> Listing[R]:
        if self._train is None:
            self._divide()
        parts, self._train = self._to_train_on(self._train or []), None
        for source, records in zip(self.training_sources(), parts, strict=False):
            if not records:
                remedy = "Check that the training part was unpacked, or give its name as the source's `train`"
                raise DatasetError(source.folder, "has no training samples", remedy, "layout")
        self.training_counts = list(map(len, parts))
        return Listing("train", in_one_list(parts))

    @collector_paused()
    def val(self) -> list[Listing[R]]:
        listings = [] if self.options.folds else self._scored_splits("val")
        return _with_unique_names(listings + self.held_out())

    def held_out(self) -> list[Listing[R]]:
        """The part of each source's training splits that validates."""
        if self._held_out is None and any(map(self.sides.holds_out, self.training_sources())):
            self._divide()
        return [Listing(self._name(part.source, "holdout"), part.records, part.source) for part in self._held_out or ()]

    @collector_paused()
    def test(self) -> list[Listing[R]]:
        listings = self._scored_splits("test")
        if self.options.folds and not listings:  # a fold validates, which leaves the dataset's own split for this
            listings = self._scored_splits("val")
        return _with_unique_names(listings)

    def scored_images(self) -> set[str]:
        """What training must not see in any way, such as in a neighbouring frame."""
        held_out = {image for part in self._held_out or () for image in part.images}
        return held_out | self.sides.separation.scored

    def predict(self, given: DatasetArgument) -> list[Listing[R]]:
        """What was given, where a path stands for all the images under it; else the test or validation sets."""
        listings = []
        splits = self.splits("test") if given is None else []
        for item in each_given(given):
            if rows := self.sources.with_rows(item):
                listings += [self._rows_of_images(rows, split) for split in first_splits(rows, _TO_PREDICT)]
            elif isinstance(item, str | os.PathLike):
                listings.append(self._folder_of_images(item))
            else:
                (source,) = self.sources(item)
                splits += [(source, split) for split in first_splits(source, _TO_PREDICT)]
        for source, split in splits:
            listings.append(self._listing(source, split, self.survey(source, split, labels=False).accept()))
        if listings:
            return _with_unique_names(listings)
        return [listing._replace(records=list(map(self.without_labels, listing.records))) for listing in self.val()]

    def _rows_of_images(self, source: Source[R], split: str) -> Listing[R]:
        return Listing(self._name(source, split), list(map(self.without_labels, records_to_predict(source, split))))

    def _folder_of_images(self, given: StrPath) -> Listing[R]:
        path = dataset_root(given)
        if not (storage.is_folder(path) or storage.is_file(path)):
            raise DatasetError(path, "does not exist", "Check the path of the images to predict on", "layout")
        records = list(self.bare_images(path))
        if not records:
            raise DatasetError(path, "holds no images", "Give an image or a folder of images to predict on", "layout")
        return Listing(re.sub(r"\W+", "_", path.stem), records)

    def _scored_splits(self, stage: str) -> list[Listing[R]]:
        """A test split without labels is passed over, unless it was asked for."""
        listings = []
        for source, split in self.sides.splits(stage):
            found = self._listed(source, split)
            lacks_labels = source.test_labels_withheld or found.has_only_bare_images
            if stage == "test" and lacks_labels and self.test_may_lack_labels(source):
                continue
            records = self.sides.unseen(found.requiring_labels(self.unlabelled).accept(), source, split, stage)
            listings.append(self._listing(source, split, records))
        return listings

    @collector_paused()
    def _divide(self) -> None:
        _ = self.label_names  # datasets whose classes differ are refused before any is listed
        for source in self.training_sources():
            self._accept_training_splits(source)
        self._train, self._held_out, self.split = self.sides.divide()
        self._require_earlier_samples(self._train, self._held_out)
        self.sides.forget_records()
        for source, split in self.splits("train"):
            self._surveys.pop((id(source), split), None)

    def _to_train_on(self, by_source: list[list[R]]) -> list[list[R]]:
        """All in one list, unless the sources have weights."""
        records = self.part_to_train_on(in_one_list(by_source))
        if self.options.dataset_weights is None:
            return [self.for_training(records)]
        chosen = set(map(id, records))
        return [self.for_training([record for record in part if id(record) in chosen]) for part in by_source]

    def _accept_training_splits(self, source: Source[R]) -> None:
        surveys = [self._listed(source, split) for split in source.splits("train")]
        if self.sources.was_guessed(source):
            raise_or_warn(review(source, partial(self._listed, source), self.all_sources))
        else:
            raise_or_warn(pooled_splits(source, (record for found in surveys for record in found.listed)))
        for found in surveys:
            found.requiring_labels(self.unlabelled).accept(skip_errors=self.options.on_error == "skip")

    def _require_earlier_samples(self, by_source: list[list[R]], held_out: list[Part[R]]) -> None:
        stored = self.split.earlier_samples
        if stored is None or not held_out or not earlier.is_drawn_at_random(held_out, self):
            return
        train = in_one_list(self._to_train_on(by_source))
        if stored != samples_text(len(train), fingerprint(train)):
            cause = (
                f"gives {len(train)} training samples, not the checkpoint's {stored}. That was saved before 0.3.0,"
                " so its hold-out can be found again only among the same images"
            )
            remedy = "Restore the images, val_fraction and split_seed, or give val_dataset"
            raise DatasetError(held_out[0].source.folder, cause, remedy, "checkpoint")

    def _listed(self, source: Source[R], split: str) -> Survey[R]:
        if (id(source), split) not in self._surveys:
            self._surveys[id(source), split] = self.survey(source, split)
        return self._surveys[id(source), split]

    def _listing(self, source: Source[R], split: str, records: list[R]) -> Listing[R]:
        return Listing(self._name(source, split), records, source, split)

    def _name(self, source: Source[R], split: str) -> str:
        """A name that serves in the keys of metrics and in file names."""
        name = Path(split).stem if os.path.isabs(split) else re.sub(r"\.(txt|json|gz)\b", "", split)
        if len(self.all_sources()) > 1:
            name = f"{source.folder.stem}_{name}"
        return re.sub(r"\W+", "_", name).strip("_")


def _with_unique_names(listings: list[Listing[R]]) -> list[Listing[R]]:
    uses: Counter[str] = Counter()
    renamed = []
    for listing in listings:
        uses[listing.name] += 1
        suffix = f"_{uses[listing.name]}" if uses[listing.name] > 1 else ""
        renamed.append(listing._replace(name=listing.name + suffix))
    return renamed
