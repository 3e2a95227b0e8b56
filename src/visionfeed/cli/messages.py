"""What the command prints when something is wrong."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from visionfeed.errors import DatasetWarning

_FRAME = re.compile(r"Does not validate|Subtypes:|Errors:|Given value|Problem with given|Expected a <class 'NoneType'>")
_KEY = re.compile(r'Parser key "([^"]+)":\s*')


def is_from_parser(error: Exception) -> bool:
    return "Union subtypes" in str(error)


def condense(error: Exception) -> str:
    """The option and the reasons from jsonargparse's report, which nests every type that it has tried."""
    keys = list(dict.fromkeys(_KEY.findall(str(error))))
    lines = (_KEY.sub("", line.strip().removeprefix("- ")) for line in str(error).splitlines())
    reasons = list(dict.fromkeys(re.sub(r"<class '(.*?)'>", r"\1", it) for it in lines if it and not _FRAME.match(it)))
    telling = [reason for reason in reasons if not reason.startswith("Expected a")] or reasons
    return f"--{'.'.join(keys)}: " * bool(keys) + "; ".join(telling[:3])


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Warnings about data, without the line of our source that raised them."""
    usual = warnings.formatwarning

    def plain(message: Warning | str, *details: Any, **options: Any) -> str:
        return f"warning: {message}\n" if isinstance(message, DatasetWarning) else usual(message, *details, **options)

    warnings.formatwarning = plain
    try:
        yield
    finally:
        warnings.formatwarning = usual
