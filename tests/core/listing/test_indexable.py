"""Data in memory goes wherever a folder does, and gives the same batches."""

import copy
import gc
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, Subset

import visionfeed as vf
from tests.helpers import harness
from tests.helpers.files import ids
from tests.helpers.harness import epochs
from tests.helpers.refusals import misuse, refused
from tests.helpers.rows import (
    CLASSES,
    Lazy,
    as_folder,
    as_hugging_face,
    items,
    labels_of,
    module,
    noise,
    pairs,
    png,
)
from visionfeed import tools
from visionfeed.imaging.decode import read_image

TASKS = list(harness.TASKS)


def named(task, train, **splits):
    return vf.Indexable(train, **splits, classes=None if task == "stereo" else CLASSES)


def batches(dm):
    return epochs(dm.train_dataloader()), epochs(dm.val_dataloader(), 1)


@pytest.mark.parametrize("task", TASKS)
def test_the_batches_are_those_of_a_folder(task, tmp_path):
    train, val = items(task), items(task, 3, first=50)
    folders = as_folder(task, train, tmp_path / "a"), as_folder(task, val, tmp_path / "b")
    expected = batches(module(task, folders[0], val_dataset=folders[1]))
    for convert in (list, Lazy, lambda rows: as_hugging_face(task, rows)):
        assert batches(module(task, named(task, convert(train), val=convert(val)))) == expected


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_give_the_same_batches(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"there is no {method}")
    task = "segmentation"
    data = [named(task, Lazy(items(task))), as_hugging_face(task, items(task, first=20))]
    expected = epochs(module(task, data).train_dataloader())
    loader = module(task, data, num_workers=1).train_dataloader()
    loader.multiprocessing_context = method
    assert epochs(loader) == expected


def test_a_copy_of_the_datamodule_outlives_the_original():
    dm = module("classification", pairs(20))
    expected, pickled, copied = batches(dm), pickle.dumps(dm), copy.deepcopy(dm)
    del dm
    gc.collect()
    assert batches(copied) == expected
    del copied
    gc.collect()
    assert batches(pickle.loads(pickled)) == expected


def test_two_datasets_that_begin_alike_stay_apart():
    one, other = pairs(6), pairs(1) + pairs(5, first=10)
    sets = [module("classification", data, val_fraction=0).train_set for data in (one, other)]
    for dataset, data in zip(sets, (one, other), strict=True):
        assert np.array_equal(dataset.read(3)["image"].permute(1, 2, 0), data[3][0])


def test_neither_side_changes_the_others_data():
    data = pairs(6)
    dataset = module("classification", data, val_fraction=0).train_set
    read_image(dataset.path(0)).image[:] = 0  # as a recipe may
    data.reverse()
    assert np.array_equal(data[-1][0], pairs(1)[0][0])
    assert np.array_equal(dataset.read(0)["image"].permute(1, 2, 0), data[-1][0])


def test_hold_outs_and_folds_are_stratified():
    data = [(image, int(number >= 24)) for number, (image, _) in enumerate(pairs(32))]
    assert sorted(labels_of(module("classification", data, val_fraction=0.25).val_sets[0])) == [0] * 6 + [1] * 2
    folds = [module("classification", data, folds=4, fold=fold).val_sets[0] for fold in range(4)]
    assert sorted(int(fold.id(index)) for fold in folds for index in range(len(fold))) == list(range(32))


@pytest.mark.parametrize("kind", ["arrays", "subsets", "bytes", "hugging face"])
def test_what_is_scored_is_not_trained_on(kind, tmp_path):
    rows = items("classification", 12)
    train, val = rows[:9], rows[7:]
    if kind == "subsets":
        whole = Lazy(rows, targets=[row["label"] for row in rows], classes=CLASSES)
        train, val = Subset(whole, range(9)), Subset(whole, range(7, 12))
    elif kind != "arrays":
        encoded = [(png(row["image"]), row["label"]) for row in train]
        train = encoded if kind == "bytes" else as_hugging_face("classification", train)
        val = as_folder("classification", val, tmp_path)
    dataset = module("classification", named("classification", train), val_dataset=val).train_set
    assert [dataset.id(index) for index in range(len(dataset))] == list("0123456")


def test_a_checkpoint_knows_its_images_at_other_positions():
    data = [(png(noise(number, (9 + number, 9))), 0) for number in range(6)]
    dm = module("classification", data[:4], val_fraction=0, predict_dataset=data[::-1])
    dm.setup("fit")
    paths = [str(dm.predict_sets[0].path(index)) for index in range(6)]
    assert dm._catalog.split.are_unseen(paths) == [True] * 2 + [False] * 4


def test_a_hold_out_does_not_depend_on_what_else_is_in_memory():
    def datamodule():
        return module("detection", [row | {"image_id": n} for n, row in enumerate(items("detection", 30))])

    one, other = datamodule(), datamodule()
    assert ids(one.val_sets[0]) == ids(other.val_sets[0])


