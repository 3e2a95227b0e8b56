"""The folder of a report. Nothing is written into a dataset, and nothing is replaced but an earlier report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lightning.fabric.utilities.cloud_io import get_filesystem

from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats.writing import is_inside
from visionfeed.report.page import FIGURES, MARK, PAGE

_REMEDY = "Choose another folder for the report; on the command line, with --report"
_START = 200  # bytes of a file, among which a report has its mark


def prepare(folder: StrPath, datasets: Sequence[Path]) -> str:
    """Make the folder, or refuse it. It may be a URL, as a Trainer's own folder may."""
    folder = os.path.expanduser(folder)
    if is_inside(folder, datasets):
        raise DatasetError(folder, "is inside a dataset, which is never written to", _REMEDY, "output")
    files = get_filesystem(folder)
    with _explained(folder):
        files.makedirs(folder, exist_ok=True)
        for path in (os.path.join(folder, name) for name in (PAGE, FIGURES)):
            start = files.head(path, _START) if files.isfile(path) else None
            is_ours = start is not None and (MARK.encode() in start or not start)  # a full disk leaves it empty
            if files.lexists(path) and not is_ours:
                raise DatasetError(path, "is not from a report, and would be replaced", _REMEDY, "output")
    return folder


def save(folder: str, texts: Mapping[str, str]) -> None:
    files = get_filesystem(folder)
    with _explained(folder):
        for name, text in texts.items():
            files.pipe_file(os.path.join(folder, name), text.encode())


@contextmanager
def _explained(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(folder, f"cannot be written ({error.strerror or error})", _REMEDY, "output") from None
