"""A run's folder, which may be at a URL. Runs share one if they have no logger."""

import os
from pathlib import Path

from lightning.fabric.utilities.cloud_io import get_filesystem

from visionfeed.formats.writing import unused_path


def unused_name(folder: str, name: str) -> str:
    """With a number if the folder has it already, as in config-2.yaml."""
    files = get_filesystem(folder)
    return unused_path(Path(name), lambda candidate: files.exists(os.path.join(folder, candidate))).name
