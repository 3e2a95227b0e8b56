"""The scores that `validate` and `test` print. Lightning's table cuts long names off, and takes them for markup."""

from collections.abc import Mapping, Sequence
from typing import Any

from lightning.pytorch import Trainer
from rich.cells import cell_len

from visionfeed.errors import printable

_WIDEST_COLUMN = 66  # a longer name is printed whole, and its score follows


def print_names_as_text(trainer: Trainer) -> None:
    for loop in (trainer.validate_loop, trainer.test_loop):
        loop._print_results = _print_scores  # type: ignore[method-assign]


def _print_scores(results: Sequence[Mapping[str, Any]], stage: str) -> None:
    scores = dict.fromkeys((name, float(value)) for of_loader in results for name, value in of_loader.items())
    names = [printable(name) for name, _ in scores]
    width = min(max(map(cell_len, names), default=0), _WIDEST_COLUMN)
    rows = sorted(zip(names, (value for _, value in scores), strict=True), key=lambda row: _place_of(row[0]))
    if rows:
        print(f"\n{stage.capitalize()} scores")
    for name, value in rows:
        print(f"  {name}{' ' * (width - cell_len(name))}  {value:{'.2e' if 0 < abs(value) < 1e-3 else '.4f'}}")


def _place_of(name: str) -> tuple[str, bool, str]:
    """A set's overall scores follow those of its classes, which may fill many screens."""
    first, *others = name.split("/")
    return first if others else "", len(others) < 2, name
