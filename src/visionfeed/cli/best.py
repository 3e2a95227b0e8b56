"""Keeping a run's best and last checkpoints."""

import os
import re
import shutil
from dataclasses import dataclass
from typing import Any, Literal

import torch
from lightning.fabric.utilities.cloud_io import get_filesystem
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from visionfeed.cli.run_folder import unused_name
from visionfeed.core.lightning.checkpoint_file import load_checkpoint, opened
from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.lightning.sharing import handed_down
from visionfeed.errors import BadArgument, DatasetError, DatasetWarning, examples, warn

_LOWER_IS_BETTER = re.compile(r"loss|error|^(abs_rel|sq_rel|rmse|rmse_log|epe|d1|bad\d+)$")
_SUPERLATIVES = {"max": "highest", "min": "lowest"}


@dataclass(frozen=True, kw_only=True)
class Best:
    """Keep best.ckpt and last.ckpt, and end the run with the best one's scores.

    Args:
        metric: The score of the first validation set that decides, such as top1, map, voc_map, miou or loss.
        mode: Whether the highest or the lowest score is the best. Default: min for a loss or an error, else max.
    """

    metric: str
    mode: Literal["max", "min"] | None = None

    def callbacks(self, dm: AnyDataModule) -> list[ModelCheckpoint]:
        """With nothing to validate on, the best checkpoint is the last."""
        names = handed_down(dm, "validation", lambda: [dataset.name for dataset in dm.val_sets])
        monitor = f"{names[0]}/{self.metric}" if names else None
        mode = self.mode or ("min" if _LOWER_IS_BETTER.search(self.metric) else "max")
        if monitor:
            rank_zero_info(f"The best checkpoint is the one with the {_SUPERLATIVES[mode]} {monitor}")
        return [BestCheckpoint(filename="best", monitor=monitor, mode=mode), LastCheckpoint(filename="last")]


class LastCheckpoint(ModelCheckpoint):
    """Of an earlier run's files, it replaces only the one that this run resumes from."""

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        name = os.path.basename(str(trainer.ckpt_path))
        if trainer.state.fn == "fit" and name.startswith("last") and _is_in(str(trainer.ckpt_path), self.dirpath):
            self.best_model_path = os.path.join(str(self.dirpath), name)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lightning would take the stored path, and replace or delete that file."""


class BestCheckpoint(ModelCheckpoint):
    """Of equal scores the later one wins, since a small validation set reaches its top score long before the model."""

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """A resumed run starts with the best checkpoint so far, which is copied if the run has a new folder."""
        state = checkpoint["callbacks"].get(self.state_key)
        if trainer.state.fn != "fit" or not state or not state["best_model_path"]:
            return
        path = self._take_over(str(trainer.ckpt_path), state) if trainer.is_global_zero else ""
        self.best_model_path = trainer.strategy.broadcast(path)
        if self.best_model_path and self.monitor:
            self.kth_best_model_path = self.best_model_path
            self.best_model_score = self.kth_value = state["best_model_score"].to(trainer.strategy.root_device)
            self.best_k_models = {self.best_model_path: self.kth_value}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lightning would forget the score in a new folder, and believe the stored paths in the same one."""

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

    def _take_over(self, resumed: str, state: dict[str, Any]) -> str:
        """The earlier best's new path, or "". It is sought beside the resumed file, since runs get moved."""
        earlier = os.path.join(os.path.dirname(resumed), os.path.basename(state["best_model_path"]))
        try:
            its_state = load_checkpoint(earlier).get("callbacks", {}).get(self.state_key, {})
        except DatasetError:
            its_state = {}
        if not its_state or its_state["best_model_score"] != state["best_model_score"]:
            cause = "is not there with the run's best score, so the new best checkpoint is the best from here on"
            warn([DatasetWarning(earlier, cause, "To keep it, put it beside the one to resume from", "checkpoint")])
            return ""
        folder = str(self.dirpath)
        path = os.path.join(folder, os.path.basename(earlier))
        if not _is_in(earlier, folder):
            path = os.path.join(folder, unused_name(folder, "best.ckpt"))
            files = get_filesystem(folder)
            files.makedirs(folder, exist_ok=True)
            with opened(earlier) as source, files.open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
        return path


def _is_in(path: str, folder: object) -> bool:
    return os.path.realpath(os.path.dirname(path)) == os.path.realpath(str(folder))
