"""Worker processes: how many, how they start, and one-off parallel jobs."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch.utils.data import DataLoader, Dataset

from visionfeed.errors import DatasetError

T = TypeVar("T")


_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def cores_per_rank(local_ranks: int | None) -> int:
    """This rank's share of the cores. Where SLURM starts the ranks, it has said what that is."""
    local_ranks = local_ranks or int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    started_by_slurm = int(os.environ.get("SLURM_NTASKS", 1)) > 1 and "TORCHELASTIC_RUN_ID" not in os.environ
    if started_by_slurm and "SLURM_CPUS_PER_TASK" in os.environ:
        return min(usable_cores(), int(os.environ["SLURM_CPUS_PER_TASK"]))
    return max(1, usable_cores() // local_ranks)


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
