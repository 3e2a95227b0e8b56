"""Decoding one sample, and noting all that is wrong with it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import xxhash

from visionfeed.core.samples.dataset import ImageSet
from visionfeed.detection import DetectionRecord
from visionfeed.errors import DatasetError, DatasetWarning, Problem, StrPath
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.decode import read_image, read_values
from visionfeed.statistics import ClassCounts
from visionfeed.stereo import StereoRecord
from visionfeed.stereo.truth import read_scan


class Examined(NamedTuple):
    problems: list[Problem]
    digest: bytes | None = None  # of the image's pixels; None if the sample is unusable
    labels: Sequence[int] = ()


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


def examine(dataset: ImageSet[Any, Any], index: int) -> Examined:
    record, sample = dataset.records[index], None
    problems: list[Problem] = []
    with noting(problems, record.files[0]):
        sample = dataset.original(record)
    if sample is None:
        return Examined(problems + _damaged_files(record))
    image = sample["image" if "image" in sample else "left"]
    if isinstance(record, DetectionRecord):
        problems += _misdeclared(record, image.shape[1:])
    digest = xxhash.xxh3_128(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image.transpose(1, 2, 0)).data)
    return Examined(problems, digest.digest(), list(ClassCounts.of(sample).counts))


def examine_image(paths: Sequence[str], index: int) -> Examined:
    problems: list[Problem] = []
    with noting(problems, paths[index]):
        read_image(paths[index])
    return Examined(problems)


def _damaged_files(record: Any) -> list[Problem]:
    """Reading a sample stops at its first bad file, which would hide a second."""
    readers = [(read_values, path) for path in record.files if not str(path).endswith(".mat")]
    if isinstance(record, StereoRecord) and record.truth and record.truth.path:
        readers.append((read_scan if record.truth.lidar else read_values, record.truth.path))  # type: ignore[arg-type]
    problems: list[Problem] = []
    for read, path in readers:
        with noting(problems, path):
            read(path)
    return problems


def _misdeclared(record: DetectionRecord, size: Size) -> list[Problem]:
    if not record.size or not all(record.size) or record.size == size:
        return []
    cause = f"is {size[1]}x{size[0]}, and its annotation says {record.size[1]}x{record.size[0]}"
    remedy = "If the image was resized after it was annotated, scale its boxes too"
    return [DatasetWarning(record.image, cause, remedy, "size mismatch")]
