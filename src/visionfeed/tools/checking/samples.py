"""Decoding one sample, and noting all that is wrong with it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import xxhash

from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.task import FileReader, Task
from visionfeed.errors import DatasetError, DatasetWarning, Problem, StrPath
from visionfeed.imaging.decode import read_image, read_picture
from visionfeed.statistics import ClassCounts


class Examined(NamedTuple):
    problems: list[Problem]
    digest: bytes | None = None  # of the image's pixels; None if the sample is unusable
    labels: Sequence[int] = ()  # each once
    labels_whole_image: bool = False
    ignored: float = 0  # the fraction of its mask


@contextmanager
def noting(problems: list[Problem], path: StrPath | None = None) -> Iterator[None]:
    """Collect the error that ends a block, and its warnings. Those of a decoder name no file, so they get `path`."""
    with warnings.catch_warnings(record=True) as caught:
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        try:
            yield
        except DatasetError as error:
            problems.append(error)
    for message in (warning.message for warning in caught):
        if isinstance(message, DatasetWarning):
            problems.append(message)
        elif path and isinstance(message, UserWarning | RuntimeWarning):
            cause = f"was read with a warning ({str(message).strip()})"
            problems.append(DatasetWarning(path, cause, "Look at it, and save it again if need be", "odd file"))


def examine(task: Task[Any, Any], dataset: AnySet, index: int) -> Examined:
    record = dataset.records[index]
    problems: list[Problem] = []
    sample = None
    with noting(problems, record.files[0]):
        sample = dataset._original(record)
    if sample is None:
        known = {problem.path for problem in problems if isinstance(problem, DatasetError)}
        return Examined(problems + _damaged_files(task.file_readers(record), known))
    image = dataset._fields.first_image(sample)
    digest = xxhash.xxh3_128(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image.transpose(1, 2, 0)).data)
    labels = ClassCounts.of(sample)
    problems += task.doubts(record, sample)
    if image.dtype.kind == "f" and np.isnan(image).all():
        remedy = "Remove it, since a model sees only the mean there"
        problems.append(DatasetWarning(record.files[0], "has no data in any pixel", remedy, "no data"))
    labels_whole_image = labels.unit == "images" and bool(labels.counts) and not labels.is_multi_label
    return Examined(problems, digest.digest(), list(labels.counts), labels_whole_image, labels.ignored_share)


def examine_image(paths: Sequence[str], pixel_range: tuple[float, float] | None, index: int) -> Examined:
    problems: list[Problem] = []
    with noting(problems, paths[index]):
        if pixel_range:
            read_image(paths[index], read_as=pixel_range)
        else:
            read_picture(paths[index])
    return Examined(problems)


def _damaged_files(readers: list[FileReader], known: set[str]) -> list[Problem]:
    """Reading a sample stops at its first bad file, which would hide a second."""
    problems: list[Problem] = []
    for read, path in readers:
        if str(path) not in known:
            with noting(problems, path):
                read(path)
    return problems
