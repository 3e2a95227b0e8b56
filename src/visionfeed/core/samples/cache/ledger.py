"""How many bytes each shard holds, so that all processes keep to a limit without listing the entries.

Entries are added and removed only under the ledger's lock, and in such an order that a kill leaves the count too high
rather than too low. A sweep corrects it.
"""

import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import xxhash

from visionfeed.core.samples.cache.layout import PRIVATE, SHARDS, Layout, remove, shard_of
from visionfeed.core.samples.cache.locking import locked

_CHECKSUM_BYTES = 8
_LOCK_SECONDS = 2  # a suspended job that holds the lock must not stop the others


class Partial(NamedTuple):
    """A whole entry that is still under a temporary name."""

    name: str
    path: str
    size: int


class Ledger:
    def __init__(self, layout: Layout, patience: float = _LOCK_SECONDS) -> None:
        self.layout = layout
        self.patience = patience

    def total(self) -> int:
        with self._opened() as sizes:
            return sum(sizes.by_shard)

    def add(self, partials: Iterable[Partial], limit: float) -> list[Partial]:
        """Give each file its entry's name. Returns those for which another process has taken the name or the room."""
        with self._opened() as sizes:
            room = limit - sum(sizes.by_shard)
            accepted, refused = [], []
            for partial in partials:
                if partial.size <= room and not self.layout.has(partial.name):
                    room -= partial.size
                    sizes.by_shard[shard_of(partial.name)] += partial.size
                    accepted.append(partial)
                else:
                    refused.append(partial)
            sizes.save()
            for partial in accepted:
                self._give_name(partial)
        return refused

    def discard(self, name: str) -> None:
        path = self.layout.entry(name)
        shard = shard_of(name)
        with self._opened() as sizes, suppress(FileNotFoundError):
            size = os.path.getsize(path)
            os.unlink(path)
            sizes.by_shard[shard] = max(sizes.by_shard[shard] - size, 0)
            sizes.save()

    def sweep(self, shards: Iterator[int], used_before: float, enough_files: float) -> None:
        """Remove the entries last used before a time, and count the others, until enough files have been seen."""
        files_seen = 0
        with self._opened() as sizes:
            for shard in shards:
                sizes.by_shard[shard] = 0
                for file in self.layout.entries(shard):
                    files_seen += 1
                    if file.last_used < used_before:
                        remove(file.path)
                    else:
                        sizes.by_shard[shard] += file.size
                if files_seen >= enough_files:
                    break
            sizes.save()

    def _give_name(self, partial: Partial) -> None:
        path = self.layout.entry(partial.name)
        try:
            os.replace(partial.path, path)
        except FileNotFoundError:  # it is its shard's first entry, or the cache is being cleared
            with suppress(FileExistsError):
                os.mkdir(os.path.dirname(path), PRIVATE)
            os.replace(partial.path, path)

    @contextmanager
    def _opened(self) -> Iterator["_Sizes"]:
        with locked(self.layout.ledger, self.patience) as descriptor:
            sizes = _Sizes(descriptor)
            if not sizes.load():
                for shard in range(SHARDS):
                    sizes.by_shard.append(sum(file.size for file in self.layout.entries(shard)))
                sizes.save()
            yield sizes


class _Sizes:
    """The open ledger: a checksum, and then a number for each shard."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.by_shard = array("q")

    def load(self) -> bool:
        """False if the ledger is new or damaged."""
        stored = os.read(self.descriptor, _CHECKSUM_BYTES + SHARDS * self.by_shard.itemsize)
        checksum, numbers = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_64_digest(numbers):
            return False
        self.by_shard.frombytes(numbers)
        return True

    def save(self) -> None:
        numbers = self.by_shard.tobytes()
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        os.write(self.descriptor, xxhash.xxh3_64_digest(numbers) + numbers)
