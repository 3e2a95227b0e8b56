"""examples/serve.py, in a process that has only checkpoints and arrays, predicts what the command does."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import cases
from tests.helpers.cases import TASKS
from tests.helpers.paths import REPOSITORY
from tests.helpers.runs import QUIET, run

SERVER = """if True:
    import runpy, sys
    import numpy as np
    Predictor = runpy.run_path(sys.argv[1])["Predictor"]
    for task in sys.argv[2:]:
        for number, result in enumerate(Predictor(f"{task}.ckpt")(list(np.load("photos.npz").values()))):
            np.savez(f"{task}{number}.npz", **result)
"""
SIZES = (70, 150), (161, 133)


@pytest.mark.filterwarnings("ignore")
def test_a_fresh_process_predicts_as_the_command_does(generated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    blotches = np.random.default_rng(0).integers(0, 256, (2, 9, 9, 3), np.uint8)
    photos = [Image.fromarray(small).resize(size[::-1]) for small, size in zip(blotches, SIZES, strict=True)]
    Path("photos").mkdir()
    for number, photo in enumerate(photos):
        photo.save(f"photos/{number}.png")
    np.savez("photos.npz", *map(np.asarray, photos))
    for task in TASKS:
        dm = cases.datamodule(task, {name: shutil.copytree(generated[name], f"data/{name}") for name in TASKS})
        trainer = cases.trainer(max_steps=1, limit_val_batches=0)
        trainer.fit(cases.model(task, dm), dm)
        trainer.save_checkpoint(f"{task}.ckpt")
        shutil.rmtree("data")
        run("predict", f"{task}.ckpt", "photos", f"--predictions.folder={task}", "--predictions.draw=false", *QUIET)
    shutil.rmtree("photos")
    subprocess.run([sys.executable, "-c", SERVER, REPOSITORY / "examples/serve.py", *TASKS], check=True)

    objects = json.loads(Path("detection/photos.json").read_text())
    classes = list(csv.DictReader(Path("classification/photos.csv").read_text().splitlines()))
    for number, size in enumerate(SIZES):
        served = {task: np.load(f"{task}{number}.npz") for task in TASKS}

        mask, written = served["segmentation"]["mask"], np.asarray(Image.open(f"segmentation/photos/{number}.png"))
        assert mask.shape == size
        assert np.array_equal(mask, written)

        rows = [row for row in objects if str(row["image_id"]) == str(number)]
        boxes = served["detection"]["boxes"]
        assert len(rows) == len(boxes) > 0
        assert np.allclose([row["bbox"] for row in rows], np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], atol=0.02)
        assert np.allclose([row["score"] for row in rows], served["detection"]["scores"], atol=1e-4)
        assert [row["category_id"] for row in rows] == served["detection"]["labels"].tolist()

        disparity = np.asarray(Image.open(f"stereo/photos/disparity/{number}.png")) / 256
        assert np.allclose(disparity, served["stereo"]["disparity"], atol=1 / 256)

        probabilities = served["classification"]["probabilities"]
        assert int(classes[number]["label"]) == probabilities.argmax()
        assert float(classes[number]["probability"]) == pytest.approx(probabilities.max(), abs=1e-4)
