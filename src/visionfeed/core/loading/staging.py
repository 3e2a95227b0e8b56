"""Getting the next batch ready on a thread, while the caller trains on the one before."""

import atexit
import os
import threading
from collections.abc import Callable, Generator, Iterator
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import torch

from visionfeed.core.loading.collate import Batch

T = TypeVar("T")

_SECONDS_AT_EXIT = 1  # after which a thread is taken to be waiting for a slow worker, where it does no harm
_orders_of: WeakKeyDictionary[threading.Thread, SimpleQueue[Any]] = WeakKeyDictionary()

# Held inside torch and OpenCV. A fork there could inherit their locks, and Python's exit there aborts the process.
_in_native_code = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_native_code.acquire, after_in_parent=_in_native_code.release, after_in_child=_in_native_code.release
    )


class Stager:
    """Its thread is a daemon, unlike an executor's, so that a stuck worker cannot keep the program from ending."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def ahead(self, items: Iterator[T]) -> Generator[T, None, None]:
        """The same items and errors. Each is made while the caller has the one before."""
        orders: SimpleQueue[Iterator[T] | None] = SimpleQueue()
        results: SimpleQueue[T | BaseException] = SimpleQueue()
        self._thread = threading.Thread(target=_serve, args=(orders, results), name="visionfeed-staging", daemon=True)
        self._thread.start()
        _orders_of[self._thread] = orders
        try:
            orders.put(items)
            while not isinstance(item := results.get(), StopIteration):
                if isinstance(item, BaseException):
                    raise item
                orders.put(items)
                yield item
        finally:
            orders.put(None)
            item = None  # type: ignore[assignment]  # an error would keep this frame, and so the workers, alive

    def wait(self) -> None:
        """For the item that was still being made when the caller left."""
        if self._thread:
            self._thread.join()


def _serve(orders: SimpleQueue[Any], results: SimpleQueue[Any]) -> None:
    while items := orders.get():
        try:
            results.put(next(items))
        except BaseException as error:
            results.put(error)
        del items  # an idle thread must not keep the workers alive


@atexit.register
def _end_threads() -> None:
    """The lock alone would not do: a thread enters torch also to fetch a batch, and to free one that was not taken."""
    for thread, orders in list(_orders_of.items()):
        orders.put(None)
        thread.join(_SECONDS_AT_EXIT)
    _in_native_code.acquire()


class Staged(NamedTuple):
    """A batch that a CUDA stream may still be filling."""

    batch: Batch
    filled: torch.cuda.Event | None = None

    def take(self) -> Batch:
        """On the caller's thread. Only its stream waits for the batch, and the host does not."""
        if self.filled is not None:
            stream = torch.cuda.current_stream(self.filled.device)
            stream.wait_event(self.filled)
            for tensor in self.batch.values():
                tensor.record_stream(stream)  # or its memory could go to the next batch while a step still reads it
        return self.batch


def can_stage_for(device: torch.device) -> bool:
    """Other backends, such as MPS and XLA, are not safe to use from two threads."""
    return device.type in ("cpu", "cuda")


def side_stream(device: torch.device) -> torch.cuda.Stream | None:
    """Ask on the caller's thread, since each thread has its own idea of which GPU "cuda" is."""
    if device.type != "cuda":
        return None
    return _stream_of_gpu(torch.cuda.current_device() if device.index is None else device.index)


def stage(deliver: Callable[[], Batch], stream: torch.cuda.Stream | None) -> Staged:
    """With a stream, this must run on the stager's thread, whose device and stream it sets for good."""
    with _in_native_code:
        if stream is None:
            return Staged(deliver())
        torch.cuda.set_device(stream.device)  # the context managers would go back to GPU 0, and take memory there
        torch.cuda.set_stream(stream)
        batch = deliver()
        return Staged(batch, stream.record_event())


@cache
def _stream_of_gpu(index: int) -> torch.cuda.Stream:
    """One for all passes, since torch keeps a pool of memory for each stream."""
    return torch.cuda.Stream(index)
