"""Finding every problem of a dataset in one pass."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.listing.catalog import each_given
from visionfeed.core.listing.source import Source, absolute
from visionfeed.core.workers import parallel_map
from visionfeed.detection import DetectionDataModule
from visionfeed.errors import DatasetError, DatasetWarning, Problem
from visionfeed.formats.folders import walk
from visionfeed.stereo import KITTIRaw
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
                for source in self._attempt(partial(self.dm._catalog_type(self.dm).sources, item)) or ():
                    self._check_source(source, stage, classes_agree=classes is not None)
        self.problems += self._unused_classes(classes or ())
        self.problems += self._repeats()
        problems = {(type(problem), problem.path, problem.cause): problem for problem in self.problems}.values()
        errors = [problem for problem in problems if isinstance(problem, DatasetError)]
        return Report(self.splits, errors, [problem for problem in problems if isinstance(problem, DatasetWarning)])

    def _check_source(self, source: Source[Any], role: str, classes_agree: bool) -> None:
        dm, before = self._alone(source, role, classes_agree), len(self.problems)
        others = [stage for stage in ("val", "test") if getattr(self.dm, f"{stage}_dataset") is None]
        stages: defaultdict[str, list[str]] = defaultdict(list)  # of each split
        listed = []
        if self._attempt(lambda: dm.classes) is not None:
            for stage in ["train", *others] if role == "train" else [role]:
                for _, split in self._attempt(partial(dm._catalog.splits, stage)) or ():
                    stages[split].append(stage)
            listed = [self._attempt(partial(self._check_split, dm, source, *item)) for item in stages.items()]
        errors = [problem for problem in self.problems[before:] if isinstance(problem, DatasetError)]
        if not (listed and all(listed)) and any(error.kind != "layout" for error in errors):
            self._check_unlisted_images(source)
        elif not errors and role == "train" and not any("train" in used for used in stages.values()):
            level = DatasetWarning if stages else DatasetError
            remedy = "Check that the training part was unpacked, or name its split as `train`"
            self.problems.append(level(absolute(source.root), "has no training split", remedy, "layout"))

    def _alone(self, source: Source[Any], role: str, classes_agree: bool) -> DataModule[Any]:
        """The DataModule with this source only, so that no other source's fault hides this one's."""
        dm = copy.copy(self.dm)
        dm.val_dataset, dm.test_dataset = (source if role == stage else None for stage in ("val", "test"))
        if role == "train" or not classes_agree:
            dm.dataset = source
        dm._catalog = dm._catalog_type(dm)
        return dm

    def _check_split(self, dm: DataModule[Any], source: Source[Any], split: str, stages: list[str]) -> bool:
        may_lack_labels = stages == ["test"] and source.test is None and dm.test_dataset is None
        withheld = may_lack_labels and source.test_labels_withheld
        records, problems = dm._catalog.survey(source, split, labels=not withheld)
        self.problems += problems
        labelled, bare = ([record for record in records if record.labelled == has] for has in (True, False))
        if labelled:
            self.problems += map(dm._catalog.unlabelled, bare)
        elif bare and not may_lack_labels:
            cause = f"split {split!r} has no labels; for one, {dm._catalog.unlabelled(bare[0])}".rstrip(".")
            self.problems.append(DatasetError(source.folder, cause, "As it is, it serves only to predict", "layout"))
        elif not records and not problems:
            cause = f"split {split!r} has no samples"
            self.problems.append(DatasetError(source.folder, cause, "Check its list or folder", "layout"))
        usable = self._decode(dm, source, split, stages, labelled)
        readable = self._decode(dm, source, split, stages, bare)
        count = usable if labelled else readable
        self.splits.append(CheckedSplit(str(source.folder), split, count))
        if count != source.official_counts.get(split, count):
            cause = f"split {split!r} has {count:,} usable samples; officially, {source.official_counts[split]:,}"
            remedy = "Fetch the rest, if results are to be compared with published ones"
            self.problems.append(DatasetWarning(source.folder, cause, remedy, "unofficial count"))
        return True

    def _decode(
        self, dm: DataModule[Any], source: Source[Any], split: str, stages: list[str], records: list[Any]
    ) -> int:
        """The number of usable samples among the records."""
        if not records:
            return 0
        dataset, usable = dm._new_set((split, source, records), cached=False), 0
        trains = "train" in stages
        for record, found in zip(records, self._each(partial(examine, dataset), len(records)), strict=True):
            self.decoded.update(map(str, record.files))
            usable += found.digest is not None
            if trains:
                self.trained_classes.update(dataset.classes[label] for label in found.labels)
            # One KITTI frame may be on disk twice, as PNG and as JPEG.
            for key in filter(None, (record.id if isinstance(source, KITTIRaw) else None, found.digest)):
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
        for result in parallel_map(job, count, self.dm._workers(), "Decoding"):
            found = result if isinstance(result, Examined) else Examined([result])
            self.problems += found.problems
            yield found

    def _unused_classes(self, classes: Sequence[str]) -> Iterator[Problem]:
        for name in classes[isinstance(self.dm, DetectionDataModule) :] if self.trained_classes else ():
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
