"""A dataset's way to its entries. Whatever goes wrong here, the sample is decoded from its own files."""

import os
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import xxhash

from visionfeed import storage
from visionfeed.core.samples.cache import entry
from visionfeed.core.samples.cache.entry import Pixels
from visionfeed.core.samples.cache.store import NoRoom, Store
from visionfeed.errors import DatasetError, DatasetWarning
from visionfeed.imaging.arrays import bytes_held
from visionfeed.storage.memory import is_in_memory

DAMAGE = "damaged cache"

_STAMP_SLOTS = 1 << 16  # samples beyond these share slots, and are checked more often
_SECONDS_AFTER_FAILURE = 10  # without writing, since a write may be slow to fail
_MOST_WAITING_BYTES = 16 << 20
_MOST_WAITING_ENTRIES = 128
_ROOM_REMEDY = "Other samples are read from their own files. `visionfeed cache clear` makes room"
_PACKING_REMEDY = "Return only numbers and arrays of numbers"
_FAILURE_REMEDY = "Samples that it lacks are read from their own files. Give another folder as `cache`"


class CacheTrouble(DatasetError):
    """Never raised. It travels to the main process with a batch's skipped samples, and is a warning there."""

    def as_skipped(self) -> DatasetWarning:
        return self.as_warning()


