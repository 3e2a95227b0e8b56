"""Finding every problem of a dataset in one pass."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from visionfeed.core.cores import worker_count
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.datasets import each_given
from visionfeed.core.listing.source import Source, absolute
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats.folders import walk
from visionfeed.tools.examining import Examined, examine, examine_image, noting
from visionfeed.tools.report import CheckedSplit, Report

T = TypeVar("T")


def check(dm: DataModule[Any]) -> Report:
    """Decode every sample that training, validation and testing would use, and report all problems. Writes nothing."""
    return _Check(dm).run()


class _Seen(NamedTuple):
    path: str
    split: str
    trains: bool


class _Check:
    def __init__(self, dm: DataModule[Any]) -> None:
        self.dm = dm
        self.problems: list[Problem] = []
        self.splits: list[CheckedSplit] = []
        self.copies: defaultdict[Hashable, list[_Seen]] = defaultdict(list)  # by pixels, and by KITTI frame
        self.decoded: set[str] = set()
        self.trained_classes: set[str] = set()

    def run(self) -> Report:
        classes = self._attempt(lambda: self.dm.classes)
        for stage in ("train", "val", "test"):
            given = self.dm.dataset if stage == "train" else getattr(self.dm, f"{stage}_dataset")
            for item in each_given(given):
                for source in self._attempt(partial(self.dm.task.catalog_type(self.dm).sources, item)) or ():
                    self._check_source(source, stage, classes_agree=classes is not None)
        self.problems += self._unused_classes(classes or ())
        self.problems += self._repeats()
        problems = {(type(problem), problem.path, problem.cause): problem for problem in self.problems}.values()
        errors = [problem for problem in problems if isinstance(problem, DatasetError)]
        return Report(self.splits, errors, [problem for problem in problems if isinstance(problem, DatasetWarning)])

    def _check_source(self, source: Source[Any], role: str, classes_agree: bool) -> None:
        catalog, before = self._alone(source, role, classes_agree), len(self.problems)
        others = [stage for stage in ("val", "test") if getattr(self.dm, f"{stage}_dataset") is None]
        stages: defaultdict[str, list[str]] = defaultdict(list)  # of each split
        listed = []
        if self._attempt(lambda: catalog.label_names) is not None:
            for stage in ["train", *others] if role == "train" else [role]:
                for _, split in self._attempt(partial(catalog.splits, stage)) or ():
                    stages[split].append(stage)
            listed = [self._attempt(partial(self._check_split, catalog, source, *item)) for item in stages.items()]
        errors = [problem for problem in self.problems[before:] if isinstance(problem, DatasetError)]
        if not (listed and all(listed)) and any(error.kind != "layout" for error in errors):
            self._check_unlisted_images(source)
        elif not errors and role == "train" and not any("train" in used for used in stages.values()):
            level = DatasetWarning if stages else DatasetError
            remedy = "Check that the training part was unpacked, or name its split as `train`"
            self.problems.append(level(absolute(source.root), "has no training split", remedy, "layout"))

    def _alone(self, source: Source[Any], role: str, classes_agree: bool) -> Catalog[Any]:
        """A catalog of this source only, so that no other source's fault hides this one's."""
        dm = copy.copy(self.dm)
        dm.val_dataset, dm.test_dataset = (source if role == stage else None for stage in ("val", "test"))
        if role == "train" or not classes_agree:
            dm.dataset = source
        return dm.task.catalog_type(dm)

    def _check_split(self, catalog: Catalog[Any], source: Source[Any], split: str, stages: list[str]) -> bool:
        may_lack_labels = stages == ["test"] and catalog.test_may_lack_labels(source)
        found = catalog.survey(source, split, labels=not (may_lack_labels and source.test_labels_withheld))
        only_for_prediction = may_lack_labels and found.has_only_bare_images
        judged = found if only_for_prediction else found.requiring_labels(catalog.unlabelled)
        self.problems += judged.requiring_samples().problems
        labelled = [record for record in found.records if record.labelled]
        bare = [record for record in found.records if not record.labelled]
        usable = self._decode(catalog, source, split, stages, labelled)
        readable = self._decode(catalog, source, split, stages, bare)
        count = usable if labelled else readable
        self.splits.append(CheckedSplit(str(source.folder), split, count))
        if count != source.official_counts.get(split, count):
            cause = f"split {split!r} has {count:,} usable samples; officially, {source.official_counts[split]:,}"
            remedy = "Fetch the rest, if results are to be compared with published ones"
            self.problems.append(DatasetWarning(source.folder, cause, remedy, "unofficial count"))
        return True

    def _decode(
        self, catalog: Catalog[Any], source: Source[Any], split: str, stages: list[str], records: list[Any]
    ) -> int:
        """The number of usable samples among the records."""
        if not records:
            return 0
        task = self.dm.task
        dataset = task.new_set(Listing(split, records, source, split), catalog, self.dm, training=False)
        usable = 0
        trains = "train" in stages
        for record, found in zip(records, self._each(partial(examine, task, dataset), len(records)), strict=True):
            self.decoded.update(map(str, record.files))
            usable += found.digest is not None
            if trains:
                self.trained_classes.update(dataset.classes[label] for label in found.labels)
            for key in filter(None, (task.identity(source, record), found.digest)):
                self.copies[key].append(_Seen(str(record.files[0]), split, trains))
        if trains and len(stages) > 1:
            cause = f"split {split!r} is both trained on and evaluated"
            self.problems.append(DatasetWarning(source.folder, cause, "Evaluate on another split", "leak"))
        return usable

    def _check_unlisted_images(self, source: Source[Any]) -> None:
        """Where the annotations cannot say which images are used, all of them are decoded."""
        images = self._attempt(lambda: [path for path in walk(source.folder) if path not in self.decoded]) or []
        for _ in self._each(partial(examine_image, images), len(images)):
            pass

    def _each(self, job: Callable[[int], Examined], count: int) -> Iterator[Examined]:
        for result in parallel_map(job, count, worker_count(self.dm.num_workers), "Decoding"):
            found = result if isinstance(result, Examined) else Examined([result])
            self.problems += found.problems
            yield found

    def _unused_classes(self, classes: Sequence[str]) -> Iterator[Problem]:
        for name in self.dm.task.object_classes(classes) if self.trained_classes else ():
            if name not in self.trained_classes:
                cause, remedy = f"the class {name!r} has no training sample", "Add some, or the model cannot learn it"
                yield DatasetWarning(self.splits[0].root, cause, remedy, "class without samples")

    def _repeats(self) -> Iterator[Problem]:
        reported = set()
        for first, *others in self.copies.values():
            for other in others:
                if (other.path, other.split) in reported:
                    continue
                reported.add((other.path, other.split))
                where = "also in" if other.path == first.path else f"the same picture as {first.path} in"
                cause = f"is in {other.split!r}, and {where} {first.split!r}"
                if first.trains != other.trains:
                    yield DatasetWarning(other.path, cause, "Leave it out of training, or scores will flatter", "leak")
                else:
                    yield DatasetWarning(other.path, cause, "Keep one, unless it is to count twice", "duplicate")

    def _attempt(self, step: Callable[[], T]) -> T | None:
        result = None
        with noting(self.problems):
            result = step()
        return result
