"""Saving a run's config."""

from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.cli import SaveConfigCallback

from visionfeed.cli.run_folder import unused_name
from visionfeed.errors import shareable

CONFIG_KEY = "visionfeed_config"  # in a checkpoint: the name of its run's config


class SaveConfig(SaveConfigCallback):
    """Runs may share a folder, as they do without a logger. The second one's config is then config-2.yaml."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self.already_saved:
            return
        self.config = _without_secrets(self.config.clone())
        if stage == "fit":  # or `test --config` would score the checkpoint that this run has resumed from
            self.config["ckpt_path"] = None
        unused = unused_name(str(trainer.log_dir), self.config_filename)
        self.config_filename: str = trainer.strategy.broadcast(unused)
        super().setup(trainer, pl_module, stage)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint[CONFIG_KEY] = self.config_filename


def _without_secrets(value: Any) -> Any:
    """A list of datasets holds namespaces of its own."""
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    if not isinstance(value, Namespace):
        return shareable(value) if isinstance(value, str) else value
    for key, item in list(value.items()):
        value[key] = None if key.endswith("storage_options") else _without_secrets(item)
    return value
