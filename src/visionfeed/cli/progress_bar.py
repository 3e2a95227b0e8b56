"""A run's progress: a bar of one line on a terminal, and a line for each epoch there and in a log file."""

import math
import time
from contextlib import ExitStack
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar

from visionfeed import progress
from visionfeed.errors import printable

_SECONDS_BETWEEN_NOTES = 0.5  # reading a loss waits for the device


class EpochLines(ProgressBar):
    """Lightning's bars wrap at 80 columns, and leave a log file either no epoch or every step."""

    def __init__(self) -> None:
        super().__init__()
        self._is_enabled = True
        self._bars: list[tuple[ExitStack, progress.Update]] = []  # validation's lies on top of training's
        self._epoch_start = self._last_note = 0.0
        self._ended_epoch = ""

    def disable(self) -> None:
        self._is_enabled = False

    def enable(self) -> None:
        self._is_enabled = True

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not self._bars:  # a run that resumes within an epoch does not announce its start
            self.on_train_epoch_start(trainer)

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        self._print_ended_epoch(trainer)
        self._epoch_start = time.monotonic()
        self._open(_epoch(trainer), self.total_train_batches)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._update(completed=batch_idx + 1)
        if self._is_enabled and time.monotonic() > self._last_note + _SECONDS_BETWEEN_NOTES:
            self._last_note = time.monotonic()
            self._update(note="".join(self._scores(trainer)[:1]))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seconds = time.monotonic() - self._epoch_start if self._bars else 0
        self._close()
        self._ended_epoch = f"{_epoch(trainer)}  {progress.clock(seconds)}"

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        self.on_exception()
        self._print_ended_epoch(trainer)

    def on_validation_start(self, trainer: Trainer, *_: Any) -> None:
        batches = trainer.num_sanity_val_batches if trainer.sanity_checking else trainer.num_val_batches
        self._open("Validating", _total(batches))

    def on_test_start(self, trainer: Trainer, *_: Any) -> None:
        self._open("Testing", _total(trainer.num_test_batches))

    def on_predict_start(self, trainer: Trainer, *_: Any) -> None:
        self._open("Predicting", _total(trainer.num_predict_batches))

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        self._update(advance=1)

    def on_validation_epoch_end(self, *_: Any, **__: Any) -> None:
        """The model computes its scores after this."""
        self._close()
        self._open("Scoring")

    def on_validation_end(self, *_: Any, **__: Any) -> None:
        self._close()

    def on_exception(self, *_: Any) -> None:
        while self._bars:
            self._close()

    on_test_batch_end = on_predict_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_predict_end = on_validation_end

    def _print_ended_epoch(self, trainer: Trainer) -> None:
        """Not at its end, after which the model may still log its scores."""
        ended, self._ended_epoch = self._ended_epoch, ""
        scores = self._scores(trainer) if ended else []  # on every rank, since it may reduce them
        if ended and self._is_enabled:
            print(ended, *scores, sep="  ", flush=True)

    def _open(self, description: str, total: float | None = None) -> None:
        stack = ExitStack()
        self._bars.append((stack, stack.enter_context(progress.bar(description, None if total == math.inf else total))))

    def _update(self, **changes: Any) -> None:
        if self._bars:
            self._bars[-1][1](**changes)

    def _close(self) -> None:
        if self._bars:
            self._bars.pop()[0].close()

    def _scores(self, trainer: Trainer) -> list[str]:
        """Those that the model logs with `prog_bar`."""
        return [f"{printable(name)} {value:.3f}" for name, value in trainer.progress_bar_metrics.items()]


def with_progress_bar(callbacks: list[Any], is_enabled: bool | None) -> list[Any]:
    """Unless the user has given a bar, or wants none."""
    has_one = any(isinstance(callback, ProgressBar) for callback in callbacks)
    return callbacks if has_one or is_enabled is False else [*callbacks, EpochLines()]


def _epoch(trainer: Trainer) -> str:
    last = f"/{trainer.max_epochs}" if (trainer.max_epochs or 0) > 0 else ""
    return f"Epoch {trainer.current_epoch + 1}{last}"


def _total(batches: Any) -> float:
    return sum(batches) if isinstance(batches, list) else batches
