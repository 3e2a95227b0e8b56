"""What users stored with each release still opens."""

import json
from pathlib import Path

import pytest
from lightning.pytorch import Callback
from PIL import Image

from tests.helpers.harness import TASKS
from tests.helpers.released import copy_config
from visionfeed.cli import main
from visionfeed.cli.training import TrainingCLI
from visionfeed.tools import synthetic

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.mark.filterwarnings("error:The recipe differs")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_config_and_checkpoint_resume(release, task, tmp_path, monkeypatch):
    """Each was saved after step 2 of a run on the demo's data. `step3.json` has what that run's step 3 was fed.

    To keep the files small, a large weight is one number, repeated.
    """
    monkeypatch.chdir(tmp_path)
    synthetic.write_all(tmp_path / "data")
    fed = []
    monkeypatch.setattr(
        Callback, "on_train_batch_start", lambda self, trainer, model, batch, _: fed.append(batch["index"])
    )
    copy_config(release / f"{task}.yaml", "config.yaml")
    cli = TrainingCLI(["fit", "--config=config.yaml", f"--ckpt_path={release / task}.ckpt"])
    assert cli.trainer.global_step == 3
    assert fed[0].tolist() == json.loads((release / "step3.json").read_text())[task]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)  # those of 0.1.0 need their config
def test_a_released_checkpoint_predicts_alone(release, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (400, 300)).save("photo.png")
    main(["predict", f"{release / task}.ckpt", "photo.png", "--data.num_workers=0"])
    assert Image.open("predictions/photo.drawn/photo.jpg").size == (400, 300)
