"""Reading and writing the files of entries.

An entry is written under another name and renamed when it is whole. It is never changed after that, only removed, so
reading takes no lock, and no other job can cut short a mapped file, which would end its reader with SIGBUS.
"""

import mmap
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

from visionfeed.core.samples.cache.entry import Contents
from visionfeed.core.samples.cache.layout import PRIVATE, SHARDS, Layout, remove
from visionfeed.core.samples.cache.ledger import Ledger, Partial

GB = 10**9
HOUR = 3600
DAY = 24 * HOUR

_BINARY = getattr(os, "O_BINARY", 0)
_READING = os.O_RDONLY | _BINARY
_CREATING = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
_OTHERS_RIGHTS = 0o077
_LARGEST_READ = 1 << 20  # bytes; a larger entry is mapped, so that a crop costs only the pages that it touches
_MOST_MAPS = 32  # at a time in one process, since each holds a file descriptor
_KEPT_FREE_SHARE = 0.1  # of a disk's bytes and inodes, for checkpoints and other programs
_MOST_KEPT_FREE = 20 * GB
_UNUSED_AFTER = 3 * DAY
_FILES_PER_SWEEP = 500  # so that no sample waits for a pass over the whole cache

_maps: WeakSet[mmap.mmap] = WeakSet()


class NoRoom(Exception):
    """Its text says what is full."""


class _Room(NamedTuple):
    size: float  # in bytes
    when_used_up: str


class Store:
    def __init__(self, folder: Path, limit_gb: float | None) -> None:
        self.layout = Layout(folder)
        self._ledger = Ledger(self.layout)
        self._limit = float("inf") if limit_gb is None else limit_gb * GB
        self._shards_to_sweep = list(range(SHARDS))

    def keep_private(self) -> None:
        """The pixels may be of images that other users cannot read, and the folder may have been made open to all."""
        with suppress(FileNotFoundError):
            mode = os.stat(self.layout.root).st_mode
            if mode & _OTHERS_RIGHTS:
                os.chmod(self.layout.root, mode & PRIVATE)

    def remove_leftovers(self) -> None:
        """The files of release 0.1.0, and those of writers that were killed."""
        for file in self.layout.format_1_files():
            remove(file.path)
        for file in self.layout.partials():
            if file.last_used < time.time() - HOUR:
                remove(file.path)

    def read(self, name: str) -> tuple[Contents, int] | None:
        """An entry, if there is one, and a stamp that changes whenever its file does."""
        path = self.layout.entry(name)
        try:
            descriptor = os.open(path, _READING)
        except FileNotFoundError:
            return None
        try:
            status = os.fstat(descriptor)
            contents = _contents(descriptor, status.st_size)
        finally:
            os.close(descriptor)
        if status.st_mtime < time.time() - HOUR:
            with suppress(OSError):  # a read-only cache still serves
                os.utime(path)
        return contents, hash((name, len(contents), status.st_ino, status.st_mtime_ns, status.st_ctime_ns))

    def discard(self, name: str) -> None:
        self._ledger.discard(name)

    def make_room(self, size: int) -> float:
        """The bytes that may be added now, which may be fewer than `size` for as long as old entries are being removed.

        Raises NoRoom once there is nothing left to remove.
        """
        self._make_folders()
        room = self._room()
        if room.size < size and self._shards_to_sweep:
            unswept = iter(self._shards_to_sweep)
            self._ledger.sweep(unswept, time.time() - _UNUSED_AFTER, _FILES_PER_SWEEP)
            self._shards_to_sweep = list(unswept)
            room = self._room()
        if room.size < size and not self._shards_to_sweep:
            raise NoRoom(room.when_used_up)
        return room.size

    def write(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """Each entry's name and contents, once there is room for it."""
        partials: list[Partial] = []
        try:
            for name, contents in entries:
                partials.append(Partial(name, self.layout.new_partial(), len(contents)))
                _write_privately(partials[-1].path, contents)
            partials = self._ledger.add(partials, self._limit) if partials else []
        finally:
            for partial in partials:
                remove(partial.path)

    def _make_folders(self) -> None:
        """At every write, since the cache may have been deleted."""
        if not os.access(self.layout.partial_folder, os.F_OK):
            os.makedirs(self.layout.root, PRIVATE, exist_ok=True)
            os.makedirs(self.layout.partial_folder, PRIVATE, exist_ok=True)
        self.keep_private()  # which fails if another user has made the folder meanwhile

    def _room(self) -> _Room:
        rooms = [_Room(_room_on_disk(self.layout.root), "is on a disk that is nearly full")]
        if self._limit < float("inf"):
            rooms.append(_Room(self._limit - self._ledger.total(), f"has reached its limit of {self._limit / GB:g} GB"))
        return min(rooms)


def _contents(descriptor: int, size: int) -> Contents:
    if size <= _LARGEST_READ or len(_maps) >= _MOST_MAPS:
        return os.read(descriptor, size)
    try:
        mapped = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    except ValueError:  # it was emptied just now
        return b""
    _maps.add(mapped)
    return mapped


def _room_on_disk(folder: str) -> float:
    if hasattr(os, "statvfs"):  # Windows has no limit on inodes
        inodes = os.statvfs(folder)
        if inodes.f_favail < _KEPT_FREE_SHARE * inodes.f_files:
            return 0
    disk = shutil.disk_usage(folder)
    return disk.free - min(_KEPT_FREE_SHARE * disk.total, _MOST_KEPT_FREE)


def _write_privately(path: str, contents: bytes) -> None:
    """In one call if it can, so that Linux keeps it in pieces that read quickly."""
    descriptor = os.open(path, _CREATING, 0o600)
    try:
        unwritten = memoryview(contents)
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
    finally:
        os.close(descriptor)
