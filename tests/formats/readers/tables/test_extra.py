"""A table's further columns in the batch."""

import math

import pytest
import torch

from tests.formats.readers.tables.datasets import ABC, MASKS
from tests.helpers.files import write
from visionfeed import (
    ClassificationDataModule,
    DatasetError,
    DatasetWarning,
    DetectionDataModule,
    SegmentationDataModule,
)
from visionfeed.classification import DeiT, ImageList
from visionfeed.detection import YOLO, BoxList
from visionfeed.errors import BadArgument
from visionfeed.segmentation import MaskList

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")
OPTIONS = {"val_fraction": 0, "num_workers": 0, "batch_size": 2}


def classify(root, tables, **options):
    return ClassificationDataModule(ImageList(write(root, ABC | tables), **options), **OPTIONS)


def column(dataset, key):
    return [dataset.read(index)[key].item() for index in range(len(dataset))]


@pytest.mark.parametrize(
    ("datamodule", "source", "text", "options"),
    [
        (ClassificationDataModule, ImageList, "image,kind,age,site\nx/a.jpg,cat,1.5,z\nx/b.jpg,dog,2,y", {}),
        (SegmentationDataModule, MaskList, "image,mask,age,site\nx/a.jpg,y/a.png,1.5,z\nx/b.jpg,y/b.png,2,y", {}),
        (
            DetectionDataModule,
            BoxList,
            "image,xmin,ymin,xmax,ymax,age,site\nx/a.jpg,1,1,30,30,1.5,z\nx/a.jpg,9,9,40,30,1.5,z\nx/b.jpg,1,1,30,30,2,y",
            {"recipe": YOLO(size=64)},
        ),
    ],
)
def test_columns_come_along_in_each_task(tmp_path, datamodule, source, text, options):
    write(tmp_path, ABC | (MASKS if source is MaskList else {}) | {"train.csv": text})
    table = source(tmp_path, extra=["age", "site"])
    dm = datamodule(table, predict_dataset=table, **OPTIONS, eval_batch_size=2, **options)
    assert dm.categories == {"site": ["y", "z"]}
    for batch in (*dm.train_dataloader(), *dm.predict_dataloader()):
        order = batch["index"].argsort()
        torch.testing.assert_close(batch["age"][order], torch.tensor([1.5, 2]))
        torch.testing.assert_close(batch["site"][order], torch.tensor([1, 0]))


def test_regression_needs_no_label(tmp_path):
    tables = {"train.csv": "image,age\nx/a.jpg,3\nx/b.jpg,4\n", "test.csv": "image\nx/c.jpg\n"}
    dm = classify(tmp_path, tables | {"classes.txt": "cat\ndog\n"}, extra=["age"])
    assert (dm.classes, dm.multi_label, dm.test_sets) == ([], False, [])
    assert column(dm.train_set, "age") == [3, 4]
    for recipe in (None, DeiT(size=32)):
        dm.recipe = recipe
        assert set(next(iter(dm.train_dataloader()))) == {"image", "age", "index"}
    assert dm.preview(2).axes
    dm.balanced = True
    with pytest.raises(BadArgument, match="balanced"):
        dm.setup("fit")


def test_an_index_means_the_same_in_all_splits_and_in_the_checkpoint(tmp_path):
    text = "image,label,site,split\nx/a.jpg,cat,z,train\nx/b.jpg,dog,y,train\nx/c.jpg,dog,x,val\n"
    dm = classify(tmp_path, {"labels.csv": text}, extra=["site"])
    assert (column(dm.train_set, "site"), column(dm.val_sets[0], "site")) == ([2, 1], [0])
    changed = classify(tmp_path, {"labels.csv": text.replace(",x,", ",zz,")}, extra=["site"])
    with pytest.raises(DatasetError, match="site"):
        changed.load_state_dict(dm.state_dict())


def test_empty_cells_and_new_values(tmp_path):
    dm = classify(tmp_path, {"train.csv": "image,age,site\nx/a.jpg,,z\nx/b.jpg,4,NA\n"}, extra=["age", "site"])
    other = write(tmp_path / "other", ABC | {"new.csv": "image,age,site\nx/c.jpg,5,a\n"})
    dm.val_dataset = ImageList(other, extra=["age", "site"])
    with pytest.warns(DatasetWarning):
        dm.setup("fit")
    assert column(dm.train_set, "age") == pytest.approx([math.nan, 4], nan_ok=True)
    assert (column(dm.train_set, "site"), column(dm.val_sets[0], "site")) == ([0, -1], [-1])


def test_decimal_commas(tmp_path):
    dm = classify(tmp_path, {"train.csv": "image;age\nx/a.jpg;1,5\nx/b.jpg;\u22122,250\n"}, extra=["age"])
    assert column(dm.train_set, "age") == [1.5, -2.25]


@pytest.mark.parametrize("cell", ["3a", "1,200"])
def test_a_stray_among_numbers_is_refused(tmp_path, cell):
    tables = {"train.csv": f"image;stage\nx/a.jpg;1\nx/b.jpg;2\nx/c.jpg;{cell}\n"}
    with pytest.raises(DatasetError, match="categorical") as caught:
        classify(tmp_path, tables, extra=["stage"]).setup("fit")
    assert str(caught.value.path).endswith("train.csv")
    dm = classify(tmp_path, tables, extra=["stage"], categorical=["stage"])
    assert dm.categories == {"stage": sorted(["1", "2", cell])}


def test_a_name_of_the_batch_is_given_another(tmp_path):
    tables = {"train.csv": "image,target\nx/a.jpg,0.5\nx/b.jpg,2\n"}
    with pytest.raises(BadArgument, match="'target_value': 'target'"):
        classify(tmp_path, tables, extra=["target"])
    assert column(classify(tmp_path, tables, extra={"target_value": "target"}).train_set, "target_value") == [0.5, 2]


@pytest.mark.parametrize("text", ["image,label\nx/a.jpg,cat\n", "image,label,age\nx/a.jpg,cat,1\nx/a.jpg,cat,2\n"])
def test_a_column_must_give_each_image_one_value(tmp_path, text):
    with pytest.raises(DatasetError, match="age"):
        classify(tmp_path, {"train.csv": text}, extra=["age"]).setup("fit")


def test_an_empty_label_column_is_no_regression(tmp_path):
    with pytest.raises(DatasetError, match="no labels"):
        classify(tmp_path, {"train.csv": "image,label,age\nx/a.jpg,,1\n"}, extra=["age"]).setup("fit")


def test_an_extra_column_still_groups(tmp_path):
    text = "image,label,patient_id\nx/a.jpg,cat,p\nx/b.jpg,cat,p\nx/c.jpg,cat,q\n"
    first, second, third = classify(tmp_path, {"train.csv": text}, extra=["patient_id"]).train_set.records
    assert first.group == second.group != third.group
