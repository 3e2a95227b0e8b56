"""The rules by which a split is usable. Set-up raises what they find, and `check` reports it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic

from visionfeed.core.listing.source import R, Source
from visionfeed.errors import DatasetError, DatasetWarning, Problem, raise_or_warn, warn
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.reader import line_with
from visionfeed.progress import tracked

MAX_PROBLEMS = 200_000  # in one split


@dataclass(frozen=True)
class Survey(Generic[R]):
    """A split's usable records, and every problem that shows without decoding."""

    source: Source[R]
    split: str
    records: list[R]
    problems: list[Problem]
    listed: list[R]  # as the source gave them, before any was changed or left out

    @property
    def errors(self) -> list[DatasetError]:
        return [problem for problem in self.problems if isinstance(problem, DatasetError)]

    @property
    def has_only_bare_images(self) -> bool:
        return bool(self.records) and not any(record.labelled for record in self.records)

    def requiring_labels(self, unlabelled: Callable[[R], Problem]) -> "Survey[R]":
        """Only the records with labels. `unlabelled` says what it means that one has none."""
        if self.has_only_bare_images and not self.errors:
            cause = f"split {self.split!r} has no labels; for one, {unlabelled(self.records[0])}".rstrip(".")
            remedy = "As it is, it serves only for prediction"
            if self.split in self.source.splits("val"):
                remedy += f". To validate on a part of the training data, write {line_with(self.source, val=[])}"
            error = DatasetError(self.source.folder, cause, remedy, "layout")
            return replace(self, records=[], problems=[*self.problems, error])
        labelled = [record for record in self.records if record.labelled]
        problems = [unlabelled(record) for record in self.records if not record.labelled]
        return replace(self, records=labelled, problems=self.problems + problems)

    def requiring_samples(self) -> "Survey[R]":
        if self.records or self.errors:
            return self
        cause = f"split {self.split!r} has no samples"
        error = DatasetError(self.source.folder, cause, "Check its list or folder", "layout")
        return replace(self, problems=[*self.problems, error])

    def accept(self, skip_errors: bool = False) -> list[R]:
        """The records. Errors are raised, unless they may be skipped and some samples are left."""
        if skip_errors and self.records:
            for error in self.errors:
                warn([error.as_skipped()])
            warn(problem for problem in self.problems if isinstance(problem, DatasetWarning))
        else:
            raise_or_warn(self.requiring_samples().problems)
        return self.records


@collector_paused()
def survey(source: Source[R], split: str, vet: Callable[[R], Iterable[R | Problem]]) -> Survey[R]:
    """List a split. `vet` gives each record as it is to be used, and whatever is wrong with it."""
    found = Survey(source, split, records=[], problems=[], listed=[])
    for listed in tracked(source.records(split), f"Listing {os.path.basename(split)}"):
        if isinstance(listed, Problem):
            found.problems.append(listed)
        else:
            _add_vetted(found, listed, vet)
        if len(found.problems) > MAX_PROBLEMS:
            first = found.problems[0]
            cause = f"{first.cause} (the first of over {MAX_PROBLEMS:,} problems)"
            raise DatasetError(first.path, cause, first.remedy, first.kind)
    return found


def _add_vetted(found: Survey[R], record: R, vet: Callable[[R], Iterable[R | Problem]]) -> None:
    found.listed.append(record)
    try:
        vetted = list(vet(record))
    except DatasetError as error:
        vetted = [error]
    for item in vetted:
        if isinstance(item, Problem):
            found.problems.append(item)
        else:
            found.records.append(item)
