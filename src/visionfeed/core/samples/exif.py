"""Whether a dataset's labels were drawn by a tool that ignores EXIF orientation.

A photo that is tagged with a quarter turn shows this by its size. A square, mirrored or upside-down one cannot, so it
is treated as the others are.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Generic

from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import R
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.decode import read_orientation

_MOST_HEADERS = 1000
_ENOUGH_PHOTOS = 20


@dataclass
class LabelledOrientation(Generic[R]):
    """It is found out only when a photo needs it, since it takes the headers of many."""

    datasets: Sequence[Index[R]]
    size_of_labels: Callable[[R], Size | None]

    def ignores_exif(self, path: str) -> bool:
        if len(self._answers) > 1:
            cause = "has an EXIF orientation, which the labels of some photos in its dataset follow and others ignore"
            raise DatasetError(path, cause, "Save it without the tag, turned as its labels are", "orientation")
        return True in self._answers

    @cached_property
    def _answers(self) -> set[bool]:
        """Those of the first dataset that has any."""
        of_each = (set(islice(_answers(records, self.size_of_labels), _ENOUGH_PHOTOS)) for records in self.datasets)
        return next(filter(None, of_each), set())


def _answers(records: Index[R], size_of_labels: Callable[[R], Size | None]) -> Iterator[bool]:
    for record in records.sample(_MOST_HEADERS):
        with suppress(DatasetError):  # a bad file is reported when it is loaded
            orientation = read_orientation(record.files[0])
            if orientation.changes_size and (size := size_of_labels(record)) in (
                orientation.stored,
                orientation.upright,
            ):
                yield size == orientation.stored
