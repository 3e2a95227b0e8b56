"""The short commands, on a network and images that are small enough for a test."""

from pathlib import Path

import pytest
import torch
import yaml

from visionfeed.cli import main

BEST = "lightning_logs/version_0/checkpoints/best.ckpt"
SMALL = {
    "segmentation": ["--data.recipe.crop=32", "--data.recipe.base_size=40", "--model.width=8"],
    "detection": ["--data.recipe.size=64", "--model.width=8", "--model.max_boxes=5"],
    "stereo": ["--data.recipe.size=[32, 64]"],
    "classification": ["--data.recipe.crop=32"],
}
QUIET = ["--data.num_workers=0", "--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
TINY = ["--model.backbone=test_resnet", "--model.pretrained=false", "--trainer.max_epochs=1"]


def run(*args):
    main([str(arg) for arg in args])


def fit(task, folder, *flags):
    run("fit", task, folder, *QUIET, *TINY, *SMALL[task], "--report=false", *flags)


def error_of(*args):
    with pytest.raises(SystemExit) as caught:
        run(*args)
    return caught.value.code


def saved_config(version=0):
    return yaml.safe_load(Path(f"lightning_logs/version_{version}/config.yaml").read_text())


def load(path=BEST):
    return torch.load(path, weights_only=True)
