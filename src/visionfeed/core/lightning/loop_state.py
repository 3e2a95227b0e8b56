"""Where a Trainer is. Every use of its private attributes is in this file.

Left alone, Lightning drops the rest of an epoch that was stopped early, and miscounts epochs when it resumes from a
last batch or with `max_steps`. So a checkpoint's counters are rewritten, in memory, to one of two forms that it resumes
correctly: inside an epoch, or between two.
"""

import warnings
from copy import deepcopy
from typing import Any

from lightning.pytorch import Trainer


def running(trainer: Trainer | None, function: str | None = None) -> Trainer | None:
    """A DataModule keeps its last Trainer, which counts only while it runs."""
    return trainer if trainer and trainer.state.status == "running" and function in (None, trainer.state.fn) else None


def trainer_shard(trainer: Trainer) -> tuple[int, int]:
    """The rank and the number of ranks that share out the data. With tensor parallelism, they are not the job's."""
    sharing = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
    return sharing["rank"], sharing["num_replicas"]


def train_loaders(trainer: Trainer) -> list[Any]:
    combined = trainer.fit_loop._combined_loader
    return combined.flattened if combined else []


def position(trainer: Trainer) -> tuple[int, int]:
    """The epoch to load and its batches that are done, as the next batch is asked for. Overfitting repeats epoch 0."""
    epoch = 0 if getattr(trainer, "overfit_batches", 0) else trainer.current_epoch
    return epoch, trainer.fit_loop.epoch_loop.batch_progress.current.ready


def next_position(trainer: Trainer) -> tuple[int, int]:
    """The epoch and batch that follow the last finished step, whichever hook is running."""
    epochs: Any = trainer.fit_loop.epoch_progress.current
    progress = trainer.fit_loop.epoch_loop.batch_progress
    batches: Any = progress.current
    over = batches.processed >= trainer.num_training_batches or (
        progress.is_last_batch and batches.processed == batches.ready
    )
    between = batches.processed == 0 and epochs.processed >= epochs.started
    return (epochs.started, 0) if over or between else (epochs.started - 1, batches.processed)


def resume_at(trainer: Trainer, epoch: int, batches: int) -> None:
    """Rewrite the checkpoint that is being loaded. Lightning restores its loops after the DataModule."""
    try:
        checkpoint = trainer._checkpoint_connector._loaded_checkpoint
        if checkpoint:
            checkpoint["loops"]["fit_loop"] = _rewritten(checkpoint["loops"]["fit_loop"], epoch, batches)
    except (AttributeError, KeyError, TypeError):
        warnings.warn("Lightning's loop state has an unknown layout, so resuming may repeat or skip data", stacklevel=1)


def _rewritten(loop: dict[str, Any], epoch: int, batches: int) -> dict[str, Any]:
    loop = deepcopy(loop)
    started = epoch + (batches > 0)
    for tracker in ("total", "current"):
        loop["epoch_progress"][tracker].update(ready=started, started=started, processed=epoch, completed=epoch)
    progress = loop["epoch_loop.batch_progress"]
    total = progress["total"]
    loop["epoch_loop.state_dict"]["_batches_that_stepped"] += total["processed"] - total["completed"]
    progress.update(total=dict.fromkeys(total, total["processed"]), current=dict.fromkeys(total, batches))
    progress["is_last_batch"] = False
    # A validation run that was under way would go on with only its last batches, and report them as the whole.
    nothing = dict.fromkeys(total, 0)
    loop["epoch_loop.val_loop.batch_progress"].update(total=nothing, current=nothing, is_last_batch=False)
    return loop
