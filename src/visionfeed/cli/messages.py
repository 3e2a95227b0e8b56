"""What the command prints when something is wrong, and what it keeps Lightning from printing."""

import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from jsonargparse import ArgumentError
from lightning.fabric.utilities.warnings import PossibleUserWarning
from xxhash import xxh3_128_hexdigest

from visionfeed.cli.remedies import with_flags
from visionfeed.errors import BadArgument, DatasetError, DatasetWarning, StorageError, printable, printable_lines

# For a value that fits no member of a union, jsonargparse reports every type that it has tried, nested:
#
#     Parser key "data":
#       Does not validate against any of the Union subtypes
#       Subtypes: [...]
#       Errors:
#         - Expected a <class 'NoneType'>
#         - crop must be positive, not 0
_OPTION = re.compile(r'Parser key "([^"]+)":\s*')
_FRAMING = re.compile(
    r"Does not validate|Subtypes:|Errors:|Given value|Problem with given|Expected a <class 'NoneType'>"
)
# These say only that another member of the union does not fit.
_ABOUT_ANOTHER_MEMBER = re.compile(r"Expected a|Import path .* does not correspond to a subclass")
_MOST_REASONS = 3

_SAID = "VISIONFEED_SAID"  # the variable that names a job's folder of marks
_LIGHTNINGS_LOGGERS = (
    "lightning.pytorch.utilities.rank_zero",
    "lightning.fabric.utilities.rank_zero",
    "lightning.fabric.utilities.seed",
)
_OF_NO_USE = (
    r"💡 Tip|[TH]PU available: False|Loading `train_dataloader` to estimate|\[rank: [1-9]\d*\] Seed set"
    r"|`Trainer.fit` stopped: `max_|-+\ndistributed_backend"
)


@contextmanager
def short_errors() -> Iterator[None]:
    """A user's mistake ends the program with a message. Anything else keeps its traceback."""
    try:
        yield
    except DatasetError as error:
        sys.exit(f"error: {with_flags(error)}")
    except (BadArgument, StorageError) as error:
        sys.exit(f"error: {error}")
    except (ArgumentError, ValueError) as error:
        is_from_parser = isinstance(error, ArgumentError) or "Union subtypes" in str(error)
        if not is_from_parser:
            raise
        sys.exit(f"error: {printable(condense(error))}\n`visionfeed COMMAND --help` lists the options.")


def condense(error: Exception) -> str:
    """One line with the option and the reasons from jsonargparse's report."""
    report = str(error)
    if "not NestedArg" in report:  # such as --data.dataset.root, where the dataset is no source
        return "the dataset is a plain path. Replace it with --data.dataset PATH, or name a source before its arguments"
    if any("storage_options" in key for key in _OPTION.findall(report)):  # the report would repeat the secrets
        return "--data.storage_options takes a mapping, as in '{anon: true}'"
    reasons = _reasons(report)
    telling = [reason for reason in reasons if not _ABOUT_ANOTHER_MEMBER.match(reason)]
    summary = "; ".join((telling or reasons)[:_MOST_REASONS])
    option = ".".join(_without_repeats(_OPTION.findall(report)))
    return f"--{option}: {summary}" if option else summary


def _reasons(report: str) -> list[str]:
    reasons = []
    for line in report.splitlines():
        reason = _OPTION.sub("", line.strip().removeprefix("- "))
        if reason and not _FRAMING.match(reason):
            reasons.append(re.sub(r"<class '(.*?)'>", r"\1", reason))
    return _without_repeats(reasons)


def _without_repeats(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Warnings about data, without the line of our source that raised them."""
    usual = warnings.formatwarning

    def plain(
        message: Warning | str, category: type[Warning], filename: str, lineno: int, line: str | None = None
    ) -> str:
        if isinstance(message, DatasetWarning):
            return f"warning: {with_flags(message)}\n"
        return printable_lines(usual(message, category, filename, lineno, line))

    warnings.formatwarning = plain
    try:
        yield
    finally:
        warnings.formatwarning = usual


@contextmanager
def each_once() -> Iterator[None]:
    """A warning or a line is shown by the first of a job's ranks and workers that has it, and never again."""
    usual = warnings.showwarning

    def show(message: Warning | str, *details: Any) -> None:
        if _is_new(str(message)):
            usual(message, *details)

    with ExitStack() as stack:
        if os.environ.get("LOCAL_RANK", "0") == "0":  # the ranks that Lightning starts inherit it
            os.environ[_SAID] = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="visionfeed-", ignore_cleanup_errors=True)
            )
            stack.callback(os.environ.pop, _SAID, None)
        stack.callback(setattr, warnings, "showwarning", usual)
        warnings.showwarning = show  # type: ignore[assignment]
        stack.enter_context(without_lines(_OF_NO_USE))
        stack.enter_context(_filtering(lambda record: _is_new(record.getMessage())))
        yield


def _is_new(text: str) -> bool:
    try:
        os.mkdir(os.path.join(os.environ[_SAID], xxh3_128_hexdigest(ascii(text).encode())))
    except (OSError, KeyError) as error:  # the job may have ended, and taken its folder with it
        return not isinstance(error, FileExistsError)
    return True


def without_lines(pattern: str) -> AbstractContextManager[None]:
    """Those of Lightning and of the DataModule that start so."""
    return _filtering(lambda record: not re.match(pattern, record.getMessage()))


@contextmanager
def _filtering(is_shown: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    loggers = list(map(logging.getLogger, _LIGHTNINGS_LOGGERS))
    for logger in loggers:
        logger.addFilter(is_shown)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_shown)


@contextmanager
def without_lightnings_advice() -> Iterator[None]:
    """The short commands make the choices that Lightning would question, such as the number of workers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", ".*LeafSpec")  # between Lightning and torch
        yield


@contextmanager
def without_lightnings_info() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(before)
