"""`load_from_checkpoint` without the training data."""

import shutil
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from lightning.pytorch import LightningDataModule

import visionfeed as vf
from benchmarks.verify_shapes import write_shapes
from tests.helpers import bands
from tests.helpers.harness import TASKS, Recorder, epochs, image_of, make, noisy, trainer
from tests.helpers.paths import REPOSITORY
from tests.helpers.refusals import bad_argument, misuse
from visionfeed.classification import FineGrained
from visionfeed.models import ClassificationModel, load_model

PHOTO = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
RELEASES = REPOSITORY / "tests/releases"


@pytest.fixture
def saved(tmp_path):
    def save(dm, model=None):
        run = trainer(max_steps=1, limit_val_batches=0)
        run.fit(model or Recorder(), dm)
        run.save_checkpoint(tmp_path / "last.ckpt")
        return tmp_path / "last.ckpt"

    return save


def pixels(dm, image=PHOTO):
    return image_of(dm.preprocess([image])).tolist()


def assert_cannot_train(dm, reason):
    with pytest.raises(vf.DatasetError, match=reason) as caught:
        dm.train_dataloader()
    assert caught.value.path.endswith(".ckpt")


def test_the_data_may_be_gone(task, generated, saved, tmp_path):
    copy = shutil.copytree(generated[task], tmp_path / "data")
    dm = make(task, {task: copy}, pad_to_multiple=64, folds=None if task == "stereo" else 2, global_batch_size=2)
    path, batches = saved(dm), epochs(dm.train_dataloader(), 1)
    shutil.move(copy, tmp_path / "moved")
    for cls in (vf.DataModule, type(dm)):
        restored = cls.load_from_checkpoint(path)
        assert (type(restored), restored.classes, pixels(restored)) == (type(dm), dm.classes, pixels(dm))
    assert_cannot_train(restored, "data")
    with pytest.raises(vf.DatasetError, match="without its training data"):
        restored.test_dataloader()
    moved = vf.DataModule.load_from_checkpoint(path, dataset=tmp_path / "moved")
    assert epochs(moved.train_dataloader(), 1) == batches
    with pytest.raises(vf.DatasetError):
        vf.DataModule.load_from_checkpoint(path, dataset=copy)


def test_other_data_is_tested_without_what_was_trained_on(generated, saved, tmp_path):
    for number in range(12):
        bands.save(tmp_path / "data" / "ab"[number % 2] / f"{number}.tif", bands.stack(number, 3))
    dm = make("classification", {"classification": tmp_path / "data"}, val_fraction=0.3, class_map={"a": "c"})
    path, held_out = saved(dm), [record.id for record in dm.val_sets[0].records]
    shutil.move(tmp_path / "data", tmp_path / "moved")
    restored = vf.DataModule.load_from_checkpoint(path, test_dataset=tmp_path / "moved")
    assert [record.id for record in restored.test_sets[0].records] == held_out
    assert (restored.classes, restored.mean, restored.num_channels) == (dm.classes, dm.mean, 3)
    assert pixels(restored, bands.stack(20, 3)) == pixels(dm, bands.stack(20, 3))


