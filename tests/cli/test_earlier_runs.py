"""A run keeps what earlier ones have saved, and a resumed one knows their best."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.helpers.runs import BEST, fit, load, run, saved_config
from visionfeed import DatasetWarning
from visionfeed.cli.checkpoints import config_of
from visionfeed.models import ClassificationModel
from visionfeed.models.checkpoints import Checkpoint

LAST = BEST.replace("best", "last")
SCORES = [0.5, 0.9, 0.2, 0.6, 0.95]  # by epoch


@pytest.fixture
def train(generated, monkeypatch):
    def log_the_score(model):
        if model.trainer.state.fn == "fit":
            model.log("holdout/top1", SCORES[model.current_epoch])

    def until(epochs, *flags):
        options = "--data.steps_per_epoch=1", "--data.val_fraction=0.2", "--trainer.callbacks=[]"
        fit("classification", generated["classification"], f"--trainer.max_epochs={epochs}", *options, *flags)

    monkeypatch.setattr(ClassificationModel, "on_validation_epoch_end", log_the_score)
    return until


def epochs_in(folder):
    return {path.stem: load(path)["epoch"] for path in Path(folder).rglob("*.ckpt")}


def test_a_resumed_run_has_the_best_of_all_its_parts(train):
    train(3)
    shutil.move("lightning_logs/version_0", "moved")
    train(4, "--ckpt_path=moved/checkpoints/last.ckpt")
    train(5, f"--ckpt_path={LAST}")
    assert [epochs_in(folder) for folder in ("moved", "lightning_logs/version_0", "lightning_logs/version_1")] == [
        {"best": 1, "last": 2},
        {"best": 1, "last": 3},
        {"best": 4, "last": 4},
    ]
    assert saved_config()["ckpt_path"] is None


def test_another_runs_best_is_not_taken_for_its_own(train):
    train(1)
    train(3)
    shutil.copy(LAST.replace("_0", "_1"), LAST)
    with pytest.warns(DatasetWarning) as caught:
        train(4, f"--ckpt_path={LAST}")
    assert BEST in [getattr(warning.message, "path", None) for warning in caught]
    assert epochs_in("lightning_logs/version_2") == {"best": 3, "last": 3}


@pytest.mark.filterwarnings("ignore:Checkpoint directory")
def test_without_a_logger_runs_share_a_folder_and_keep_their_files(train):
    Path("config.yaml").write_text("a user's own file")
    train(3, "--trainer.logger=false", "--data.split_seed=1")
    train(1, "--trainer.logger=false", "--data.split_seed=2")
    assert Path("config.yaml").read_text() == "a user's own file"
    for name, seed in {"best": 1, "best-v1": 2}.items():
        config = yaml.safe_load(config_of(Checkpoint(f"checkpoints/{name}.ckpt")).read_text())
        assert config["data"]["init_args"]["split_seed"] == seed

    run("fit", "--config=config-2.yaml", "--ckpt_path=checkpoints/last.ckpt", "--trainer.max_epochs=4")
    assert epochs_in("checkpoints") == {"best": 1, "last": 3, "best-v1": 0, "last-v1": 0}
    run("fit", "--config=config-2.yaml", "--ckpt_path=checkpoints/best.ckpt", "--trainer.max_epochs=3")
    assert epochs_in("checkpoints") == {"best": 1, "last": 3, "best-v1": 0, "last-v1": 0, "last-v2": 2}


@pytest.mark.parametrize("tool", ["preview", "stats"])
def test_a_tool_keeps_an_earlier_picture(tool, generated, capsys):
    Path(f"{tool}.png").write_text("earlier")
    run(tool, "classification", generated["classification"], "--data.num_workers=0")
    assert Path(f"{tool}.png").read_text() == "earlier"
    assert Path(capsys.readouterr().out.split()[-1]).read_bytes().startswith(b"\x89PNG")
