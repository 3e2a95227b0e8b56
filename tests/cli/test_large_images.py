"""The commands on scenes with small objects."""

import json
import logging
from pathlib import Path

import pytest
import torch

import visionfeed as vf
from benchmarks.verify_tiles import write_scenes
from tests.helpers.caches import entries
from tests.helpers.runs import BEST, fit, run, saved_config
from visionfeed.detection import YOLO
from visionfeed.models import DetectionModel, SegmentationModel
from visionfeed.tools import check, stats

SHORT = "--data.steps_per_epoch=2", "--data.batch_size=2"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """At a size of 64, their objects of 16 pixels shrink to 5."""
    return write_scenes(tmp_path_factory.mktemp("scenes"), {"train": 2, "val": 1}, side=200, objects=6)


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home/visionfeed"


@pytest.fixture
def shapes_seen(monkeypatch):
    """Of the images that a model gets outside training."""
    seen = []
    for model in (DetectionModel, SegmentationModel):
        monkeypatch.setattr(model, "_evaluate", lambda self, images: seen.append(images.shape) or self(images))
    return seen


def test_fit_chooses_tiles_and_says_so_and_its_checkpoint_predicts_by_windows(scenes, caplog, shapes_seen):
    with caplog.at_level(logging.INFO):
        fit("detection", scenes, *SHORT)
    assert "Tiles       20 of 64x64 pixels" in caplog.messages[0]
    assert "training images hold" not in caplog.text
    assert saved_config()["data"]["init_args"]["tile"] == 64

    shapes_seen.clear()
    run("predict", BEST, scenes / "images/val", "--data.num_workers=0", "--model.max_boxes=999")
    assert shapes_seen == [(8, 3, 64, 64)] * 2
    boxes = torch.tensor([row["bbox"] for row in json.loads(Path("predictions/val.json").read_text())])
    assert len(boxes) > 100
    assert (boxes[:, :2].amax(dim=0) > 150).all()

    fit("detection", scenes, *SHORT, "--ckpt_path", BEST.replace("best", "last"), "--trainer.max_epochs=2")
    assert saved_config(1)["data"]["init_args"]["tile"] == 64


@pytest.mark.parametrize(
    ("flag", "tile", "is_cached"),
    [("--data.tile=null", None, False), ("--data.tile=96", 96, True), ("--data.cache=null", 64, False)],
)
def test_a_flag_decides_and_tiles_bring_the_cache(scenes, cache_home, flag, tile, is_cached):
    fit("detection", scenes, *SHORT, flag, "--trainer.limit_val_batches=1")
    assert saved_config()["data"]["init_args"]["tile"] == tile
    assert bool(entries(cache_home)) == is_cached


def test_fit_does_without_a_cache_that_would_lie_in_the_dataset(scenes, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(scenes))
    fit("detection", scenes, *SHORT, "--trainer.limit_val_batches=1")
    assert not (scenes / "visionfeed").exists()


def test_segmentation_is_evaluated_in_windows_of_a_tile(generated, shapes_seen):
    fit("segmentation", generated["segmentation"], *SHORT, "--data.tile=64", "--trainer.limit_val_batches=1")
    assert set(shapes_seen) == {(1, 3, 40, 40)}


def test_the_tools_take_tiles_into_account(scenes):
    dm = vf.DetectionDataModule(scenes, recipe=YOLO(size=64, matching=True), num_workers=0)
    (warning,) = check(dm).warnings
    assert (warning.kind, stats(dm).box_sizes) == ("small objects", {5: 12})
    dm.tile = int(warning.remedy.partition("tile=")[2].rstrip("."))
    assert (check(dm).warnings, stats(dm).box_sizes) == ([], {16: 12})
    assert "tiles: 20 of 64 px" in repr(stats(dm))
    for split, side in {"train": 64, "val": 200}.items():
        assert dm.preview(1, split).axes[0].images[0].get_array().shape[:2] == (side, side)
