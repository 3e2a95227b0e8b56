"""Threads for reads that mostly wait."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

THREADS = 32

_NAME = "visionfeed-reading"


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