def test_the_data_may_have_been_in_memory(saved):
    items = [(np.uint16(PHOTO) * 16 + number, "ab"[number % 2]) for number in range(6)]
    dm = make("classification", {"classification": items})
    restored = vf.DataModule.load_from_checkpoint(saved(dm))
    assert (restored.classes, pixels(restored, items[0][0] // 8)) == (["a", "b"], pixels(dm, items[0][0] // 8))
    assert_cannot_train(restored, "Indexable")


def test_a_bucket_is_asked_only_with_storage_options(generated, saved, s3, monkeypatch):
    dm = make("classification", {"classification": s3.upload(generated["classification"])}, storage_options=s3.options)
    path = saved(dm)
    assert len(vf.DataModule.load_from_checkpoint(path, storage_options=s3.options).train_set) == 14
    monkeypatch.setattr("visionfeed.core.lightning.remotes.Remote", None)
    restored = vf.DataModule.load_from_checkpoint(path)
    assert (restored.classes, pixels(restored)) == (dm.classes, pixels(dm))
    assert_cannot_train(restored, "storage_options")


def test_keypoints_keep_their_names(saved, tmp_path):
    dm = make("detection", {"detection": write_shapes(tmp_path / "data", 6, 2)}, keypoints=True, masks=True)
    path, names = saved(dm), dm.keypoint_names
    shutil.rmtree(tmp_path / "data")
    restored = vf.DataModule.load_from_checkpoint(path)
    assert (restored.keypoint_names, restored.flip_order, pixels(restored)) == (names, dm.flip_order, pixels(dm))


@dataclass(frozen=True, kw_only=True)
class Own(FineGrained):
    pass


@pytest.mark.parametrize("own", [{"recipe": Own(crop=16)}, {"eval_transform": noisy}], ids=lambda own: next(iter(own)))
def test_own_code_that_evaluation_needs_is_given_again(own, generated, saved):
    dm = make("classification", generated, transform=noisy, **own)
    path = saved(dm)
    with bad_argument(*own):
        vf.DataModule.load_from_checkpoint(path)
    assert pixels(vf.DataModule.load_from_checkpoint(path, **own)) == pixels(dm)


def test_a_pipelines_normalisation_is_kept(generated, saved):
    A = pytest.importorskip("albumentations")
    normalize = A.Normalize(mean=(0.1, 0.2, 0.3), std=(0.5, 0.6, 0.7))
    dm = make("classification", generated, transform=A.Compose([A.HorizontalFlip(), normalize]))
    assert pixels(vf.DataModule.load_from_checkpoint(saved(dm))) == pixels(dm)


def test_tiles_are_kept(generated, saved, tmp_path):
    dm = make("detection", {"detection": shutil.copytree(generated["detection"], tmp_path / "data")}, tile=24)
    path = saved(dm)
    shutil.rmtree(tmp_path / "data")
    assert pixels(vf.DataModule.load_from_checkpoint(path)) == pixels(dm)


class Birds(vf.ClassificationDataModule):
    def __init__(self, folder, side):
        super().__init__(folder, recipe=FineGrained(crop=side), num_workers=0, batch_size=2)
        self.save_hyperparameters()


def test_a_subclass_loads_its_own(generated, saved, tmp_path):
    dm = Birds(str(shutil.copytree(generated["classification"], tmp_path / "data")), 16)
    path = saved(dm)
    assert len(Birds.load_from_checkpoint(path).train_set) == len(dm.train_set)
    shutil.rmtree(tmp_path / "data")
    restored = Birds.load_from_checkpoint(path)
    assert (restored.classes, pixels(restored)) == (dm.classes, pixels(dm))
    with misuse("Birds"):
        vf.DataModule.load_from_checkpoint(path)


def test_the_wrong_checkpoints(tmp_path):
    with pytest.raises(vf.DatasetError, match="trained for stereo"):
        vf.DetectionDataModule.load_from_checkpoint(RELEASES / "0.2.0/stereo.ckpt")
    torch.save({"state_dict": {}, LightningDataModule.__name__: {}}, tmp_path / "other.ckpt")
    with pytest.raises(vf.DatasetError) as caught:
        vf.DataModule.load_from_checkpoint(tmp_path / "other.ckpt")
    assert caught.value.path == str(tmp_path / "other.ckpt")


def test_released_checkpoints(task):
    module, recipe = TASKS[task]
    with open(RELEASES / f"0.2.0/{task}.ckpt", "rb") as file:
        dm = vf.DataModule.load_from_checkpoint(file)
    assert len(load_model(RELEASES / f"0.2.0/{task}.ckpt").predict_step(dm.preprocess([PHOTO]))) == 1

    first = RELEASES / f"0.1.0/{task}.ckpt"
    with bad_argument("recipe"):
        vf.DataModule.load_from_checkpoint(first)
    with pytest.warns(UserWarning, match="The recipe differs"):
        dm = vf.DataModule.load_from_checkpoint(first, recipe=type(recipe)(mirror=0.125))
    assert dm.classes == torch.load(first, weights_only=True)[module.__name__]["classes"]


def test_a_model_is_loaded_without_its_first_weights(generated, saved, monkeypatch):
    dm = make("classification", generated)
    model = ClassificationModel(dm.num_classes, backbone="test_resnet")
    model.hparams["pretrained"] = True
    path = saved(dm, model)
    monkeypatch.setattr("timm.models._builder.load_pretrained", None)
    batch = dm.preprocess([PHOTO])
    expected = model.eval().predict_step(batch)[0]["probabilities"]
    for loaded in (load_model(path), ClassificationModel.load_from_checkpoint(path).eval()):
        assert torch.equal(loaded.predict_step(batch)[0]["probabilities"], expected)
