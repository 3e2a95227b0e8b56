"""The reference models on bands, from `fit` to a checkpoint that is used alone."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from lightning.pytorch import Trainer
from PIL import Image

from tests.helpers.bands import dataset, stack
from tests.helpers.refusals import misuse
from tests.helpers.runs import BEST, QUIET, fit, load, run
from visionfeed import ClassificationDataModule, DatasetError, SegmentationDataModule
from visionfeed.models import ClassificationModel, SegmentationModel
from visionfeed.segmentation import MaskFolders

SHORT = "--data.steps_per_epoch=1", "--trainer.callbacks=[]"
PLAIN = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}


@pytest.mark.parametrize(("task", "flags"), [("segmentation", []), ("detection", ["--data.bands=[4, 0]"])])
def test_a_checkpoint_alone_predicts_as_its_run_does(tmp_path, task, flags):
    root = dataset(tmp_path / "data", task)
    fit(task, root, *SHORT, *flags)
    files = shutil.copytree(root / "val" / ("images" if task == "segmentation" else ""), tmp_path / "new")
    config = "--config=lightning_logs/version_0/config.yaml"
    run("predict", config, f"--ckpt_path={BEST}", f"--data.predict_dataset={files}", "--predictions.folder=long")
    shutil.rmtree(root)
    run("predict", BEST, files, *QUIET)
    written = {path.relative_to("long"): path.read_bytes() for path in Path("long").rglob("*.*") if path.is_file()}
    assert written
    assert written == {name: Path("predictions", name).read_bytes() for name in written}
    assert np.array(Image.open(next(Path("predictions").rglob("4.jpg")))).std() > 20


def test_a_run_resumes_and_is_started_from(tmp_path):
    root = dataset(tmp_path / "data")
    fit("classification", root, *SHORT, "--trainer.max_epochs=2", "--schedule=null")
    fit("classification", root, *SHORT, "--schedule=null")
    last = [BEST.replace("best", "last").replace("_0", f"_{number}") for number in range(4)]
    fit("classification", root, *SHORT, "--trainer.max_epochs=2", "--schedule=null", f"--ckpt_path={last[1]}")
    torch.testing.assert_close(load(last[2])["state_dict"], load(last[0])["state_dict"], rtol=0, atol=0)
    assert load(last[0])["state_dict"]["network.bn1.bias"].all()  # it starts at 0, so the backbone has been trained

    fit("classification", root, *SHORT, f"--init_from={last[0]}", "--optimizer.lr=0")
    first_layers = [next(iter(load(last[number])["state_dict"].values())) for number in (0, 3)]
    assert first_layers[0].shape[1] == 5
    torch.testing.assert_close(*first_layers)
    assert ClassificationModel.load_from_checkpoint(last[0])(torch.zeros(2, 5, 32, 32)).shape == (2, 2)
    assert ClassificationDataModule.load_from_checkpoint(last[0]).mean == ClassificationDataModule(root).mean


def test_pretrained_filters_are_repeated_over_the_bands_also_without_validation(tmp_path):
    photos = timm.create_model("resnet10t")
    torch.save(photos.state_dict(), "weights.pth")
    options = {"pretrained_cfg_overlay": {"file": "weights.pth"}}
    model = SegmentationModel(2, "resnet10t", pretrained=True, backbone_args=options)
    shutil.rmtree(dataset(tmp_path / "data", "segmentation") / "val")
    dm = SegmentationDataModule(tmp_path / "data", val_fraction=0, batch_size=2, num_workers=0)
    assert dm.val_sets == []
    Trainer(max_steps=0, **PLAIN).fit(model, dm)
    torch.testing.assert_close(next(model.features.parameters()), next(photos.parameters())[:, [0, 1, 2, 0, 1]] * 3 / 5)


def test_weights_bring_their_channels():
    model, weights = ClassificationModel(2, "test_vit"), ClassificationModel(2, "test_vit", num_channels=5).state_dict()
    model.load_state_dict(weights)
    torch.testing.assert_close(model.state_dict(), weights)


def test_a_model_with_weights_for_other_channels_is_not_reset(tmp_path):
    model = ClassificationModel(2, "test_resnet")
    model.load_state_dict(model.state_dict())
    with misuse("bands", 3, 5):
        Trainer(max_steps=0, **PLAIN).fit(model, ClassificationDataModule(dataset(tmp_path)))


def test_the_remedy_for_masks_with_negative_values_works(tmp_path):
    for folder, pixels in {"images": stack(0), "masks": np.int16(stack(0)[..., 0] % 3) - 1}.items():
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "a.npy", pixels)
    with pytest.raises(DatasetError) as caught:
        SegmentationDataModule(tmp_path).setup()
    source = eval(caught.value.remedy.removeprefix("Write ").partition(" with ")[0], {"MaskFolders": MaskFolders})
    assert SegmentationDataModule(source).train_set.read(0)["mask"].unique().tolist() == [0, 1, 255]
