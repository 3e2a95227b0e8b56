"""Reading files before they are asked for, many at once, where each read has to wait."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from visionfeed.storage.backend import Backend
from visionfeed.storage.mounts import backend_of
from visionfeed.storage.threads import Pace, Threads

MOST_BYTES = 128 << 20  # that wait to be taken; no read starts beyond them

_HARMLESS_WAIT = 5e-4  # seconds, which is little beside decoding the file


class Coming(NamedTuple):
    path: str
    is_needed: Callable[[], bool]  # asked on a thread, since it may have to wait too


Plan = Callable[[], Iterable[Coming]]


class ReadAhead:
    """It only times the reads, until some are slow. So a fast disk pays for neither threads nor plans."""

    def __init__(self) -> None:
        self._threads = Threads()
        self._plan: Plan = tuple
        self._pace = Pace(_HARMLESS_WAIT)
        self._usual_size = 0.0
        self._taken: list[str] = []  # of the plan
        self._uses: Counter[str] = Counter()  # that are left of it
        self._waiting: deque[Coming] = deque()
        self._started: dict[str, Future[bytes | None]] = {}
        self._sizes: dict[str, int] = {}  # of those that have arrived

    def start_again(self) -> None:
        """Drop the plan, and time the next read, since the system's cache may hold the files by now."""
        self._pace.doubt()
        self._plan = tuple
        self._follow_plan()

    def expect(self, plan: Plan) -> None:
        """`plan` gives the next reads in order. It is asked only if reading is slow, and again after a miss."""
        self._plan, self._taken = plan, []
        if self._pace.is_slow:
            self._follow_plan()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Answer this thread's reads."""
        token = serving.set(self)
        try:
            yield
        finally:
            serving.reset(token)

    def read(self, path: str) -> bytes:
        self._taken.append(path)
        if not self._pace.is_slow:
            return self._timed(path)
        if path not in self._uses:
            self._follow_plan()
            return backend_of(path).read(path)
        future = self._started.get(path)
        data = future.result() if future else None
        data = backend_of(path).read(path) if data is None else data
        self._usual_size += (len(data) - self._usual_size) / 8
        self._uses[path] -= 1
        if not self._uses[path]:
            self._forget(path)
        self._start_more()
        return data

    def _timed(self, path: str) -> bytes:
        backend = backend_of(path)
        data = self._pace.timed(backend.read, path) if backend.is_thread_safe else backend.read(path)
        if self._pace.is_slow:
            self._usual_size = len(data)
            self._follow_plan()
        return data

    def _follow_plan(self) -> None:
        coming = list(self._plan())
        self._uses = Counter(file.path for file in coming) - Counter(self._taken)
        for path in (self._started.keys() | self._sizes.copy().keys()) - self._uses.keys():
            self._forget(path)
        self._waiting = deque(file for file in coming if file.path not in self._started)
        self._start_more()

    def _start_more(self) -> None:
        while self._waiting and len(self._started) * self._usual_size < MOST_BYTES:
            file = self._waiting.popleft()
            if file.path in self._uses and file.path not in self._started:
                job = partial(_fetch, file, backend_of(file.path), self._sizes)
                self._started[file.path] = self._threads.submit(job)

    def _forget(self, path: str) -> None:
        del self._uses[path]
        self._sizes.pop(path, None)
        if future := self._started.pop(path, None):
            future.cancel()


def _fetch(file: Coming, backend: Backend, sizes: dict[str, int]) -> bytes | None:
    """None leaves the file to be read in its turn."""
    if sum(sizes.copy().values()) >= MOST_BYTES or not backend.is_thread_safe or not file.is_needed():
        return None
    data = backend.read(file.path)
    sizes[file.path] = len(data)
    return data


serving: ContextVar[ReadAhead | None] = ContextVar("serving", default=None)
