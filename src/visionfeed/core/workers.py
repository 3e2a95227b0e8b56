"""Worker processes that run a job on each of a series of requests.

Workers ignore the signals that a terminal or a scheduler sends to a whole job. The main process decides what those
mean, and may need its workers to finish a step and save a checkpoint. It ends them itself.
"""

import gc
import multiprocessing
import multiprocessing.util
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from visionfeed.errors import DatasetError, StorageError
from visionfeed.progress import tracked

Request = TypeVar("Request")
Result = TypeVar("Result")

PREFETCH = 2  # requests on order with each worker

_JOB_SIGNALS = {getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)}
_JOBS_PER_WORKER = 16  # fewer take less time than starting a process
_FROZEN_BY_PYTHON = 1000  # 3.12 keeps a few hundred objects of its own frozen

# Keeps each iterator's queues out of reference cycles. The collector would close them before the iterator has told its
# workers to end, and torch would then wait 5 s for each worker.
_queues_of: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()


class Workers(Generic[Request, Result]):
    """Processes that last as long as this object does. With a count of 0, the job runs in the calling process."""

    def __init__(
        self,
        job: Callable[[Request], Result],
        count: int,
        context: BaseContext | None = None,
        timeout: float = 0,
        on_start: Callable[[int], None] | None = None,
    ) -> None:
        self.count = count
        self.processes: list[BaseProcess] = []
        self._owner = os.getpid()
        self._requests = _Requests[Request]()
        self._loader = DataLoader(
            _Job(job),
            sampler=self._requests,
            batch_size=None,
            collate_fn=_unchanged,
            generator=torch.Generator(),  # or starting a pass would draw from the model's
            num_workers=count,
            persistent_workers=count > 0,
            prefetch_factor=PREFETCH if count else None,
            worker_init_fn=partial(_start_worker, on_start),
            multiprocessing_context=context if count else None,
            timeout=timeout if count else 0,
        )

    def are_alive(self) -> bool:
        return self._owner == os.getpid() and all(process.is_alive() for process in self.processes)

    def map(self, requests: Iterable[Request]) -> Iterator[Result]:
        """The results, in order. Each call abandons what is left of the one before."""
        self._requests.pending = iter(requests)
        if self.processes or not self._loader.num_workers:
            return iter(self._loader)
        with _signals_held(self._loader.multiprocessing_context or multiprocessing), _objects_frozen():
            results: Any = iter(self._loader)  # torch has no public way to its processes
        self.processes = results._workers
        _queues_of[results] = results._index_queues
        for process in self.processes:  # torch terminates one that is stuck, and ours would ignore that
            process.terminate = process.kill
        _killed_at_exit(os.getpid()).update(self.processes)
        return results  # type: ignore[no-any-return]


def parallel_map(
    job: Callable[[int], Result], count: int, workers: int, description: str
) -> Iterator[Result | DatasetError]:
    """`job(0)`, `job(1)`, ... in order, with a progress bar on a terminal. A DatasetError is yielded, not raised."""
    pool = Workers(_ReturningErrors(job), min(workers, count // _JOBS_PER_WORKER))
    yield from tracked(map(_unless_failed, pool.map(range(count))), description, count)


class _Job(Dataset[Result], Generic[Request, Result]):
    def __init__(self, job: Callable[[Request], Result]) -> None:
        self.job = job

    def __getitem__(self, request: Request) -> Result:
        return self.job(request)


class _Requests(Generic[Request]):
    """A DataLoader keeps its sampler for life, so this one is refilled."""

    pending: Iterator[Request]

    def __iter__(self) -> Iterator[Request]:
        return self.pending


class _ReturningErrors(Generic[Result]):
    """A DataLoader would reduce an error that is raised to text."""

    def __init__(self, job: Callable[[int], Result]) -> None:
        self.job = job

    def __call__(self, index: int) -> Result | DatasetError | StorageError:
        try:
            return self.job(index)
        except (DatasetError, StorageError) as error:
            return error


def _unless_failed(result: Result | StorageError) -> Result:
    if isinstance(result, StorageError):
        raise result
    return result


def _unchanged(result: Result) -> Result:
    return result


@contextmanager
def _signals_held(context: Any) -> Iterator[None]:
    """Workers inherit the hold, so that a signal cannot reach one before it has dropped its parent's handlers."""
    # A fork server would pass the hold on to other people's processes, and Windows has none.
    if context.get_start_method() == "forkserver" or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _objects_frozen() -> Iterator[None]:
    """A forked worker must not collect its parent's garbage: freeing a CUDA tensor there would abort it."""
    program_has_frozen = gc.get_freeze_count() > _FROZEN_BY_PYTHON
    gc.freeze()
    try:
        yield
    finally:
        if not program_has_frozen:  # thawing is all or nothing
            gc.unfreeze()


def _start_worker(on_start: Callable[[int], None] | None, number: int) -> None:
    inherited = {signum for signum in signal.valid_signals() if callable(signal.getsignal(signum))}
    for signum in inherited | _JOB_SIGNALS:
        # A process that ignores SIGCHLD cannot wait for its own children.
        signal.signal(signum, signal.SIG_DFL if signum == getattr(signal, "SIGCHLD", None) else signal.SIG_IGN)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _JOB_SIGNALS)
    # 0 leaves OpenCV's thread pool alone. 1 would wait for the parent's threads, which a fork does not have.
    cv2.setNumThreads(0)
    # Once glibc has freed a block this large, it keeps freed memory instead of returning it after every batch.
    np.empty(31 << 20, np.uint8)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if on_start:
        on_start(number)


def _end_with_parent() -> None:
    """An orphan would wait for ever to send results that nobody reads, and it ignores the signals that would end it."""
    parent = multiprocessing.parent_process()
    first_parent_id = os.getppid()
    # Other forks can keep the parent looking alive, and under a fork server the parent's id is the server's.
    while parent and parent.is_alive() and os.getppid() == first_parent_id:
        time.sleep(1)
    os._exit(1)


@cache
def _killed_at_exit(parent: int) -> WeakSet[BaseProcess]:
    """At exit, multiprocessing sends SIGTERM to the workers that are left, and would wait for ours for ever."""
    processes = WeakSet[BaseProcess]()
    multiprocessing.util.Finalize(None, _kill, [processes], exitpriority=20)  # unlike atexit, also in a spawned rank
    return processes


def _kill(processes: Iterable[BaseProcess]) -> None:
    with suppress(AttributeError, ValueError):  # on Windows, or off the main thread
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or torch would report their deaths
    for process in processes:
        process.kill()
