"""What a check found, for people and for programs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from visionfeed.errors import DatasetError, DatasetWarning, Problem, by_kind, printable

_MOST_SHOWN = 20  # of one kind


class CheckedSplit(NamedTuple):
    root: str
    split: str
    samples: int  # how many could be used
    source: str  # the name of the layout that the root was read as


@dataclass(frozen=True)
class Report:
    """Errors stop a run that meets them; warnings do not. Each has a `path`, a `cause`, a `remedy` and a `kind`."""

    splits: list[CheckedSplit]
    errors: list[DatasetError]
    warnings: list[DatasetWarning]

    def to_json(self) -> str:
        def described(problem: Problem) -> dict[str, str]:
            return {name: getattr(problem, name) for name in ("kind", "path", "cause", "remedy")}

        found = {"errors": list(map(described, self.errors)), "warnings": list(map(described, self.warnings))}
        return json.dumps({"splits": [split._asdict() for split in self.splits], **found}, indent=2)

    def __rich__(self) -> Group:
        return Group(*self._lines())

    def __repr__(self) -> str:
        return "\n".join(line.plain for line in self._lines())

    def _lines(self) -> Iterator[Text]:
        for root, source in dict.fromkeys((split.root, split.source) for split in self.splits):
            yield _line(f"{root} is read as {source}")
        for split in self.splits:
            yield _line(f"{split.root}: {split.split} has {_counted(split.samples, 'usable sample')}")
        for kind, warnings in by_kind(self.warnings).items():
            yield from _group(f"{kind}: {_counted(len(warnings), 'warning')}", "bold yellow", [*warnings])
        for kind, errors in by_kind(self.errors).items():  # last, where the terminal stops scrolling
            yield from _group(f"{kind}: {_counted(len(errors), 'error')}", "bold red", [*errors])
        yield Text()
        totals = f"{_counted(len(self.errors), 'error')}, {_counted(len(self.warnings), 'warning')}"
        yield _line(totals, "bold red" if self.errors else "bold green")


def _group(heading: str, style: str, problems: list[Problem]) -> Iterator[Text]:
    yield Text()
    yield _line(heading, style)
    shown = problems[:_MOST_SHOWN]
    for remedy in dict.fromkeys(problem.remedy for problem in shown):
        yield from (_line(f"  {problem.path}: {problem.cause}") for problem in shown if problem.remedy == remedy)
        yield _line(f"    Remedy: {remedy}.", "cyan")
    if len(problems) > len(shown):
        yield _line(f"  and {len(problems) - len(shown):,} more, which --json lists", "dim")


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