def test_patients_stay_on_one_side():
    rows = [{"image": image, "label": label, "patient_id": n // 6} for n, (image, label) in enumerate(pairs(30))]
    held = module("classification", rows, val_fraction=0.2).val_sets[0]
    assert len(held) == 6
    assert len({int(held.id(index)) // 6 for index in range(6)}) == 1


def test_in_a_list_beside_a_folder(tmp_path):
    folder = as_folder("classification", items("classification"), tmp_path)
    more = [(noise(70), "cow"), (noise(71), "ant"), (noise(72), "bee")]
    dm = module("classification", [folder, more], val_fraction=0)
    assert labels_of(dm.train_set) == [0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 0, 1]


@pytest.mark.parametrize("task", ["classification", "detection", "segmentation"])
def test_bare_data_to_score_counts_its_classes_as_the_training_data_does(task):
    val = items(task, 3, first=50)[1:2]
    dm = module(task, named(task, items(task)), val_dataset=val)
    key = list(val[0])[-1]
    assert np.array_equal(dm.val_sets[0].read(0)[key], val[0][key])


def test_joined_masks_have_their_own_classes():
    one, other = items("segmentation", 2), items("segmentation", 2, first=50)
    data = [named("segmentation", one), vf.Indexable(other, classes=["ant", "dog", "bee"])]
    dataset = module("segmentation", data, join_classes=True, val_fraction=0).train_set
    assert np.array_equal(dataset.read(2)["mask"], np.array([0, 3, 1])[other[0]["mask"]])


@pytest.mark.parametrize("task", TASKS)
def test_bare_images_are_predicted_on(task, tmp_path):
    image = noise(99)
    (tmp_path / "a.png").write_bytes(png(image))
    images = [image, Image.fromarray(image), torch.from_numpy(image).permute(2, 0, 1), png(image), tmp_path / "a.png"]
    dm = module(task, named(task, items(task)), predict_dataset=images, eval_batch_size=5)
    (dataset,) = dm.predict_sets
    assert [dataset.id(index) for index in range(5)] == list("0123a")
    first = harness.image_of(next(iter(dm.predict_dataloader())))
    assert len(first) == 5
    assert all(torch.equal(first[0], other) for other in first)
    for index in range(5):
        assert np.array_equal(harness.image_of(dataset.read(index)).permute(1, 2, 0), image)


def test_the_cache_is_kept_between_runs_and_notices_a_change(tmp_path):
    data = [(png(image), label) for image, label in pairs(8)]
    options = {"val_fraction": 0, "cache": tmp_path}
    for _ in range(2):
        assert epochs(module("classification", data, **options).train_dataloader()) == epochs(
            module("classification", data, val_fraction=0).train_dataloader()
        )
    assert len(list(tmp_path.rglob("*.pixels"))) == 8
    gc.collect()
    data[3] = png(noise(77)), 0
    expected = epochs(module("classification", data, val_fraction=0).train_dataloader())
    assert epochs(module("classification", data, **options).train_dataloader()) == expected


def test_a_checkpoint_resumes_exactly_without_holding_the_data(tmp_path):
    def datamodule(first=0):
        return module("classification", [(noise(first + n, (200, 200)), n % 2) for n in range(14)])

    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    whole = harness.fit(datamodule(), max_epochs=2, callbacks=[saver], enable_checkpointing=True)
    path = tmp_path / "step=2.ckpt"
    assert path.stat().st_size < 200 * 200 * 3
    torch.load(path, weights_only=True)
    assert harness.fit(datamodule(), path, max_epochs=2).steps == whole.steps[2:]
    with refused("checkpoint", "list"):
        harness.fit(datamodule(first=100), path, max_epochs=2)


@pytest.mark.parametrize("task", TASKS)
def test_the_tools(task):
    dm = module(task, named(task, Lazy(items(task))))
    report = tools.check(dm)
    assert not report.errors
    assert report.splits[0].samples == 9
    assert str(tools.stats(dm))
    assert dm.preview(1).axes


def test_a_bad_item_is_named_or_skipped():
    data = Lazy([*pairs(20), None], change=lambda pair: (pair[0], pair[1]))
    with refused("bad item", "train/20", "TypeError"):
        module("classification", data).setup()
    assert len(tools.check(module("classification", data)).errors) == 1
    with pytest.warns(vf.DatasetWarning):
        assert len(module("classification", data, val_fraction=0, on_error="skip").train_set) == 20


class Stream(IterableDataset):
    def __iter__(self):
        return iter(pairs(3))


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (Stream(), "list(it)"),
        (iter(pairs(3)), "list(it)"),
        (DataLoader(pairs(3)), "dataset"),
        (noise(0), "[it]"),
        ((np.zeros((5, 8, 8, 3), np.uint8), np.zeros(5, int)), "zip"),
        ({"train": pairs(3), "extra": pairs(3)}, "extra"),
    ],
)
def test_what_has_no_items_by_index_is_refused(data, remedy):
    with misuse(remedy):
        module("classification", data)
