"""A confusion matrix for any number of classes. Only the cells that are not empty are stored."""

from collections import Counter
from collections.abc import Mapping, Sequence

_MOST_IN_TABLE = 24  # classes whose counts fit on a screen


class Confusion:
    """`cells` has the count of each pair of a true and a predicted label, and `unit` says what is counted."""

    def __init__(self, names: Sequence[str], cells: Mapping[tuple[int, int], int], unit: str) -> None:
        self.names = names
        self.cells = dict(sorted(cells.items()))
        self.unit = unit
        self.true = Counter[int]()
        self.predicted = Counter[int]()
        for (true, predicted), count in self.cells.items():
            self.true[true] += count
            self.predicted[predicted] += count
        self.labels = sorted(self.true.keys() | self.predicted.keys())  # those that occur

    def hits(self, label: int) -> int:
        return self.cells.get((label, label), 0)

    def mistakes(self) -> list[tuple[int, int]]:
        """The pairs of different labels, the most frequent first."""
        return sorted((pair for pair in self.cells if pair[0] != pair[1]), key=lambda pair: -self.cells[pair])

    def table_labels(self) -> list[int]:
        """All, or else those of the most frequent mistakes, with the two of a mistake side by side."""
        if len(self.labels) <= _MOST_IN_TABLE:
            return self.labels
        chosen: dict[int, None] = {}
        for pair in self.mistakes():
            if len(chosen.keys() | pair) > _MOST_IN_TABLE:
                break
            chosen |= dict.fromkeys(pair)
        return list(chosen)
