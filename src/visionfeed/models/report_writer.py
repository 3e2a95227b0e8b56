"""A callback that writes the page of a model's errors."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_info
from torch import nn

from visionfeed.core.metrics import NothingToReport, TaskMetric, on_first_rank, protected_folders
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.errors import printable
from visionfeed.models.base import datasets_of
from visionfeed.report.folder import prepare


class MetricFinder(Callback):
    """Collects the metrics that a model updates in `trainer.test` and `trainer.validate`, one for each set."""

    def __init__(self) -> None:
        self.found: list[TaskMetric] = []
        self._updates_before: dict[int, int] | None = None

    def on_test_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if self._updates_before is None:
            self._updates_before = {id(metric): metric.update_count for metric in _metrics_in(pl_module, set())}

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """This comes before the model's own hook, in which it may reset its metrics or let go of them."""
        before, self._updates_before = self._updates_before or {}, None
        if trainer.state.fn == "fit":
            return
        held = list(_metrics_in(pl_module, set()))
        by_set: dict[int, int] = {}
        for place, metric in enumerate(held):
            if metric.update_count > before.get(id(metric), 0):
                by_set.setdefault(id(metric.dataset), place)
        places = trainer.strategy.broadcast(list(by_set.values()))  # all ranks must report the same ones
        self.found += [held[place] for place in places]

    on_validation_batch_start = on_test_batch_start
    on_validation_epoch_end = on_test_epoch_end

    def write_reports(self, folder: str | Path) -> Iterator[str]:
        """Each page's path, once it is written. A set without ground truth gets none."""
        metrics, self.found = self.found, []
        is_first = True
        for metric in metrics:
            with suppress(NothingToReport):
                yield metric.report(folder if is_first else os.path.join(folder, metric.dataset.name))
                is_first = False
        if is_first:
            raise NothingToReport(
                "nothing to report: the model has scored no prediction against ground truth with a `dm.metric(dataset)`"
                " that it keeps in an attribute"
            )


class ReportWriter(MetricFinder):
    """Ends `trainer.test` and `trainer.validate` with a report from each `dm.metric` that the model has updated.

    Args:
        folder: Where to write; never inside a dataset. Each set but the first gets a subfolder with its name.
    """

    def __init__(self, folder: str | Path = "report") -> None:
        super().__init__()
        self.folder = folder

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A folder that will not do is refused before the work is done."""
        if trainer.state.fn != "fit":
            sets = datasets_of(trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders)
            roots = [root for dataset in sets if isinstance(dataset, ImageSet) for root in protected_folders(dataset)]
            on_first_rank(lambda: prepare(self.folder, roots))

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            for page in self.write_reports(self.folder):
                rank_zero_info(f"Wrote the report to {printable(page)}")

    on_validation_start = on_test_start
    on_validation_end = on_test_end


def _metrics_in(value: object, seen: set[int]) -> Iterator[TaskMetric]:
    """Also those in plain lists and dicts, since a metric need not be registered as a module."""
    if isinstance(value, TaskMetric):
        yield value
    elif isinstance(value, nn.Module | dict | list | tuple) and id(value) not in seen:
        seen.add(id(value))
        parts = vars(value) if isinstance(value, nn.Module) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _metrics_in(part, seen)
