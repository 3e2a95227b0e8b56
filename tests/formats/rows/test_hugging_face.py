"""Hugging Face's datasets, and folders of their parquet files."""

import csv
import shutil
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest

import visionfeed as vf
from tests.helpers import harness, runs
from tests.helpers.files import ids
from tests.helpers.harness import epochs
from tests.helpers.refusals import misuse, refused
from tests.helpers.rows import CLASSES, as_folder, as_hugging_face, follow, items, labels_of, module, noise, png
from visionfeed.classification import ParquetClassification


def classified(count=9, first=0):
    return as_hugging_face("classification", items("classification", count, first))


def unlabelled(data):
    return data.remove_columns("label").add_column("label", [-1] * len(data)).cast(data.features)


def as_parquet(splits, root, name="data/{split}-0000{shard}-of-00002.parquet"):
    for split, data in splits.items():
        for shard in range(2):
            data.shard(2, shard, contiguous=True).to_parquet(root / name.format(split=split, shard=shard))
    return root


def test_a_dataset_dict_whose_test_split_has_no_labels():
    splits = {"train": classified(), "validation": classified(3, 20), "test": unlabelled(classified(4, 30))}
    dm = module("classification", datasets.DatasetDict(splits))
    assert dm.classes == CLASSES
    assert [(it.name, len(it)) for it in (*dm.test_sets, *dm.predict_sets)] == [("validation", 3), ("test", 4)]


def test_a_validation_split_without_labels_can_be_left_out():
    splits = datasets.DatasetDict(train=classified(30), validation=unlabelled(classified(3, 50)))
    with refused("layout", "Dataset") as caught:
        module("classification", splits).setup()
    assert module("classification", follow(caught.value, splits)).val_sets[0].name == "holdout"


def test_rows_that_were_selected_and_shuffled():
    data = classified().select([8, 1, 4, 5]).shuffle(seed=0).with_format("torch")
    dataset = module("classification", data, val_fraction=0).train_set
    for index, row in enumerate(data):
        assert np.array_equal(dataset.read(index)["image"], row["img"])
        assert dataset.read(index)["label"] == row["label"]


def test_a_transform_is_applied():
    def inverted(batch):
        return batch | {"img": [255 - np.asarray(image) for image in batch["img"]]}

    dataset = module("classification", classified().with_transform(inverted), val_fraction=0).train_set
    assert np.array_equal(dataset.read(4)["image"].permute(1, 2, 0), 255 - noise(4))
    assert dataset.classes == CLASSES


def test_each_split_has_its_own_order_of_classes():
    val = classified(3, 20).remove_columns("label").add_column("label", [0, 1, 2])
    val = val.cast_column("label", datasets.ClassLabel(names=CLASSES[::-1]))
    assert labels_of(module("classification", vf.Indexable(classified(), val)).val_sets[0]) == [2, 1, 0]


def test_several_columns_of_classes_need_a_choice():
    data = classified().rename_column("label", "fine").add_column("coarse", ["a", "b", "b"] * 3)
    data = data.class_encode_column("coarse")
    with refused("layout", "train", "fine", "coarse") as caught:
        module("classification", data).setup()
    assert module("classification", follow(caught.value, data)).classes == CLASSES


def test_a_list_of_class_labels_is_not_taken_for_ones_and_zeros():
    tags = datasets.Sequence(datasets.ClassLabel(names=CLASSES))
    data = classified(2).remove_columns("label").add_column("tags", [[0, 1], [1, 0]]).cast_column("tags", tags)
    assert module("classification", data, val_fraction=0).train_set.read(0)["target"].tolist() == [1, 1, 0]


def test_images_as_files_and_as_arrays(tmp_path):
    files = sorted(map(str, as_folder("classification", items("classification", 3), tmp_path).rglob("*.png")))
    named = datasets.Dataset.from_dict({"image": files, "label": CLASSES})
    arrays = datasets.Dataset.from_dict({"image": [noise(n).tolist() for n in range(3)], "label": CLASSES})
    for data in (named, named.cast_column("image", datasets.Image()), arrays):
        dataset = module("classification", data, val_fraction=0).train_set
        assert np.array_equal(dataset.read(2)["image"].permute(1, 2, 0), noise(2))


