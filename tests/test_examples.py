"""Each example trains for a step with random weights, validates and writes its predictions."""

import json
import runpy
import sys

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.verify_shapes import write_shapes
from tests.helpers.paths import REPOSITORY
from visionfeed.tools import synthetic

EXAMPLES = REPOSITORY / "examples"
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run_example(name, dataset, *more):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr("visionfeed.core.lightning.placement.worker_count", lambda *_, **__: 0)
        flags = ["--steps=1", "--size=64", "--batch_size=2", "--pretrained=false", *more]
        monkeypatch.setattr(sys, "argv", [name, str(dataset), *flags])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        log = EventAccumulator(str(tmp_path / "lightning_logs/version_0")).Reload()
        return {name: log.Scalars(name)[-1] for name in log.Tags()["scalars"]}

    return run_example


@pytest.mark.parametrize(("name", "package"), [("faster_rcnn.py", "torchvision"), ("detr.py", "transformers")])
def test_detectors(run, tmp_path, name, package):
    pytest.importorskip(package)
    logged = run(name, synthetic.voc(tmp_path / "voc", train=10, test=2, size=(40, 48)))
    assert logged["coco_mar100"].step == 1
    assert 0 <= logged["coco_mar100"].value <= 1
    rows = json.loads((tmp_path / "predictions/2007_test.json").read_text())
    assert len({row["image_id"] for row in rows}) == 2
    lowest_edge = max(row["bbox"][1] + row["bbox"][3] for row in rows)
    assert 0 < lowest_edge <= 40.01  # in the files' pixels, where the batch has 64 rows


@pytest.mark.parametrize(("shape", "key"), [("mask", "segmentation"), ("keypoint", "keypoints")])
def test_detectors_of_shapes(run, tmp_path, shape, key):
    logged = run(f"{shape}_rcnn.py", write_shapes(tmp_path / "shapes", train=4, val=2), "--small=true")
    assert 0 <= logged[f"coco_{shape}_map"].value <= 1
    rows = json.loads(next(tmp_path.glob("predictions/val.json")).read_text())
    assert rows[0][key]["size"] == [72, 96] if shape == "mask" else len(rows[0][key]) == 3 * 3


def test_unet(run, tmp_path):
    pytest.importorskip("segmentation_models_pytorch")
    logged = run("unet.py", synthetic.cityscapes(tmp_path / "cityscapes", train=2, val=2, size=(40, 70)))
    assert logged["miou"].step == 1
    assert 0 <= logged["miou"].value <= 1
    assert [Image.open(path).size for path in tmp_path.glob("predictions/val/*.png")] == [(70, 40)] * 2
