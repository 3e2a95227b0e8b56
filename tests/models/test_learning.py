import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from tests.models import cases
from visionfeed.tools import synthetic


@pytest.fixture(scope="module")
def generated(generated, tmp_path_factory):
    """A detector needs more images before it generalises."""
    return generated | {"detection": synthetic.voc(tmp_path_factory.mktemp("voc"), train=60, test=9, size=(48, 64))}


@pytest.fixture(scope="module")
def trained(generated, tmp_path_factory):
    """The folder of the weights, and each task's metrics before and after training."""
    folder, metrics = tmp_path_factory.mktemp("weights"), {}
    for task, steps in zip(cases.TASKS, (160, 160, 70, 80), strict=True):
        dm = cases.datamodule(task, generated, steps_per_epoch=steps)
        model, trainer = cases.model(task, dm), cases.trainer(max_epochs=1, limit_val_batches=0)
        (before,) = trainer.test(model, dm, verbose=False)
        trainer.fit(model, dm)
        metrics[task] = before, trainer.test(model, dm, verbose=False)[0]
        torch.save(model.state_dict(), folder / f"{task}.pt")
    return folder, metrics


def test_each_model_learns_what_it_has_not_seen(trained):
    _, metrics = trained
    for task, name, bound in [
        ("segmentation", "2007_val/miou", 0.5),
        ("detection", "2007_test/voc_map", 0.5),
        ("stereo", "holdout/delta1", 0.5),
        ("classification", "test/top1", 0.7),
    ]:
        before, after = metrics[task]
        assert before[name] < bound < after[name], (task, before[name], after[name])


def test_two_ranks_give_the_metrics_and_files_of_one(trained, generated, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    cases.evaluate(generated, trained[0], one)
    roots = json.dumps({task: str(root) for task, root in generated.items()})
    command = [sys.executable, cases.__file__, roots, trained[0], two]
    subprocess.run(command, check=True, timeout=600, env=os.environ | {"OMP_NUM_THREADS": "1"})

    files = sorted(path.relative_to(one) for path in one.rglob("*.*"))
    assert files == sorted(path.relative_to(two) for path in two.rglob("*.*"))
    assert {path.suffix for path in files} == {".metrics", ".png", ".json", ".csv"}
    for file in files:  # a batch of another size may round the last digit differently
        assert _numbers(two / file) == pytest.approx(_numbers(one / file), abs=_STEP[file.suffix]), file


_STEP = {".metrics": 1e-4, ".png": 1, ".json": 0.011, ".csv": 1.1e-4}


def _numbers(path):
    if path.suffix == ".png":
        return np.array(Image.open(path), int)
    if path.suffix == ".csv":
        rows = csv.DictReader(path.read_text().splitlines())
        return {(n, row["id"], row["class"]): float(row["probability"]) for n, row in enumerate(rows)}
    if path.name.endswith(".categories.json"):
        return path.read_text()
    content = json.loads(path.read_text())
    if path.suffix == ".metrics":
        return content
    return [it for row in content for it in (int(row["image_id"]), row["category_id"], row["score"], *row["bbox"])]
