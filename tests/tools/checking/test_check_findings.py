"""What `check` finds in data that loads."""

import shutil
from collections import Counter

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers.files import halves, photo, write, xml
from visionfeed import ClassificationDataModule, DatasetError, DetectionDataModule, SegmentationDataModule, tools
from visionfeed.classification import CUB, ClassFolders
from visionfeed.segmentation import MaskFolders
from visionfeed.tools.checking.class_names import near_namesakes


def photos(root, *paths):
    return write(root, {path: photo(shade) for shade, path in enumerate(paths)})


def found(dm, kind):
    report = tools.check(dm)
    assert report.errors == []
    return [warning for warning in report.warnings if warning.kind == kind]


def test_it_says_what_was_recognised(tmp_path):
    report = tools.check(ClassificationDataModule(photos(tmp_path, "a/1.png", "b/2.png"), num_workers=0))
    assert repr(report).splitlines()[0] == f"{tmp_path} is read as ClassFolders"


def test_an_unused_list_of_splits_is_reported_also_for_a_named_source(tmp_path):
    photos(tmp_path, *(f"images/{name}.jpg" for name in ("pie/1", "pie/2", "ham/3", "ham/4")))
    write(tmp_path, {"lists/train.json": ["pie/1", "ham/3"], "lists/test.json": ["pie/2", "ham/4"]})
    report = tools.check(ClassificationDataModule(ClassFolders(tmp_path), num_workers=0))
    assert [warning.kind for warning in report.warnings if "lists/" in warning.path] == ["unused file"]


def test_a_mask_that_is_mostly_ignored_is_reported_and_measured(tmp_path):
    mostly = np.full((40, 60), 255, np.uint8)
    mostly[:10] = 1
    write(photos(tmp_path, "images/a.png", "images/b.png"), {"masks/a.png": mostly, "masks/b.png": halves(0, 2)})
    dm = SegmentationDataModule(MaskFolders(tmp_path, classes=list("abc")), val_fraction=0, num_workers=0)
    (warning,) = found(dm, "mostly ignored")
    assert (warning.path, "75%" in warning.cause) == (str(tmp_path / "images/a.png"), True)
    assert "ignored: 37.5% of the pixels" in repr(tools.stats(dm))
    dm.keep_classes = ["b"]
    assert found(dm, "mostly ignored") == []


@pytest.mark.parametrize("other", ["the same folder", "a copy", "a copy with more"])
def test_what_set_up_does_not_score_is_no_leak(tmp_path, other):
    root = photos(tmp_path / "a", "a/1.png", "a/2.png", "b/3.png", "b/4.png")
    again = root if other == "the same folder" else shutil.copytree(root, tmp_path / "b")
    if other == "a copy with more":
        write(again, {"a/5.png": photo(200)})
    report = tools.check(ClassificationDataModule(root, val_dataset=again, val_fraction=0.5, num_workers=0))
    assert [problem.kind for problem in report.errors + report.warnings] == ["split"]


def test_weighted_datasets_of_other_classes_are_reported_and_the_arguments_stay(tmp_path):
    roots = [photos(tmp_path / "x", "a/1.png", "b/2.png"), photos(tmp_path / "y", "c/1.png", "d/2.png")]
    dm = ClassificationDataModule(roots, dataset_weights=(3, 1), num_workers=0)
    before = dict(dm.hparams)
    report = tools.check(dm)
    assert (len(report.errors), len(report.splits), dm.hparams) == (1, 2, before)


def test_a_report_in_which_no_split_can_be_decoded(tmp_path):
    for path, value in {"train/a/1": 1, "train/b/2": 2, "val/a/1": 1, "val/b/3": 3}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        tifffile.imwrite(tmp_path / f"{path}.tif", np.full((5, 8, 8), value, np.uint16), photometric="minisblack")
    report = tools.check(ClassificationDataModule(tmp_path, bands=(1, 5), num_workers=0))
    assert {problem.kind for problem in report.errors + report.warnings} == {"other bands", "split"}


def test_a_validation_photo_is_turned_as_the_training_photos_show(tmp_path):
    for shade, (name, orientation, size) in enumerate(
        [("train/a", 6, (60, 40)), ("train/b", 6, (40, 60)), ("val/c", 3, (60, 40))]
    ):
        write(tmp_path, {f"{name}.xml": xml(("cat", 1, 1, 30, 30), size=size)})
        (exif := Image.Exif())[0x0112] = orientation
        Image.fromarray(photo(50 * shade)).save(tmp_path / f"{name}.jpg", exif=exif)
    dm = DetectionDataModule(tmp_path, num_workers=0)
    dm.setup("fit")
    with pytest.raises(DatasetError) as raised:
        dm.val_sets[0].read(0)
    assert [error.path for error in tools.check(dm).errors] == [raised.value.path]


def test_what_is_to_be_downloaded_is_fetched_first(generated, tmp_path, monkeypatch):
    def fetch(root, *_):
        shutil.copytree(generated["classification"], root, dirs_exist_ok=True)

    monkeypatch.setattr("visionfeed.core.lightning.sets.download", fetch)
    assert tools.check(ClassificationDataModule(CUB(tmp_path / "cub"), download=True, num_workers=0)).errors == []


def test_one_class_is_reported_for_classification(tmp_path):
    source = ClassFolders(photos(tmp_path, "a/1.png", "a/2.png"), classes=["a"])
    assert len(found(ClassificationDataModule(source, num_workers=0), "one class")) == 1


def test_names_that_nearly_coincide_are_reported_with_a_remedy_that_works(tmp_path):
    dm = ClassificationDataModule(
        photos(tmp_path, "r2d2/1.png", "r2d2/2.png", "r2-d2/3.png", "bb8/4.png"), num_workers=0
    )
    (warning,) = found(dm, "similar classes")
    dm.class_map = eval(warning.remedy.partition("class_map=")[2])
    assert (dm.classes, found(dm, "similar classes")) == (["bb8", "r2d2"], [])


@pytest.mark.parametrize(
    ("common", "rare"),
    [("traffic light", "Traffic_Light"), ("car", "cars"), ("dog", "dgo"), ("person", "preson"), ("helmet", "helmt")],
)
def test_spellings_of_one_name(common, rare):
    assert list(near_namesakes([rare, "other", common], Counter({common: 50, rare: 2}))) == [(rare, common)]


@pytest.mark.parametrize(
    "names",
    [
        ("cat", "car"),
        ("K", "k"),
        ("class1", "class2"),
        ("grade a", "grade b"),
        ("A+", "A-"),
        ("mouse", "house"),
        ("1-2", "12"),
    ],
)
def test_names_that_only_look_alike(names):
    assert list(near_namesakes(names, Counter({names[0]: 50, names[1]: 2}))) == []


def test_two_common_classes_one_letter_apart_are_both_meant():
    assert list(near_namesakes(["glass", "grass"], Counter(glass=40, grass=50))) == []
