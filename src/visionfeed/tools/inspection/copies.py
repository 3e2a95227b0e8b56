"""Pictures that occur twice, and groups that lie on both sides of a split."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from visionfeed.core.listing.groups import BY_CONTENT
from visionfeed.core.listing.leaks import ROBOFLOW_GROUPS, roboflow_photo
from visionfeed.errors import DatasetWarning

_LEAVE_OUT = "Leave it out of training, or scores will flatter"


class Occurrence(NamedTuple):
    path: str
    split: str
    trains: bool


@dataclass
class Copies:
    _by_picture: dict[Hashable, list[Occurrence]] = field(default_factory=lambda: defaultdict(list))
    _by_photo: dict[str, list[Occurrence]] = field(default_factory=lambda: defaultdict(list))
    _by_group: dict[str, list[Occurrence]] = field(default_factory=lambda: defaultdict(list))

    def add(self, occurrence: Occurrence, identities: Collection[Hashable | None], group: str | None) -> None:
        """Two occurrences that share an identity are one picture."""
        for identity in filter(None, identities):
            self._by_picture[identity].append(occurrence)
        if photo := roboflow_photo(occurrence.path):
            self._by_photo[photo].append(occurrence)
        if group is not None:
            self._by_group[group].append(occurrence)

    def warnings(self, held_out: Collection[str]) -> Iterator[DatasetWarning]:
        """Each image is named once. `held_out` has the images of the training splits that validate."""
        found = [
            *self._repeated_pictures(held_out),
            *_on_both_sides(self._by_photo, held_out, "is made from the same photo as", f"r'{ROBOFLOW_GROUPS}'"),
            *_on_both_sides(self._by_group, held_out, "is in the same group as", group_by=None),
        ]
        reported = set()
        for occurrence, warning in sorted(found, key=lambda item: item[1].kind != "leak"):
            if occurrence not in reported:
                reported.add(occurrence)
                yield warning

    def _repeated_pictures(self, held_out: Collection[str]) -> Iterator[tuple[Occurrence, DatasetWarning]]:
        for occurrences in self._by_picture.values():
            first, *others = (_placed(occurrence, held_out) for occurrence in occurrences)
            for other in others:
                where = "also in" if other.path == first.path else f"the same picture as {first.path} in"
                cause = f"is in {other.split!r}, and {where} {first.split!r}"
                if first.trains == other.trains:
                    yield other, DatasetWarning(other.path, cause, "Keep one, unless it is to count twice", "duplicate")
                else:
                    remedy = _remedy(held_out, [first, other], repr(BY_CONTENT))
                    yield other, DatasetWarning(other.path, cause, remedy, "leak")


def _on_both_sides(
    related: dict[str, list[Occurrence]], held_out: Collection[str], relation: str, group_by: str | None
) -> Iterator[tuple[Occurrence, DatasetWarning]]:
    for occurrences in related.values():
        placed = [_placed(occurrence, held_out) for occurrence in occurrences]
        trained = next((occurrence for occurrence in placed if occurrence.trains), None)
        for evaluated in placed:
            if trained and not evaluated.trains:
                cause = f"is in {evaluated.split!r}, and {relation} {trained.path} in {trained.split!r}"
                yield evaluated, DatasetWarning(evaluated.path, cause, _remedy(held_out, [evaluated], group_by), "leak")


def _placed(occurrence: Occurrence, held_out: Collection[str]) -> Occurrence:
    is_held_out = occurrence.trains and occurrence.path in held_out
    return Occurrence(occurrence.path, "holdout", trains=False) if is_held_out else occurrence


def _remedy(held_out: Collection[str], occurrences: list[Occurrence], group_by: str | None) -> str:
    """`group_by` can mend the hold-out, but not the dataset's own splits."""
    if group_by and any(occurrence.path in held_out for occurrence in occurrences):
        return f"Keep copies on one side with group_by={group_by}"
    return _LEAVE_OUT
