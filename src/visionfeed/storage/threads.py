"""Threads for reads that mostly wait."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from time import perf_counter, thread_time
from typing import Any, TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

THREADS = 32

_NAME = "visionfeed-reading"
_QUICK_RATE = 5e8  # bytes a second
_LONG_WAIT = 1e-3  # seconds; no read counts for more, since a busy machine holds up single ones
_LONG_WAITS = 3  # that make reading slow


class Pace:
    """Judges whether reads wait so long that threads would pay. On a fast disk they only contend with each other.

    Args:
        harmless_wait: In seconds for each read. Shorter waits make up for longer ones.
    """

    def __init__(self, harmless_wait: float) -> None:
        self._harmless_wait = harmless_wait
        self._long_waits = 0.0

    @property
    def is_slow(self) -> bool:
        return self._long_waits >= _LONG_WAITS

    def timed(self, read: Callable[[str], T], path: str) -> T:
        clock = _seconds_waited if self._long_waits else perf_counter  # asking for CPU time slows a quick read
        start = clock()
        result = read(path)
        size = len(result) if isinstance(result, bytes) else 0
        excess = clock() - start - self._harmless_wait - size / _QUICK_RATE
        self._long_waits = max(self._long_waits + min(excess / _LONG_WAIT, 1), 0)
        return result

    def doubt(self) -> None:
        """It takes one more long wait for reading to be slow again."""
        self._long_waits = min(self._long_waits, _LONG_WAITS - 1)


class Threads:
    """Daemons, unlike an executor's, so that a server which does not answer cannot keep the program from ending."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._count = 0
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, job))
        if self._count < THREADS:
            self._count += 1
            threading.Thread(target=_work, args=[self._jobs], name=_NAME, daemon=True).start()
        return future

    def map(self, job: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
        """The results in order. Only a few wait to be taken, and the first error cancels the rest."""
        started: deque[Future[T]] = deque()
        try:
            for item in items:
                started.append(self.submit(partial(job, item)))
                if len(started) > 4 * THREADS:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            for future in started:
                future.cancel()


def is_one_of_many() -> bool:
    """Whether this thread's reads already run beside others."""
    return threading.current_thread().name == _NAME


def _seconds_waited() -> float:
    """The thread's own work does not count, since other threads could not hide it."""
    return perf_counter() - thread_time()


def _work(jobs: SimpleQueue[Any]) -> None:
    while order := jobs.get():
        _run(*order)
        del order  # an idle thread must keep nothing alive
    jobs.put(None)  # for the next thread


def _run(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
