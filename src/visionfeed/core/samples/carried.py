"""The fields that only come along with an image: a table's extra columns, and the classes that its dataset labels."""

from collections.abc import Sequence

import numpy as np

from visionfeed.core.listing.source import Record
from visionfeed.core.samples.fields import Sample
from visionfeed.imaging.arrays import Array

LABELLED = "labelled"


def carried_fields(record: Record, num_classes: int) -> Sample:
    """Numbers are float32, and the indices of categories are int64."""
    fields: Sample = {}
    if extra := getattr(record, "extra", None):
        fields = {name: np.float32(it) if isinstance(it, float) else np.int64(it) for name, it in extra.items()}
    if bits := _labelled_classes(record):
        fields[LABELLED] = np.unpackbits(np.frombuffer(bits, np.uint8), count=num_classes).view(bool)
    return fields


def label_sets(records: Sequence[Record]) -> Array | None:
    """A number for each record, the same for those whose datasets label the same classes. None if all do."""
    if not records or not _labelled_classes(records[0]):
        return None
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(_labelled_classes(record), len(numbers)) for record in records], np.int32)


def _labelled_classes(record: Record) -> bytes:
    return getattr(record, "labelled_classes", b"")
