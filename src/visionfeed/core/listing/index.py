"""Records packed into flat arrays."""

import pickle
import random
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, Generic, cast

import xxhash

from visionfeed import storage
from visionfeed.core.listing.source import R
from visionfeed.storage.memory import Memory


def fingerprint(records: Sequence[R], pictures: str = "") -> str:
    """Of the ids in their order, so moving a dataset does not change it. In memory, ids are only positions."""
    ids = "".join(f"{record.id}\0" for record in records) + pictures
    return xxhash.xxh3_64_hexdigest(ids.encode(errors="backslashreplace"))


def samples_text(count: int, fingerprint: str) -> str:
    """How a checkpoint names its training samples."""
    return f"{count} samples ({fingerprint})"


class Index(Generic[R]):
    """A read-only list of records that forked workers share.

    Reading a Python object changes its reference count, so each worker would end up with a copy of a plain list.
    These bytes are only ever made here, in memory: no file is unpickled.
    """

    def __init__(self, records: Sequence[R]) -> None:
        self._bytes, self._ends = bytearray(), array("q", [0])
        self._type: Any = type(records[0]) if records else None  # a named tuple, which is slow to pickle as such
        for record in cast(Sequence[tuple[object, ...]], records):
            self._bytes += pickle.dumps(record[:], pickle.HIGHEST_PROTOCOL)
            self._ends.append(len(self._bytes))
        self._mounts = storage.Mounts(path for record in records for path in record.files)  # for spawned workers
        in_memory = (backend for backend in self._mounts.backends.values() if isinstance(backend, Memory))
        self.fingerprint = fingerprint(records, "".join(sorted(backend.fingerprint for backend in in_memory)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> R:
        index = range(len(self))[index]
        self._mounts.use()
        record: R = self._type._make(pickle.loads(self._bytes[self._ends[index] : self._ends[index + 1]]))
        return record

    def __iter__(self) -> Iterator[R]:
        return map(self.__getitem__, range(len(self)))

    def sample(self, count: int) -> Iterator[R]:
        """At most this many records from all over the list, and the same ones every time."""
        return map(self.__getitem__, random.Random(0).sample(range(len(self)), min(count, len(self))))
