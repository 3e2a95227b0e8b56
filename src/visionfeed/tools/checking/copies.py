"""Pictures that occur twice. Set-up compares files; this compares pixels, and so finds copies in another encoding."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from visionfeed.core.listing.splits.sides import Separation, SplitKey
from visionfeed.errors import DatasetWarning


class Occurrence(NamedTuple):
    path: str
    split: str
    uses: list[SplitKey]  # of its split, one for each stage

    @property
    def is_in_training_split(self) -> bool:
        return any(stage == "train" for stage, _, _ in self.uses)


class Copies:
    def __init__(self) -> None:
        self._by_picture: dict[Hashable, list[Occurrence]] = defaultdict(list)

    def add(self, occurrence: Occurrence, identities: Collection[Hashable | None]) -> None:
        """Two occurrences that share an identity are one picture."""
        for identity in filter(None, identities):
            self._by_picture[identity].append(occurrence)

    def warnings(self, separation: Separation, held_out: set[str]) -> list[DatasetWarning]:
        """Each image is named once, and none that set-up keeps from being scored."""
        first_of_each: dict[str, DatasetWarning] = {}
        for warning in sorted(self._repeats(separation, held_out), key=lambda warning: warning.kind != "leak"):
            first_of_each.setdefault(warning.path, warning)
        return list(first_of_each.values())

    def _repeats(self, separation: Separation, held_out: set[str]) -> Iterator[DatasetWarning]:
        untrained = separation.left_out | held_out

        def counts(occurrence: Occurrence) -> bool:
            is_scored = any(separation.scores(occurrence.path, use) for use in occurrence.uses)
            return occurrence.is_in_training_split or is_scored

        def trains(occurrence: Occurrence) -> bool:
            return occurrence.is_in_training_split and occurrence.path not in untrained

        for occurrences in self._by_picture.values():
            counted = list(filter(counts, occurrences))
            for other in counted[1:]:
                first = counted[0]
                where = "also in" if other.path == first.path else f"the same picture as {first.path} in"
                cause = f"is in {other.split!r}, and {where} {first.split!r}"
                if trains(first) == trains(other):
                    yield DatasetWarning(other.path, cause, "Keep one, unless it is to count twice", "duplicate")
                elif other.path == first.path:
                    remedy = "It is both trained on and scored, so take it out of one split"
                    yield DatasetWarning(other.path, cause, remedy, "leak")
                else:
                    remedy = "One is trained on and one is scored, so delete one"
                    yield DatasetWarning(other.path, cause, remedy, "leak")
