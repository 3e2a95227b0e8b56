"""All 16-bit images of a dataset are read with one depth, which a checkpoint keeps."""

from pathlib import Path

import numpy as np
import pytest
import torch

import visionfeed as vf
from tests.helpers.files import HEIGHT, WIDTH, halves, write, xml
from visionfeed.core.lightning.description import arguments_from
from visionfeed.core.samples import bit_depth

MODULES = {
    "classification": vf.ClassificationDataModule,
    "detection": vf.DetectionDataModule,
    "segmentation": vf.SegmentationDataModule,
    "stereo": vf.StereoDataModule,
}


def dataset(root, task="classification", train=(4000, 400), val=(800, 808)):
    """Each image is black on its left, and has one of these values on its right."""
    files = {"classes.txt": "a\nb\n"} if task == "segmentation" else {}
    for split, values in {"train": train, "val": val}.items():
        for number, value in enumerate(values):
            name, image = f"{split}{number}", halves(0, value, np.uint16)
            files |= {
                "classification": {f"{split}/{'ab'[number % 2]}/{name}.png": image},
                "detection": {f"{split}/{name}.png": image, f"{split}/{name}.xml": xml(("a", 5, 5, 30, 30))},
                "segmentation": {f"{split}/images/{name}.png": image, f"{split}/masks/{name}.png": halves(0, 1)},
                "stereo": {f"{split}/left/{name}.png": image, f"{split}/right/{name}.png": image},
            }[task]
    return write(root, files)


def brightest(images):
    samples = map(images.read, range(len(images)))
    return sorted(int(sample.get("image", sample.get("left")).max()) for sample in samples)


def test_the_training_images_set_the_depth_of_every_split(task, tmp_path):
    dm = MODULES[task](dataset(tmp_path, task))
    assert brightest(dm.val_sets[0]) == brightest(dm.predict_sets[0]) == [800 // 16, 808 // 16]
    assert brightest(dm.train_set) == [400 // 16, 4000 // 16]


def test_a_given_range_wins(tmp_path):
    dm = vf.ClassificationDataModule(dataset(tmp_path), pixel_range=(0, 2040))
    assert brightest(dm.val_sets[0]) == [100, 101]


def test_an_image_beyond_the_depth_is_refused_with_a_range_that_holds_it(tmp_path):
    dataset(tmp_path, train=(1000, 400), val=(4095, 803))
    with pytest.raises(vf.DatasetError) as caught:
        brightest(vf.ClassificationDataModule(tmp_path).val_sets[0])
    assert Path(caught.value.path).name == "val0.png"
    assert "pixel_range=(0, 4095)" in caught.value.remedy
    assert brightest(vf.ClassificationDataModule(tmp_path, pixel_range=(0, 4095)).val_sets[0]) == [50, 255]


def test_a_hot_pixel_is_clipped(tmp_path):
    hot = np.zeros((HEIGHT, WIDTH), np.uint16)
    hot[3, 3] = 4096
    write(dataset(tmp_path), {"val/a/val0.png": hot})
    assert brightest(vf.ClassificationDataModule(tmp_path).val_sets[0]) == [50, 255]


def as_of_release_0_2(state):
    del state["bit_depth"], state["pixel_range"], state["description"]["bit_depth"]


@pytest.mark.parametrize(
    ("options", "age", "expected"),
    [({}, None, 50), ({}, as_of_release_0_2, 3), ({"pixel_range": (0, 2040)}, as_of_release_0_2, 100)],
)
def test_a_checkpoint_keeps_the_range_that_it_was_trained_with(tmp_path, options, age, expected):
    trained = vf.ClassificationDataModule(dataset(tmp_path / "first"), **options)
    trained.setup("fit")
    torch.save(trained.state_dict(), tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt", weights_only=True)
    if age:
        age(state)

    darker = dataset(tmp_path / "darker", train=(900, 400))
    resumed = vf.ClassificationDataModule(darker)
    assert brightest(resumed.val_sets[0])[0] == 200
    resumed.load_state_dict(state)
    assert brightest(resumed.val_sets[0])[0] == expected

    arguments = arguments_from(state["description"], trained.task_description, tmp_path / "state.pt")
    alone = vf.ClassificationDataModule(**arguments, predict_dataset=darker / "val")
    assert brightest(alone.predict_sets[0])[0] == expected


def test_the_cache_notices_another_depth(tmp_path):
    for train, expected in [((1000, 400), 200), ((4000, 400), 50)]:
        root = tmp_path / "data"
        if not root.exists():
            dataset(root)
        write(root, {"train/a/train0.png": halves(0, train[0], np.uint16)})
        dm = vf.ClassificationDataModule(root, cache=tmp_path / "cache")
        assert dm.val_sets[0][0]["image"].max() == expected


def test_jpeg_files_are_not_opened_for_it(tmp_path, monkeypatch):
    monkeypatch.delattr(bit_depth, "read_bit_depth")
    write(tmp_path, {"a/1.jpg": ..., "b/2.JPEG": ...})
    assert vf.ClassificationDataModule(tmp_path, val_fraction=0).train_set.read_as is None
