"""Saving results. No file is ever replaced."""

import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
from PIL import Image

from visionfeed import storage
from visionfeed.errors import StrPath, printable
from visionfeed.imaging.arrays import Array


def is_inside(path: StrPath, folders: Iterable[StrPath]) -> bool:
    """Whether writing there would write into one of the folders, also through a link."""
    real = Path(os.path.realpath(storage.absolute(path)))
    return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)


def numbered(path: Path) -> Iterator[Path]:
    """`a.png`, `a-2.png`, `a-3.png` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def unused_path(path: Path, exists: Callable[[Path], bool] = os.path.lexists) -> Path:
    return next(candidate for candidate in numbered(path) if not exists(candidate))


def save_png(path: Path, pixels: Array) -> None:
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "png")
    _save_image(path, encoded.getvalue())


def save_jpeg(path: Path, pixels: Array) -> None:
    """Without subsampling, which would blur thin coloured lines."""
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "jpeg", quality=90, subsampling=0)
    _save_image(path, encoded.getvalue())


def save_pfm(path: Path, values: Array) -> None:
    _, encoded = cv2.imencode(".pfm", values)
    _save_image(path, encoded.tobytes())


def save_text(path: Path, text: str) -> Path:
    with path.open("x", encoding="utf-8", newline="") as file:
        file.write(text)
    return path


def as_text_cell(value: int | str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(value)
    return f"'{text}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", text) else text


def _save_image(path: Path, encoded: bytes) -> None:
    """Where two ranks get the same sample, the first one writes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(encoded)
