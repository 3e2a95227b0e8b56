"""WebDataset shards, in each task."""

import io
import tarfile

import numpy as np
import pytest
from PIL import Image

from tests.helpers.archives import pack
from tests.helpers.files import HEIGHT, WIDTH, boxes, halves, ids, labels, photo, sides, write, xml
from visionfeed import (
    ClassificationDataModule,
    DatasetError,
    DetectionDataModule,
    SegmentationDataModule,
    StereoDataModule,
)
from visionfeed.classification import WebDatasetClassification


@pytest.fixture
def shards(tmp_path):
    def make(samples_by_shard, beside=None):
        for name, files in samples_by_shard.items():
            pack(write(tmp_path / "loose" / name.replace(".", "_"), files), tmp_path / "shards" / name)
        return write(tmp_path / "shards", beside or {})

    return make


def classified(**classes):
    return {f"{key}.jpg": ... for key in classes} | {f"{key}.cls": str(value) for key, value in classes.items()}


def test_classes_and_splits(shards):
    root = shards(
        {
            "pets-train-0.tar": classified(a=10, b=2),
            "pets-train-1.tar.gz": {"a.jpg": ..., "a.json": {"label": 0}, "a.txt": "a caption"},
            "val/0.tar": classified(c="2\n"),
            "pets-test-0.tar": classified(d=-1),
        }
    )
    dm = ClassificationDataModule(root)
    assert dm.classes == ["0", "2", "10"]
    assert ids(dm.train_set) == ["pets-train-0/a", "pets-train-0/b", "pets-train-1/a"]
    assert [int(dm.train_set.read(index)["label"]) for index in range(3)] == [2, 1, 0]
    assert labels(dm.val_sets[0]) == {"c": "2"}
    assert ids(dm.predict_sets[0]) == ["pets-test-0/d"]
    assert len(ClassificationDataModule(root, predict_dataset=root).predict_sets[0]) == 5


def test_an_array_beside_a_photo_is_not_the_image(shards):
    root = shards({"0.tar": classified(a=0, b=1) | {"a.npy": "features", "b.npy": "features"}})
    dataset = ClassificationDataModule(root, val_fraction=0).train_set
    assert [dataset.path(index).name for index in range(2)] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    ("listed", "given", "classes"),
    [("dog\ncat", None, ["dog", "cat"]), (None, ["dog", "cat"], ["dog", "cat"]), ("dog\ncat", ["cat", "dog"], None)],
)
def test_numbers_are_named(shards, listed, given, classes):
    root = shards({"0.tar": classified(a=1, b=0)}, listed and {"classes.txt": listed})
    dm = ClassificationDataModule(WebDatasetClassification(root, classes=given), val_fraction=0)
    assert dm.classes == (classes or given)
    assert labels(dm.train_set) == {"a": "cat", "b": "dog"}


@pytest.mark.parametrize("fault", [{"c.cls": "2"}, {"c.cls": " "}, {"c.cls": "0", "c.webp": ...}, {}])
def test_a_bad_sample_is_named_or_skipped(shards, fault):
    root = shards({"0.tar": classified(a=1, b=0) | {"c.jpg": ...} | fault}, {"classes.txt": "dog\ncat"})
    with pytest.raises(DatasetError) as caught:
        ClassificationDataModule(root, val_fraction=0).setup("fit")
    assert caught.value.path.startswith(f"{root}/0.tar/c.")
    with pytest.warns(UserWarning, match="skipped"):
        assert len(ClassificationDataModule(root, val_fraction=0, on_error="skip").train_set) == 2


@pytest.mark.parametrize("label", ["{", {"label": [0, 1, 0]}])
def test_shards_without_one_good_label_are_still_shards(shards, label):
    root = shards({"x-00.tar": {"a.jpg": ..., "a.json": label}})
    with pytest.raises(DatasetError) as caught:
        ClassificationDataModule(root).setup("fit")
    assert caught.value.path == f"{root}/x-00.tar/a.json"


@pytest.mark.parametrize("name", ["0.tar", "1.tar"])
def test_a_cut_shard_is_named(shards, name):
    root = shards({"0.tar": classified(a=1), "1.tar": classified(b=0)})
    (root / name).write_bytes((root / name).read_bytes()[:3000])
    with pytest.raises(DatasetError) as caught:
        ClassificationDataModule(root).setup("fit")
    assert caught.value.path == str(root / name)


def test_boxes(shards):
    files = {
        "a.json": {"boxes": [[1, 2, 11, 22]], "labels": [1.0]},
        "b.json": {"annotations": [{"bbox": [3, 4, 10, 20], "category_id": 0}]},
        "c.xml": xml(("cat", 6, 7, 16, 27)),
    }
    root = shards({"0.tar": files | {f"{key}.jpg": ... for key in "abc"}}, {"classes.txt": "dog\ncat"})
    expected = {"a": [("cat", 1, 2, 11, 22)], "b": [("dog", 3, 4, 13, 24)], "c": [("cat", 5, 6, 15, 26)]}
    assert boxes(DetectionDataModule(root, val_fraction=0).train_set) == expected


def test_masks(shards):
    files = {"a.jpg": ..., "a.mask.png": halves(0, 1), "b.jpg": ..., "b.png": halves(2, 255)}
    files |= {"c.input.png": ..., "c.seg.png": halves(1, 2)}
    root = shards({"0.tar": files}, {"classes.txt": "sky\nroad\ncar"})
    expected = {"a": ("sky", "road"), "b": ("car", None), "c.input": ("road", "car")}
    assert sides(SegmentationDataModule(root, val_fraction=0).train_set) == expected


def test_stereo(shards):
    disparity = np.full((HEIGHT, WIDTH), 3 * 256, np.uint16)
    files = {"a.left.png": photo(10), "a.right.png": photo(20), "a.disparity.png": disparity}
    sample = StereoDataModule(shards({"train-0.tar": files, "val-0.tar": files})).val_sets[0].read(0)
    assert [sample[key].unique().tolist() for key in ("left", "right", "disparity")] == [[10], [20], [3]]


def test_several_classes_of_one_image(shards):
    files = {"a.json": {"labels": ["sea", "sky"]}, "b.json": {"labels": ["sky"]}, "a.jpg": ..., "b.jpg": ...}
    dataset = ClassificationDataModule(shards({"0.tar": files}), val_fraction=0).train_set
    assert [dataset.read(index)["target"].tolist() for index in range(2)] == [[1, 1], [0, 1]]


def test_a_tar_beside_its_unpacked_folder_is_not_opened(tmp_path):
    write(tmp_path, {f"{name}/{n}.jpg": ... for name in ("cat", "dog") for n in range(4)} | {"pets-0.tar": b"cut"})
    assert len(ClassificationDataModule(tmp_path, val_fraction=0).train_set) == 8


@pytest.mark.parametrize("inner", ["", "sample.tar"])
def test_a_real_shard(samples, inner):
    root = samples / "exports/webdataset_tar"
    dataset = ClassificationDataModule(root / inner, val_fraction=0).train_set
    assert list(labels(dataset).values()) == list("06901597")
    with tarfile.open(root / "sample.tar") as tar:
        expected = np.array(Image.open(io.BytesIO(tar.extractfile("11.png").read())))
    assert (dataset.read(1)["image"].numpy() == expected).all()
