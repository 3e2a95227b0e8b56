"""Worker processes: how many, how they start, and one-off parallel jobs."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch.utils.data import DataLoader, Dataset

from visionfeed.errors import DatasetError

T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_worker(_: int) -> None:
    # 0 leaves OpenCV's thread pool alone. 1 would wait for the parent's threads, which a fork does not have.
    cv2.setNumThreads(0)
    # Once glibc has freed a block this large, it keeps freed memory instead of returning it after every batch.
    np.empty(31 << 20, np.uint8)


def parallel_map(job: Callable[[int], T], count: int, workers: int, description: str) -> Iterator[T | DatasetError]:
    """`job(0)`, `job(1)`, ... in order, with a progress bar on a terminal. A DatasetError is yielded, not raised."""
    results = DataLoader(
        _Jobs(job, count),
        batch_size=None,
        collate_fn=_unchanged,
        num_workers=min(workers, count // 16),  # a few jobs take less time than starting a process
        worker_init_fn=start_worker,
        generator=torch.Generator(),
    )
    console = Console(stderr=True)
    # The bar has no thread of its own, because forking beside a thread can deadlock.
    yield from track(results, description, console=console, disable=not console.is_terminal, auto_refresh=False)


class _Jobs(Dataset[T | DatasetError], Generic[T]):
    def __init__(self, job: Callable[[int], T], count: int) -> None:
        self.job, self.count = job, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> T | DatasetError:
        try:
            return self.job(index)
        except DatasetError as error:
            return error


def _unchanged(result: Any) -> Any:
    return result
