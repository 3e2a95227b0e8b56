"""What can be wrong with a dataset. Each problem names a file, a cause and a remedy."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

StrPath = str | os.PathLike[str]

# What a terminal obeys, what breaks or reorders a line, and the bytes of a file name that are no letters.
_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

SCHEME = r"(?:[a-z][a-z0-9+.-]*::)*[a-z][a-z0-9+.-]+"  # of a URL, which fsspec may chain. One letter is a drive.
_KEPT_URL = re.compile(rf"(?<![\w./~-])/({SCHEME}):/")
_LOGIN = re.compile(r"(\bhttps?://?)[^/\s?]*@|(\w\w://?)[^/\s:@]*:(?!\d*/)[^\s@]*(?:@[^/\s@]*)*@")
_QUERY = re.compile(r"""(\bhttps?://?(?:[^\s?'"]*|[^?\n]*(?=\?[\w-]+=)))\?[^\s'"]*""")  # a path may have spaces


def as_typed(text: object) -> str:
    """With each URL as users spell it, rather than as `storage.absolute` keeps it, and without its secrets."""
    return without_secrets(_KEPT_URL.sub(r"\1://", str(text)))


def without_secrets(text: str) -> str:
    """Without the passwords of the URLs in it, and without the web's tokens, which stand as a user or in the query."""
    return _QUERY.sub(r"\1", _LOGIN.sub(r"\1\2", text)) if ":/" in text else text


def shareable(value: Any) -> Any:
    """Plain values as they may be logged and saved."""
    if isinstance(value, dict):
        return {key: shareable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(shareable, value))
    return as_typed(value) if isinstance(value, str | os.PathLike) else value


def printable(text: object) -> str:
    """A name as it is safe to show, with its control codes spelt out as Python does."""
    return _CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], as_typed(text))


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


class Problem(Exception):
    """Something wrong at `path`. Problems of one `kind` are reported together."""

    def __init__(self, path: StrPath, cause: str, remedy: str, kind: str = "bad annotation") -> None:
        path, cause, remedy = map(without_secrets, (os.fspath(path), cause, remedy))
        super().__init__(path, cause, remedy, kind)
        self.path, self.cause, self.remedy, self.kind = path, cause, remedy, kind

    def __str__(self) -> str:
        stop = "" if self.remedy.endswith(".") else "."
        return f"{printable(self.path)}: {printable(self.cause)}. {printable_lines(self.remedy)}{stop}"

    def as_warning(self) -> "DatasetWarning":
        return DatasetWarning(self.path, self.cause, self.remedy, self.kind)


class DatasetError(Problem):
    """Data that cannot be used as it is. `path`, `cause` and `remedy` hold the parts of the message."""

    def as_skipped(self) -> "DatasetWarning":
        return DatasetWarning(self.path, f"skipped: {self.cause}", self.remedy, self.kind)


class DatasetWarning(Problem, UserWarning):
    """Data that was usable only in part, such as an image with one impossible box."""


class StorageError(Problem):
    """The place where the data lies has failed or refused us. The file may be good, so nothing skips it."""


class BadArgument(ValueError):
    """An argument that we refuse. The command line shows it without a traceback."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


P = TypeVar("P", bound=Problem)


def examples(items: Iterable[object], most: int = 5) -> str:
    names = list(items)
    return ", ".join(map(printable, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")


def by_kind(problems: Iterable[P]) -> dict[str, list[P]]:
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.kind].append(problem)
    return groups


def summarize(problems: Sequence[P]) -> P:
    """One problem that counts all of them and names the first few files."""
    first, *others = problems
    if not others:
        return first
    files = examples(dict.fromkeys(problem.path for problem in others if problem.path != first.path))
    cause = f"{first.cause} (the first of {len(problems)}{files and f'; also {files}'})"
    return type(first)(first.path, cause, first.remedy, first.kind)


def warn(problems: Iterable[DatasetWarning]) -> None:
    for group in by_kind(problems).values():
        warnings.warn(summarize(group), stacklevel=2)


def raise_or_warn(problems: Iterable[Problem]) -> None:
    """Raise the errors of the first kind as one or, if there are none, give the warnings."""
    problems = list(problems)
    errors = by_kind(problem for problem in problems if isinstance(problem, DatasetError))
    for first_kind in errors.values():
        raise summarize(first_kind)
    warn(problem for problem in problems if isinstance(problem, DatasetWarning))


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Refuse an argument."""
    if not holds:
        raise BadArgument(f"{name} must be {expected}, not {value!r}")


def require_range(name: str, bounds: Sequence[float], lowest: float = 1e-9) -> None:
    require(len(bounds) == 2 and lowest <= bounds[0] <= bounds[1], name, bounds, f"(low, high) from {lowest:g} upwards")


def require_probability(name: str, value: float) -> None:
    require(0 <= value <= 1, name, value, "between 0 and 1")
