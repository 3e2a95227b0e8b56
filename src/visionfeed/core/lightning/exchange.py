"""How one rank passes what it has listed to the others.

It goes through the job's key-value store. A collective would hang where only some ranks ask for a set.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, Self

import torch.distributed as dist

GRACE = 5.0  # seconds to wait for a rank that is not listing, before listing without it
LONGEST_WAIT = 1800.0  # for one that is, since a user's source may in turn be waiting for us

_stores: Any = dist  # whose classes torch does not export to type checkers
_FOR_A_NEWER = 1.0  # seconds
_POLL = 0.02
_CHUNK = 4 << 20  # bytes; the store takes no value above 8 MB

_joined: defaultdict[tuple[int, str], int] = defaultdict(int)  # by process and key: the latest exchange that it was in


class Exchange:
    """Between the DataModules of the ranks that have the same key. One of them leads.

    Rank 0 always does. Another rank does if nobody else has its key, as on a node where the data has another path.
    """

    def __init__(self, store: Any, key: str, rank: int, ranks: int, has_met: bool) -> None:
        """`has_met` says that rank 0 has opened its exchange by now, if it has this key."""
        self._store, self._ranks = _stores.PrefixStore(f"visionfeed/listing/{key}", store), ranks
        number = None if rank == 0 else self._find_leader(_joined[os.getpid(), key], has_met)
        self._uses: Counter[str] = Counter()
        self.leads = number is None
        self._number = _joined[os.getpid(), key] = number or self._store.add("count", 1)

    @staticmethod
    def is_possible() -> bool:
        """Not in a single process, nor for as long as the ranks do not know of each other."""
        if _is_under_torchrun():
            return int(os.environ["WORLD_SIZE"]) > 1
        return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1

    @classmethod
    def of_job(cls, key: str, has_met: bool) -> Self:
        if _is_under_torchrun():
            store, rank, ranks = _store_of_torchrun(os.getpid()), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        else:
            store, rank, ranks = dist.distributed_c10d._get_default_store(), dist.get_rank(), dist.get_world_size()
        return cls(store, key, rank, ranks, has_met)

    @contextmanager
    def working(self) -> Iterator[None]:
        """For the leader. The others wait for as long as it lasts."""
        self._store.add(self._key("busy"), 1)
        try:
            yield
        finally:
            self._store.add(self._key("busy"), -1)

    def give(self, name: str, data: bytes) -> None:
        name = self._next_use(name)
        starts = range(0, max(len(data), 1), _CHUNK)
        for part, start in enumerate(starts):
            self._store.set(self._key(name, part), data[start : start + _CHUNK])
        self._store.set(self._key(name), str(len(starts)))

    def take(self, name: str) -> bytes | None:
        """None if the leader is not going to give it."""
        name = self._next_use(name)
        last_seen = start = time.monotonic()
        while not self._store.check([self._key(name)]):
            now = time.monotonic()
            last_seen = now if self._store.add(self._key("busy"), 0) else last_seen
            if now > last_seen + GRACE or now > start + LONGEST_WAIT:
                return None
            time.sleep(min(_POLL + (now - start) / 20, 1))
        parts = [self._key(name, part) for part in range(int(self._store.get(self._key(name))))]
        data = b"".join(map(self._store.get, parts))
        if self._store.add(self._key(name, "taken"), 1) == self._ranks - 1:
            for key in (self._key(name), *parts):
                self._store.delete_key(key)
        return data

    def _find_leader(self, last_joined: int, has_met: bool) -> int | None:
        """The number of the latest exchange, or None if this rank is to lead one.

        One that was idle when we came may be of an earlier DataModule, whose data has changed since. So it is the last
        resort.
        """
        start = time.monotonic()
        at_first = self._store.add("count", 0)
        while True:
            latest: int = self._store.add("count", 0)
            waited = time.monotonic() - start
            is_current = has_met or latest > at_first or self._store.add(f"{latest}/busy", 0)
            if latest > last_joined and (is_current or waited > _FOR_A_NEWER):
                return latest
            if waited > GRACE and (self._store.add(f"{latest}/successors", 1) == 1 or waited > 2 * GRACE):
                return None
            time.sleep(_POLL)

    def _next_use(self, name: str) -> str:
        self._uses[name] += 1
        return f"{name} {self._uses[name]}"

    def _key(self, *parts: object) -> str:
        return "/".join(map(str, (self._number, *parts)))


def _is_under_torchrun() -> bool:
    """Whose store is there from the start, unlike a process group's."""
    return os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"


@cache
def _store_of_torchrun(process: int) -> Any:
    address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    store = _stores.TCPStore(address, port, is_master=False, timeout=timedelta(seconds=LONGEST_WAIT))
    return _stores.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
