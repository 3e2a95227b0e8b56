"""What the tasks' metrics share. Their results do not depend on how images are dealt to ranks."""

import copy
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from visionfeed.core.samples.dataset import AnySet
from visionfeed.errors import BadArgument, StrPath, as_typed
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.bands import for_the_eye
from visionfeed.report.findings import Findings
from visionfeed.report.folder import prepare, save
from visionfeed.report.notes import Notes
from visionfeed.report.page import PAGE, texts
from visionfeed.storage.memory import is_in_memory

T = TypeVar("T")


class HostMetric(Metric):
    """Its state stays on the CPU and keeps its precision, wherever a module that holds it is moved or cast."""

    full_state_update = False

    def __init__(self) -> None:
        super().__init__(dist_sync_fn=of_each_rank)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _computed_once(self, compute: Callable[[], dict[str, float]]) -> dict[str, float]:
        """For a slow `compute`: the first rank does the work, and tells the others."""
        return on_first_rank(compute, self.process_group) if self._is_synced else compute()


class NothingToReport(BadArgument):
    """No prediction was scored against ground truth, which a stereo set may lack."""


class Share(NamedTuple):
    """What one rank's metric has been given."""

    states: dict[str, Any]
    notes: Notes


class TaskMetric(HostMetric):
    """The base of what `dm.metric` returns. Its `_notes` are no state, so `compute` does not send them to all ranks."""

    dataset: AnySet

    def __init__(self) -> None:
        super().__init__()
        self._notes = Notes()
        self._before_reset: Share | None = None

    def report(self, folder: StrPath) -> str:
        """Write `index.html`, a page on where the model goes wrong, and `report.json`. Returns the page's path.

        After `reset()`, and until the next `update`, it is about what came before the reset. On several GPUs, call it
        on every rank.
        """
        own = self._share() if self.update_called else self._before_reset
        shares = of_each_rank(own, self.process_group)
        return on_first_rank(partial(self._write, folder, [it for it in shares if it]), self.process_group)

    def reset(self) -> None:
        if self.update_called:
            self._before_reset = self._share()
        self._notes = Notes()
        super().reset()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """torchmetrics resets a metric to score one batch, and puts only its states back."""
        notes = self._notes
        scores = super().forward(*args, **kwargs)
        notes.merge(self._notes)
        self._notes = notes
        return scores

    @abstractmethod
    def _findings(self, scores: dict[str, float]) -> Findings | None:
        """None if no image has been scored."""

    def _photo(self, index: int) -> Array:
        """An image as the page shows it: RGB, uint8 [H, W, 3]."""
        image = self.dataset._fields.first_image(self._sample_shown(index))
        return for_the_eye(np.asarray(image).transpose(1, 2, 0))

    def _sample_shown(self, index: int) -> Mapping[str, Any]:
        return self.dataset.read(index)

    def _share(self) -> Share:
        states = {name: list(it) if isinstance(it, list) else it for name, it in self.metric_state.items()}
        return Share(states, self._notes)

    def _write(self, folder: StrPath, shares: list[Share]) -> str:
        dataset = self.dataset
        whole = self._joined(shares)
        scores = whole.compute() if shares else {}
        findings = whole._findings(scores) if shares else None
        if findings is None:
            raise NothingToReport(f"nothing to report: no prediction for {dataset.name} was scored")
        folder = prepare(folder, protected_folders(dataset))
        save(folder, texts(findings, dataset.name, scores, partial(_names, dataset)))
        return os.path.join(folder, PAGE)

    def _joined(self, shares: list[Share]) -> Self:
        """A copy that has what all ranks were given, and computes without them."""
        whole = copy.copy(self)
        vars(whole).update(copy.deepcopy(self._defaults), _notes=Notes())
        vars(whole).update(_computed=None, _update_count=1, _to_sync=False)
        for states, notes in shares:
            whole.merge_state(states)
            whole._notes.merge(notes)
        return whole


class ImageMeans(HostMetric):
    """The mean of each named value, over the images that have it. A subclass's `update` calls `_add_image`."""

    totals: Tensor
    weights: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = names
        self.add_state("totals", torch.zeros(len(names), dtype=torch.float64, device="cpu"), "sum")
        self.add_state("weights", torch.zeros_like(self.totals), "sum")

    def compute(self) -> dict[str, float]:
        sums = zip(self.names, self.totals.tolist(), self.weights.tolist(), strict=True)
        return {name: total / weight for name, total, weight in sums if weight}

    def _add_image(self, values: Mapping[str, float], weights: Mapping[str, float] | None = None) -> None:
        """A value that has no weight counts once."""
        row = self.totals.new_tensor([values.get(name, 0) for name in self.names])
        weight = self.totals.new_tensor([(weights or {}).get(name, 1) * (name in values) for name in self.names])
        self.totals = self.totals + weight * row
        self.weights = self.weights + weight


def all_rows(state: list[Tensor], width: int) -> Tensor:
    """A metric's list of rows, or what syncing has made of it, as one float64 table."""
    rows = dim_zero_cat(state) if len(state) else torch.empty(0)
    return rows.double().reshape(-1, width)


def on_first_rank(work: Callable[[], T], group: Any = None) -> T:
    """All ranks get its result or its exception, so that none is left waiting."""
    if not _has_ranks():
        return work()
    outcome: list[Any] = [None, None]
    if distributed.get_rank(group) == 0:
        try:
            outcome[0] = work()
        except Exception as error:
            outcome[1] = error
    received = list(outcome)
    distributed.broadcast_object_list(received, distributed.get_global_rank(group, 0) if group else 0, group)
    result: T = received[0]
    if failure := outcome[1] or received[1]:  # the first rank's own has the traceback
        raise failure
    return result


def _has_ranks() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _names(dataset: AnySet, index: int) -> dict[str, Any]:
    """A file is named from its dataset's folder down. An image in memory has only its id."""
    path, own_id = dataset.path(index), dataset.id(index)
    root = next((root for root in dataset.roots if root in path.parents), None)
    file = path.relative_to(root).as_posix() if root else as_typed(path.as_posix())
    return {"id": own_id, "file": None if is_in_memory(path) else file}


def protected_folders(dataset: AnySet) -> list[Path]:
    """Its images may lie outside all roots, as they do beside a table."""
    return [*dataset.roots, *(dataset.path(index).parent for index in range(len(dataset))[:1])]


def of_each_rank(state: T, group: Any = None) -> list[T]:
    """torch sends an object through whichever device the backend needs, such as a GPU for NCCL."""
    if not _has_ranks():
        return [state]
    states = [state] * distributed.get_world_size(group)
    distributed.all_gather_object(states, state, group)
    return states


def require_truth(dataset: AnySet) -> None:
    if len(dataset) and not dataset.records[0].labelled:
        raise BadArgument(f"{dataset.name} has no labels to score against; give one of val_sets or test_sets")
