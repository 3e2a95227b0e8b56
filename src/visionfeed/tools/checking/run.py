"""The pass over every source, split and sample."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from visionfeed.core.cores import worker_count
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.lightning.pixel_values import trial_reading
from visionfeed.core.lightning.sets import new_catalog
from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.datasets import each_given
from visionfeed.core.listing.index import Index
from visionfeed.core.listing.recognition.review import review
from visionfeed.core.listing.source import Record, Source, image_of
from visionfeed.core.listing.splits.sides import Separation
from visionfeed.core.listing.survey import Survey
from visionfeed.core.loading.coming import InOrder
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, DatasetWarning, Problem, StrPath
from visionfeed.statistics import with_gaps
from visionfeed.storage import absolute
from visionfeed.tools.checking.class_names import near_namesakes
from visionfeed.tools.checking.copies import Copies, Occurrence
from visionfeed.tools.checking.report import CheckedSplit, Report
from visionfeed.tools.checking.samples import Examined, examine, examine_image, noting

T = TypeVar("T")

_MOSTLY_IGNORED = 0.5  # of a mask's pixels
_CONCERN_OTHER_DATA = "val_dataset", "test_dataset", "dataset_weights", "class_map", "keep_classes"


def check(dm: AnyDataModule) -> Report:
    """Decode every sample that training, validation and testing would use, and report all problems."""
    return _Check(dm).run()


class _Check:
    def __init__(self, dm: AnyDataModule) -> None:
        self.dm = dm
        self.read_as = trial_reading(dm)
        self.catalog = new_catalog(dm)
        self.problems: list[Problem] = []
        self.splits: list[CheckedSplit] = []
        self.copies = Copies()
        self.decoded: set[str] = set()
        self.images_by_class: Counter[str] = Counter()  # in the training splits
        self.labels_whole_images = False
        self.training_records: dict[int, Index[Any]] = {}  # by the id of their source

    def run(self) -> Report:
        classes = self._attempt(lambda: self.catalog.label_names)
        given = {"train": self.dm.dataset, "val": self.dm.val_dataset, "test": self.dm.test_dataset}
        for role, argument in given.items():
            for dataset in each_given(argument):
                for source in self._attempt(partial(self.catalog.sources, dataset)) or ():
                    self._check_source(self._alone(source) if classes is None else self.catalog, source, role)
        self._check_copies()
        if classes and self.images_by_class:
            self.problems += self._class_warnings(self.dm.task_description.object_classes(classes))
        problems = {(type(problem), problem.path, problem.cause): problem for problem in self.problems}.values()
        errors = [problem for problem in problems if isinstance(problem, DatasetError)]
        return Report(self.splits, errors, [problem for problem in problems if isinstance(problem, DatasetWarning)])

    def _alone(self, source: Source[Any]) -> Catalog[Any]:
        """A catalog of this source only, so that a fault in another's classes does not hide this one's faults."""
        dm = copy.copy(self.dm)
        dm.dataset = source
        for name in _CONCERN_OTHER_DATA:
            setattr(dm, name, None)
        return new_catalog(dm)

    def _check_source(self, catalog: Catalog[Any], source: Source[Any], role: str) -> None:
        problems_before = len(self.problems)
        has_classes = self._attempt(lambda: catalog.label_names) is not None
        stages_by_split = self._stages_by_split(catalog, source, role) if has_classes else {}
        surveys = []
        for split, stages in stages_by_split.items():
            if found := self._attempt(partial(self._check_split, catalog, source, split, stages, role)):
                surveys.append(found)
        is_listed = bool(surveys) and len(surveys) == len(stages_by_split)
        trains = any("train" in stages for stages in stages_by_split.values())
        errors = [problem for problem in self.problems[problems_before:] if isinstance(problem, DatasetError)]
        if is_listed and trains:
            self.problems += self._attempt(lambda: self._review(catalog, source, surveys)) or ()
        elif not is_listed and any(error.kind != "layout" for error in errors):
            self._check_unlisted_images(source)
        elif role == "train" and not errors:
            level = DatasetWarning if stages_by_split else DatasetError
            remedy = "Check that the training part was unpacked, or name its split as `train`"
            self.problems.append(level(absolute(source.root), "has no training split", remedy, "layout"))

    def _stages_by_split(self, catalog: Catalog[Any], source: Source[Any], role: str) -> dict[str, list[str]]:
        if role != "train":
            return {split: [role] for split in self._attempt(partial(catalog.evaluation_splits, source, role)) or ()}
        stages_by_split = defaultdict(list)
        for stage, other_data in {"train": None, "val": self.dm.val_dataset, "test": self.dm.test_dataset}.items():
            if other_data is None:
                for split in self._attempt(partial(source.splits, stage)) or ():
                    stages_by_split[split].append(stage)
        return stages_by_split

    def _check_split(
        self, catalog: Catalog[Any], source: Source[Any], split: str, stages: list[str], role: str
    ) -> Survey[Any]:
        may_lack_labels = role == "train" and stages == ["test"] and catalog.test_may_lack_labels(source)
        found = catalog.survey(source, split, labels=not (may_lack_labels and source.test_labels_withheld))
        only_for_prediction = may_lack_labels and found.has_only_bare_images
        judged = found if only_for_prediction else found.requiring_labels(catalog.unlabelled)
        self.problems += judged.requiring_samples().problems

        labelled = [record for record in found.records if record.labelled]
        bare = [record for record in found.records if not record.labelled]
        labelled_count = self._decode(catalog, source, split, stages, labelled)
        bare_count = self._decode(catalog, source, split, stages, bare)
        count = labelled_count if labelled else bare_count
        self.splits.append(CheckedSplit(str(source.folder), split, count, type(source).__name__))

        left_out_on_purpose = len(found.listed) - len(found.records) if not found.errors else 0
        official = source._official_count(split)
        if official is not None and count + left_out_on_purpose != official:
            cause = f"split {split!r} has {count:,} usable samples; officially, {official:,}"
            remedy = "Fetch the rest, if results are to be compared with published ones"
            self.problems.append(DatasetWarning(source.folder, cause, remedy, "unofficial count"))
        return found

    def _decode(
        self, catalog: Catalog[Any], source: Source[Any], split: str, stages: list[str], records: list[Record]
    ) -> int:
        """The number of usable samples among the records."""
        if not records:
            return 0
        task = self.dm.task_description
        trains = "train" in stages
        dataset = self._new_set(catalog, Listing(split, records, source, split), trains)
        job = InOrder(partial(examine, task, dataset), dataset, range(len(records)), uses_cache=False)
        results = self._each(job, len(records))
        if trains and (tiling := task.needed_tiling(dataset)):  # no error, since `fit TASK DIR` takes such data
            self.problems.append(tiling.problem.as_warning())
        uses = [(stage, id(source), split) for stage in stages]
        usable = 0
        for record, found in zip(records, results, strict=True):
            path = str(record.files[0])
            self.decoded.update(map(str, record.files))
            self.copies.add(Occurrence(path, split, uses), [task.identity(source, record), found.digest])
            if found.digest is not None:
                usable += 1
            if trains:
                self.images_by_class.update(dataset.classes[label] for label in found.labels)
                self.labels_whole_images |= found.labels_whole_image
            if found.ignored > _MOSTLY_IGNORED and not self._ignores_on_purpose(source):
                cause = f"has a mask of which {found.ignored:.0%} is ignored"
                remedy = "If those pixels show a class or the background, give them a label other than 255"
                self.problems.append(DatasetWarning(path, cause, remedy, "mostly ignored"))
        return usable

    def _new_set(self, catalog: Catalog[Any], listing: Listing[Any], trains: bool) -> AnySet:
        """Read as set-up would read it. The first split decides for all, and is for training if any is."""
        dataset = self.dm.task_description.new_set(listing, catalog, catalog.label_names, self.dm, training=False)
        dataset.read_as = self.read_as(dataset.records)
        dataset.training_records = self.training_records.get(id(listing.source))
        if trains:
            self.training_records.setdefault(id(listing.source), dataset.records)
        return with_gaps(dataset)

    def _ignores_on_purpose(self, source: Source[Any]) -> bool:
        """A published dataset does, and so does a user who drops classes."""
        drops_classes = (
            getattr(self.dm, "keep_classes", None) or None in (getattr(self.dm, "class_map", None) or {}).values()
        )
        return bool(source.official_counts or drops_classes)

    def _review(self, catalog: Catalog[Any], source: Source[Any], surveys: list[Survey[Any]]) -> list[Problem]:
        """Set-up does not doubt a source that the user has named, so for one of those, all are warnings."""
        checked = {found.split: found for found in surveys}
        doubts = review(source, lambda split: checked.get(split) or catalog.survey(source, split), catalog.all_sources)
        if self.catalog.sources.was_guessed(source):
            return list(doubts)
        return [doubt.as_warning() for doubt in doubts]

    def _check_unlisted_images(self, source: Source[Any]) -> None:
        """Where the annotations cannot say which images are used, all of them are decoded."""
        every_image = self._attempt(lambda: list(source._file_tree.walk(source.folder))) or []
        images = [path for path in every_image if path not in self.decoded]
        for _ in self._each(partial(examine_image, images, self.dm.pixel_range), len(images)):
            pass

    def _check_copies(self) -> None:
        """What set-up does about copies, and the copies that are left. Only sound data can be divided."""
        is_sound = not any(isinstance(problem, DatasetError) for problem in self.problems)
        found: list[Problem] = []
        separation = Separation.empty()
        held_out: set[str] = set()
        with noting(found):
            separation = self.catalog.sides.separation
            if is_sound or self.dm.on_error == "skip":
                held_out = {image_of(record) for held in self.catalog.held_out() for record in held.records}
                _ = self.catalog.val(), self.catalog.test()  # which note the images that they leave out
        if is_sound:
            self.problems += [problem for problem in found if isinstance(problem, DatasetError)]
        for note in self.catalog.sides.notes:
            self.problems.append(DatasetWarning(self._root, note, "Set-up does so by itself", "split"))
        self.problems += self.copies.warnings(separation, held_out)

    @property
    def _root(self) -> StrPath:
        """The path of what is wrong with the data as a whole."""
        return self.splits[0].root if self.splits else absolute(self.catalog.training_sources()[0].root)

    def _class_warnings(self, classes: Sequence[str]) -> Iterator[DatasetWarning]:
        root = self._root
        for name in classes:
            if name not in self.images_by_class:
                cause = f"the class {name!r} has no training sample"
                yield DatasetWarning(root, cause, "Add some, or the model cannot learn it", "class without samples")
        if self.labels_whole_images and len(self.images_by_class) == 1:
            cause = f"all its training images are of the one class {next(iter(self.images_by_class))!r}"
            yield DatasetWarning(root, cause, "Check that the labels were found: a classifier needs two", "one class")
        if not self.catalog.training_sources()[0].official_counts:  # a published dataset's names are meant
            for name, meant in near_namesakes(classes, self.images_by_class):
                cause = f"the classes {name!r} and {meant!r} have nearly the same name"
                remedy = f"If they are one class, merge them with class_map={ {name: meant}!r}"
                yield DatasetWarning(root, cause, remedy, "similar classes")

    def _each(self, job: Callable[[int], Examined], count: int) -> Iterator[Examined]:
        for result in parallel_map(job, count, worker_count(self.dm.num_workers), "Decoding"):
            found = result if isinstance(result, Examined) else Examined([result])
            self.problems += found.problems
            yield found

    def _attempt(self, step: Callable[[], T]) -> T | None:
        """None if the step raises a DatasetError, which is noted."""
        result = None
        with noting(self.problems):
            result = step()
        return result
