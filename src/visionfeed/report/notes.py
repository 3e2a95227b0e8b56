"""What a metric remembers of single images: a few numbers for each, and the predictions of the few that are drawn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

PICTURES = 12  # in each of the page's two lists


class Note(NamedTuple):
    badness: float  # ranks the worst images; 0 if nothing is wrong
    doubt: float  # ranks the labels that are worth a second look; 0 if there is no reason to doubt
    facts: dict[str, Any]  # as the JSON has them
    details: Any = None  # for the task's own use


@dataclass
class Notes:
    """By each image's index. Ties go to the lower index, so the order in which images come does not matter."""

    by_index: dict[int, Note] = field(default_factory=dict)
    kept: dict[int, Any] = field(default_factory=dict)

    def add(self, index: int, note: Note, keep: Callable[[], Any]) -> None:
        """`keep` makes a small copy of the prediction. It is called only if the image is among the first so far."""
        self.by_index[index] = note
        self.kept[index] = None
        self._drop_overtaken()
        if index in self.kept:
            self.kept[index] = keep()

    def merge(self, other: "Notes") -> None:
        self.by_index |= other.by_index
        self.kept |= other.kept
        self._drop_overtaken()

    def ranked(self, key: str, among: Iterable[int] | None = None) -> list[int]:
        """The indices with any `badness` or `doubt`, by falling value."""
        values = {index: getattr(self.by_index[index], key) for index in (self.by_index if among is None else among)}
        return sorted((index for index in values if values[index] > 0), key=lambda index: (-values[index], index))

    def _drop_overtaken(self) -> None:
        leading = self.ranked("badness", self.kept)[:PICTURES] + self.ranked("doubt", self.kept)[:PICTURES]
        self.kept = {index: self.kept[index] for index in leading}
