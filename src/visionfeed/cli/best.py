"""Keeping a run's best and last checkpoints."""

import re
from dataclasses import dataclass
from typing import Literal

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.errors import BadArgument, examples

_LOWER_IS_BETTER = re.compile(r"loss|error|^(abs_rel|sq_rel|rmse|rmse_log|epe|d1|bad\d+)$")
_SUPERLATIVES = {"max": "highest", "min": "lowest"}


@dataclass(frozen=True, kw_only=True)
class Best:
    """Keep best.ckpt and last.ckpt, and end the run with the best one's scores.

    Args:
        metric: The score of the first validation set that decides, such as top1, voc_map, miou or loss.
        mode: Whether the highest or the lowest score is the best. Default: min for a loss or an error, else max.
    """

    metric: str
    mode: Literal["max", "min"] | None = None

    def callbacks(self, dm: AnyDataModule) -> list[ModelCheckpoint]:
        """With nothing to validate on, the best checkpoint is the last."""
        monitor = f"{dm.val_sets[0].name}/{self.metric}" if dm.val_sets else None
        mode = self.mode or ("min" if _LOWER_IS_BETTER.search(self.metric) else "max")
        if monitor:
            rank_zero_info(f"The best checkpoint is the one with the {_SUPERLATIVES[mode]} {monitor}")
        return [BestCheckpoint(filename="best", monitor=monitor, mode=mode), ModelCheckpoint(filename="last")]


class BestCheckpoint(ModelCheckpoint):
    """Of equal scores the later one wins, since a small validation set reaches its top score long before the model."""

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logged = trainer.callback_metrics
        if trainer.state.fn == "fit" and not trainer.sanity_checking and self.monitor and self.monitor not in logged:
            raise BadArgument(
                f"the best checkpoint is chosen by {self.monitor}, and the model logs only {examples(logged, 10)}."
                " Give another --best.metric, or --best null"
            )
        super().on_validation_end(trainer, pl_module)

    def check_monitor_top_k(self, trainer: Trainer, current: Tensor | None = None) -> bool:
        if current is None:
            return False
        is_tie = bool(current == self.kth_value) or bool(self.kth_value.isinf())  # Lightning keeps NaN as infinity
        return super().check_monitor_top_k(trainer, current) or is_tie

    def _monitor_candidates(self, trainer: Trainer) -> dict[str, Tensor]:
        """Until there is a score, the latest checkpoint is the best, so that a run that is cut short has one."""
        candidates = super()._monitor_candidates(trainer)
        if self.monitor:
            candidates.setdefault(self.monitor, torch.tensor(torch.inf if self.mode == "min" else -torch.inf))
        return candidates
