"""A recipe whose size would shrink the objects to nothing is refused, with a tile and a size that keep them."""

import re

import pytest

import visionfeed as vf
from tests.helpers.files import photo, write
from tests.helpers.harness import PRIORS
from visionfeed.detection import DETR, SSD, YOLO

TINY, LARGE = "0.5 0.5 0.0125 0.02\n", "0.5 0.5 0.4 0.4\n"


def loader(root, rows, recipe, tile=None):
    write(root, {"classes.txt": "ball\nplayer\n", "images/a.jpg": photo(size=(240, 320)), "labels/a.txt": rows})
    options = {"val_fraction": 0, "batch_size": 1, "num_workers": 0}
    return vf.DetectionDataModule(root, recipe=recipe, tile=tile, **options).train_dataloader()


def rows(label, box, count):
    return "".join(f"{label} {0.2 + number / 100} {box.partition(' ')[2]}" for number in range(count))


@pytest.mark.parametrize("recipe", [YOLO(size=64), SSD(priors=PRIORS), DETR(size=32)], ids=["YOLO", "SSD", "DETR"])
@pytest.mark.parametrize("objects", [rows(0, TINY, 2), rows(0, TINY, 10) + rows(1, LARGE, 30)], ids=["all", "a class"])
def test_vanishing_objects_are_refused_and_the_remedy_keeps_them(tmp_path, recipe, objects):
    with pytest.raises(vf.DatasetError) as caught:
        loader(tmp_path, objects, recipe)
    assert caught.value.path == str(tmp_path / "images/a.jpg")
    size = int(re.search(r"size=(\d+)", caught.value.remedy)[1])
    assert (next(iter(loader(tmp_path, objects, YOLO(size=size, mosaic=0))))["labels"] == 1).any()
    tile = int(re.search(r"tile=(\d+)", caught.value.remedy)[1])
    assert any((batch["labels"] == 1).any() for batch in loader(tmp_path, objects, recipe, tile))


def test_some_tiny_objects_are_normal(tmp_path):
    assert len(loader(tmp_path, rows(0, TINY, 12) + rows(0, LARGE, 4) + rows(1, LARGE, 12), YOLO(size=64))) == 1


def test_yolo_trains_on_long_thin_objects(tmp_path):
    recipe = YOLO(mosaic=0, scale_range=(1, 1), translate=0)
    (box,) = next(iter(loader(tmp_path, "0 0.5 0.5 0.9 0.01\n", recipe)))["boxes"][0].tolist()
    assert box == pytest.approx([32, 317.6, 608, 322.4], abs=0.01)


def test_coco_is_not_refused(samples):
    vf.DetectionDataModule(samples / "coco", recipe=YOLO(size=320)).setup("fit")