def test_objects_as_a_list_of_dicts():
    objects = [[{"boxes": [1, 2, 30, 20], "name": "bee"}], [], None]
    data = datasets.Dataset.from_dict({"image": [png(noise(n)) for n in range(3)], "objects": objects})
    with pytest.warns(vf.DatasetWarning):
        dataset = module("detection", data, val_fraction=0, keep_empty=True).train_set
    assert [dataset.read(n)["boxes"].tolist() for n in range(len(dataset))] == [[[1, 2, 30, 20]], []]


def test_streaming_is_refused():
    with misuse("streaming"):
        module("classification", datasets.IterableDatasetDict(train=classified().to_iterable_dataset()))


@pytest.mark.parametrize("task", list(harness.TASKS))
def test_a_parquet_folder_gives_the_datasets_batches(task, tmp_path):
    splits = {"train": as_hugging_face(task, items(task)), "validation": as_hugging_face(task, items(task, 3, 20))}
    (as_parquet(splits, tmp_path) / "classes.txt").write_text("\n".join(CLASSES))
    folder, given = module(task, tmp_path), module(task, vf.Indexable(splits, classes=CLASSES))
    assert epochs(folder.train_dataloader()) == epochs(given.train_dataloader())
    assert epochs(folder.val_dataloader(), 1) == epochs(given.val_dataloader(), 1)
    assert folder.train_set.records.fingerprint == given.train_set.records.fingerprint


def test_parquet_files_in_split_folders_in_an_archive_and_alone(tmp_path):
    root = as_parquet({"train": classified(), "test": classified(4, 20)}, tmp_path / "x", "{split}/000{shard}.parquet")
    for given in (root, shutil.make_archive(root, "zip", root)):
        dm = module("classification", given, val_fraction=0)
        assert (len(dm.train_set), len(dm.test_sets[0])) == (9, 4)
    assert len(module("classification", root / "train/0001.parquet", val_fraction=0).train_set) == 4


def test_several_versions_are_not_pooled(tmp_path):
    for version in ("full", "small"):
        as_parquet({"train": classified()}, tmp_path, version + "/{split}-0000{shard}-of-00002.parquet")
    with refused("layout", tmp_path):
        module("classification", tmp_path).setup()
    assert len(module("classification", tmp_path / "small", val_fraction=0).train_set) == 9


def test_a_changed_file_is_read_again_and_a_damaged_one_named(tmp_path):
    path = tmp_path / "train.parquet"
    for count in (3, 6):
        classified(count).to_parquet(path)
        assert len(module("classification", tmp_path, val_fraction=0).train_set) == count
    path.write_bytes(path.read_bytes()[:-100])
    with refused("layout", path):
        module("classification", ParquetClassification(tmp_path)).setup()


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    as_parquet({"train": classified()}, tmp_path)
    monkeypatch.setitem(sys.modules, "datasets", None)
    with refused("layout", tmp_path, "pip install datasets"):
        module("classification", tmp_path).setup()


def test_the_commands(tmp_path, monkeypatch):
    root = as_parquet({"train": classified(12), "test": classified(3, 20)}, tmp_path / "pets")
    monkeypatch.chdir(tmp_path)
    runs.fit("classification", root, "--data.steps_per_epoch=1")
    runs.run("test", runs.BEST, root, *runs.QUIET)
    runs.run("predict", runs.BEST, root, *runs.QUIET)
    with Path("predictions/test.csv").open() as table:
        assert [row["id"] for row in csv.DictReader(table)] == ["0", "1", "2"]


def test_a_real_export_without_labels(samples):
    root = samples / "exports/huggingface_parquet"
    (dataset,) = module("classification", classified(), predict_dataset=root).predict_sets
    assert ids(dataset) == list("012345")
    assert dataset.read(5)["image"].shape == (3, 256, 256)
    with refused("layout", root, "prediction"):
        module("classification", root).setup()
