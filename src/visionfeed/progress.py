"""One progress bar on a terminal, for the innermost piece of work that takes a while. A log file gets nothing."""

import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, TypeVar

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.table import Column
from rich.text import Text

from visionfeed.errors import printable

T = TypeVar("T")
Update = Callable[..., None]  # takes `advance`, `completed`, `description` or `note`

DELAY = 1.0  # seconds
_LOGGERS = "", "lightning", "lightning.fabric", "lightning.pytorch"

_display: "_Display | None" = None


@contextmanager
def bar(description: str, total: float | None = None, in_bytes: bool = False) -> Iterator[Update]:
    """Without a total, it shows the time that has passed. It leaves nothing behind."""
    global _display
    if not is_shown():
        yield lambda **_: None
        return
    display = _display = _display or _Display()
    task = display.add_task(printable(description), total=total, note="", in_bytes=in_bytes)
    try:
        yield partial(display.update, task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            _display = None
            display.close()


def tracked(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return _counted(items, description, total) if is_shown() else items


@contextmanager
def reading(stream: BinaryIO, size: int, description: str) -> Iterator[BinaryIO]:
    """The stream, whose reads move a bar."""
    with bar(description, size, in_bytes=True):
        yield _display.wrap_file(stream, size, task_id=_display.task_ids[-1]) if _display and is_shown() else stream


def is_shown() -> bool:
    """Only the main thread of the first rank draws."""
    is_first = all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    is_worker = multiprocessing.current_process().daemon or threading.current_thread() is not threading.main_thread()
    return is_first and not is_worker and sys.stderr is not None and sys.stderr.isatty()


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _counted(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    with bar(description, total) as update:
        for count, item in enumerate(items, 1):
            yield item
            update(completed=count)


class _Count(ProgressColumn):
    def render(self, task: Task) -> Text:
        unit, name = (1e6, " MB") if task.fields["in_bytes"] else (1, "")
        elapsed = task.elapsed or 0
        count = f"{task.completed / unit:,.0f}{f'/{task.total / unit:,.0f}' if task.total else ''}{name}"
        if task.total and 0 < task.completed < task.total:
            return Text(f"{count}  {clock(elapsed * (task.total / task.completed - 1))} left")
        return Text(f"{count}  {clock(elapsed)}" if task.completed else clock(elapsed))


class _Display(Progress):
    """It appears after a delay. From then on, whatever is printed or logged goes above it."""

    def __init__(self) -> None:
        self._streams = sys.stdout, sys.stderr
        self._redirected: list[logging.StreamHandler] = []  # type: ignore[type-arg]
        self._cleanup = ExitStack()
        # A file object of its own, whose lock a forked worker never waits for.
        terminal = self._cleanup.enter_context(open(sys.stderr.fileno(), "w", errors="replace", closefd=False))  # noqa: SIM115
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            _Count(table_column=Column(no_wrap=True)),
            TextColumn("{task.fields[note]}", markup=False),
            console=Console(file=terminal, soft_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._timer = threading.Timer(DELAY, self._appear)
        self._timer.daemon = True
        self._timer.start()

    def get_renderables(self) -> Iterable[RenderableType]:
        yield self.make_tasks_table([task for task in self.tasks if (task.elapsed or 0) > DELAY / 2][-1:])

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        self._cleanup.close()

    def restore_streams(self) -> None:
        sys.stdout, sys.stderr = self._streams
        for handler in self._redirected:
            handler.stream = sys.stderr

    def _appear(self) -> None:
        self._cleanup.callback(self.restore_streams)
        self._cleanup.enter_context(self)
        for handler in (handler for name in _LOGGERS for handler in logging.getLogger(name).handlers):
            if isinstance(handler, logging.StreamHandler) and handler.stream is self._streams[1]:
                self._redirected.append(handler)
                handler.stream = sys.stderr


def _leave_to_parent() -> None:
    global _display
    if _display:
        _display.restore_streams()
    _display = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
