"""What a run says at its end: the scores of its best checkpoint, the page of its errors, and the next command."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from lightning.pytorch import LightningModule, Trainer

from visionfeed import progress
from visionfeed.cli import messages
from visionfeed.cli.checkpoints import long_command
from visionfeed.cli.run_folder import unused_name
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.errors import printable
from visionfeed.models.checkpoints import Checkpoint, NotSelfContained
from visionfeed.models.report_writer import MetricFinder

Scores = Sequence[Mapping[str, float]]  # as the Trainer returns them, for each set


def sum_up(trainer: Trainer, model: LightningModule, dm: AnyDataModule, metric: str, pages: bool | str | None) -> None:
    """`pages` is the value of --report."""
    saved = [getattr(callback, "best_model_path", "") for callback in trainer.checkpoint_callbacks]
    path = next(filter(None, saved), None)
    if path is None:
        return
    scores: list[Mapping[str, float]] = []
    metrics = MetricFinder()
    trainer.callbacks.append(metrics)  # type: ignore[attr-defined]
    with messages.without_lightnings_info():
        if dm.val_sets:
            scores += trainer.validate(model, datamodule=dm, ckpt_path=path, verbose=False)
        if dm.test_sets is not dm.val_sets:
            scores += trainer.test(model, datamodule=dm, ckpt_path=path, verbose=False)
    page_lines = list(_write_pages(trainer, metrics, pages)) if pages and scores else []
    if trainer.is_global_zero:
        shown = {metric, *getattr(model, "_headline", ())}
        lines = ["", f"Saved {_nearby(path)}", *_score_lines(scores, shown), *page_lines]
        lines.append(f"Next: {_next_command(path)}")
        print(*map(printable, lines), sep="\n")


def report_folder(trainer: Trainer, wanted: bool | str) -> str:
    if isinstance(wanted, str):
        return wanted
    run = str(trainer.log_dir)
    return trainer.strategy.broadcast(os.path.join(run, unused_name(run, "report")))


def _write_pages(trainer: Trainer, metrics: MetricFinder, wanted: bool | str) -> Iterator[str]:
    """A line for each. No failure here may make a finished training look like a failed one."""
    try:
        for page in progress.tracked(metrics.write_reports(report_folder(trainer, wanted)), "Writing the report"):
            yield f"Report: {_nearby(page)}"
    except Exception as error:
        yield f"No report: {error}"


def _score_lines(scores: Scores, shown: set[str]) -> Iterator[str]:
    by_name = {name: value for of_set in scores for name, value in of_set.items()}  # each has the others' too
    for name, value in by_name.items():
        if name.partition("/")[2] in shown:
            yield f"  {name:24} {value:.3f}"


def _next_command(path: str) -> str:
    checkpoint = Checkpoint(path)
    try:
        checkpoint.require_self_contained()
    except NotSelfContained:
        return long_command("predict", checkpoint, "PHOTOS")
    return shlex.join(["visionfeed", "predict", _nearby(path), "PHOTOS"])


def _nearby(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