class Cache:
    """The entries that were made with one set of settings.

    New pixels wait a while to be written. `copies` says that whoever gets them might change them meanwhile.
    """

    def __init__(self, store: Store, settings: str, copies: bool = False) -> None:
        self.store = store
        self.settings = settings
        self._copies = copies
        self._troubles: list[CacheTrouble] = []
        self._causes_noted: set[str] = set()
        self._checked_stamps = array("q", [0]) * _STAMP_SLOTS
        self._next_write = 0.0
        self._gathers_writes = False
        self._waiting: dict[str, tuple[int, Pixels]] = {}  # by name: the entries that are yet to be written
        self._waiting_bytes = 0
        self.is_filling = True  # whether the latest batch lacked an entry
        self._lacking: dict[tuple[int, Sequence[str]], tuple[str, int]] = {}  # names and states, by index and files

    def foresee(self, wanted: Iterable[tuple[int, Sequence[str], object]]) -> None:
        """Take the arguments of the next calls of `load`. While the cache fills, it looks for them all now.

        That is several times quicker than looking for each between two decodings. Pictures in memory are left to their
        turn, since asking for their state takes them from the user's dataset.
        """
        self._lacking.clear()
        for index, files, details in wanted if self.is_filling else ():
            name = self.name_of(files, details)
            if not (name in self._waiting or self.store.layout.has(name) or any(map(is_in_memory, files))):
                with suppress(OSError):  # `load` reports the file
                    self._lacking[index, tuple(files)] = name, state_of(files)
        self.is_filling = False

    def load(self, index: int, files: Sequence[str], details: object, decode: Callable[[], Pixels]) -> Pixels:
        """The pixels of these files. `index` is no part of the key: it only helps to check an entry just once."""
        if lacking := self._lacking.pop((index, tuple(files)), None):
            return self._added(*lacking, decode())
        try:
            state = state_of(files)  # before decoding, so that a change meanwhile is noticed next time
        except OSError:
            return decode()  # which reports the file
        name = self.name_of(files, details)
        return self.get(name, state, index) or self._added(name, state, decode())

    def find(self, index: int, files: Sequence[str], details: object) -> Pixels | None:
        """The same, but only if the cache has them."""
        try:
            state = state_of(files)
        except OSError:
            return None
        return self.get(self.name_of(files, details), state, index)

    def has(self, files: Sequence[str], details: object) -> bool:
        """Whether `load` is likely to find them. It changes nothing, so any thread may ask."""
        name = self.name_of(files, details)
        if name in self._waiting:
            return True
        try:
            with open(self.store.layout.entry(name), "rb", buffering=0) as file:
                return entry.state_in(file.read(entry.USUAL_OVERHEAD)) == state_of(files)
        except OSError:
            return False

    def name_of(self, *identity: object) -> str:
        return xxhash.xxh3_128_hexdigest(f"{self.settings}{identity!a}".encode())

    def get(self, name: str, state: int, index: int) -> Pixels | None:
        """An entry that is damaged, or was made from other source files, is removed."""
        if name in self._waiting:
            self._write_waiting()
        try:
            found = self.store.read(name)
            if found is None:
                return None
            contents, stamp = found
            pixels = entry.unpack(contents, state) if self._is_intact(name, contents, stamp, index) else None
            if pixels is None and self._may_write():
                self.store.discard(name)
            return pixels
        except OSError as error:
            self.note_failure(error)
            return None

    def put(self, name: str, state: int, pixels: Pixels) -> None:
        if self._copies:
            pixels = Pixels({key: np.copy(array) for key, array in pixels.arrays.items()}, pixels.original_size)
        self._waiting[name] = state, pixels
        self._waiting_bytes += bytes_held(pixels.arrays)
        are_many = self._waiting_bytes >= _MOST_WAITING_BYTES or len(self._waiting) >= _MOST_WAITING_ENTRIES
        if are_many or not self._gathers_writes:
            self._write_waiting()

    @contextmanager
    def gathering_writes(self, more_follow: bool = False) -> Iterator[None]:
        """New entries are written many at a time, which is quicker. The last few are left to those that follow."""
        was_gathering, self._gathers_writes = self._gathers_writes, True
        try:
            yield
        finally:
            self._gathers_writes = was_gathering
            if not more_follow:
                self._write_waiting()

    def take_troubles(self) -> list[CacheTrouble]:
        """What has gone wrong in this process. Each cause is given once."""
        troubles, self._troubles = self._troubles, []
        return troubles

    def note_failure(self, error: OSError) -> None:
        if isinstance(error, FileNotFoundError) and os.access(self.store.layout.folder, os.W_OK):
            return  # it is being cleared
        self._next_write = time.monotonic() + _SECONDS_AFTER_FAILURE
        self._note(f"cannot be used ({error.strerror or 'another process keeps it locked'})", _FAILURE_REMEDY)

    def _added(self, name: str, state: int, pixels: Pixels) -> Pixels:
        self.is_filling = True
        self.put(name, state, pixels)
        return pixels

    def _write_waiting(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, {}, 0
        try:
            if waiting and self._may_write():
                self.store.write(self._packed(waiting))
        except OSError as error:
            self.note_failure(error)

    def _packed(self, waiting: dict[str, tuple[int, Pixels]]) -> Iterator[tuple[str, bytes]]:
        """The names and contents of those entries for which there is room."""
        taken, room = 0, 0.0
        for name, (state, pixels) in waiting.items():
            if not entry.can_pack(pixels):
                self._note("cannot hold what the recipe's fixed step returns", _PACKING_REMEDY)
                continue
            needed = taken + sum(array.nbytes for array in pixels.arrays.values()) + entry.USUAL_OVERHEAD
            if needed > room:
                room = self._room_for(needed)
            if needed <= room:
                taken = needed
                yield name, entry.pack(name, state, pixels)

    def _room_for(self, size: int) -> float:
        try:
            return self.store.make_room(size)
        except NoRoom as shortage:
            self._note(str(shortage), _ROOM_REMEDY)
            return 0

    def _may_write(self) -> bool:
        return time.monotonic() >= self._next_write

    def _is_intact(self, name: str, contents: entry.Contents, stamp: int, index: int) -> bool:
        slot = index % _STAMP_SLOTS
        if self._checked_stamps[slot] != stamp:
            if not entry.is_intact(name, contents):
                self._note("has damaged entries", "They are made again from their source files", DAMAGE)
                return False
            self._checked_stamps[slot] = stamp
        return True

    def _note(self, cause: str, remedy: str, kind: str = "cache") -> None:
        if cause not in self._causes_noted:
            self._causes_noted.add(cause)
            self._troubles.append(CacheTrouble(self.store.layout.folder, f"the cache {cause}", remedy, kind))


def state_of(files: Sequence[str]) -> int:
    state = ""
    for file in files:
        status = storage.status(file)
        state += f"{status.size} {status.modified} {status.changed} "
    return xxhash.xxh3_64_intdigest(state.encode())
