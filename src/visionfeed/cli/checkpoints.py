"""What the command does with checkpoints, beyond reading them."""

import shlex
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins import TorchCheckpointIO

from visionfeed.cli.saved_config import CONFIG_KEY
from visionfeed.core.lightning.checkpoint_file import load_checkpoint
from visionfeed.errors import StrPath
from visionfeed.models.checkpoints import Checkpoint


def config_of(checkpoint: Checkpoint) -> Path:
    """Where its run has saved the config."""
    name = Path(str(checkpoint.contents.get(CONFIG_KEY, "config.yaml"))).name
    return checkpoint.path.parent.parent / name


def long_command(command: str, checkpoint: Checkpoint, folder: str) -> str:
    """What does the work of `predict CKPT DIR` or `test CKPT DIR` with any checkpoint."""
    saved = config_of(checkpoint)
    config = str(saved) if saved.is_file() else "CONFIG.yaml"
    flags = ["--config", config, "--ckpt_path", str(checkpoint.path), f"--data.{command}_dataset", folder]
    return shlex.join(["visionfeed", command, *flags])


class DataOnlyIO(TorchCheckpointIO):
    """Lightning's own loading runs a checkpoint's code: that from a URL, and in 2.5 that of any file."""

    def load_checkpoint(self, path: StrPath, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return load_checkpoint(path)
