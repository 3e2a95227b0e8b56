"""`predict CKPT PHOTOS` and `test CKPT DIR`. The reference is the long command, which has the config and the data."""

import functools
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from PIL import Image

from tests.helpers import cases, layouts
from tests.helpers.paths import RELEASES
from tests.helpers.refusals import mentions_all
from tests.helpers.released import copy_config
from tests.helpers.runs import BEST, QUIET, error_of, fit, load, run
from visionfeed import ClassificationDataModule
from visionfeed.classification import FineGrained
from visionfeed.core.lightning.description import arguments_from
from visionfeed.detection import SSD, Priors
from visionfeed.models import ClassificationModel
from visionfeed.models.checkpoints import Checkpoint
from visionfeed.tasks import DATAMODULES
from visionfeed.tools import synthetic

LONG = "--config=lightning_logs/version_0/config.yaml", f"--ckpt_path={BEST}"
ONE_STEP = "--data.steps_per_epoch=1"
TRAINING = {
    "segmentation": (layouts.cityscapes, ["--data.class_map={car: vehicle, bus: vehicle, sky: null}"]),
    "detection": (layouts.coco, ["--data.keep_classes=[cat]"]),
    "stereo": (layouts.kitti2015, []),
    "classification": (layouts.class_folders, []),
}


def files_in(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()}


@pytest.fixture
def scores(monkeypatch):
    """What each call of `Trainer.test` has returned, without the names of the sets."""
    results, test = [], Trainer.test

    @functools.wraps(test)  # LightningCLI reads its signature
    def recorded(*args, **kwargs):
        (of_set,) = returned = test(*args, **kwargs)
        results.append({name.partition("/")[2]: value for name, value in of_set.items()})
        return returned

    monkeypatch.setattr(Trainer, "test", recorded)
    return results


def saved(dm, model):
    trainer = cases.trainer(max_steps=1, limit_val_batches=0)
    trainer.fit(model, dm)
    trainer.save_checkpoint("saved.ckpt")
    return "saved.ckpt"


def birds(root, datamodule=ClassificationDataModule, **options):
    return datamodule(root, **{"recipe": FineGrained(crop=32), "batch_size": 2, "num_workers": 0} | options)


@pytest.mark.filterwarnings("ignore:.*so all of")
def test_without_the_training_data_they_give_what_the_long_commands_give(task, scores):
    layout, flags = TRAINING[task]
    root = layout(Path("data").absolute())
    Path("photos").mkdir()
    for number, size in enumerate([(330, 400), (350, 340)]):
        pixels = np.random.default_rng(number).integers(256, size=(*size, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(f"photos/{number}.png")
    fit(task, root, ONE_STEP, *flags)
    run("predict", *LONG, "--data.predict_dataset=photos", "--predictions.folder=long", "--predictions.draw=true")
    run("test", *LONG, f"--data.test_dataset={root}")

    shutil.move(root, "moved")
    shutil.move(BEST, "alone.ckpt")
    shutil.rmtree("lightning_logs")
    run("predict", "alone.ckpt", "photos", *QUIET)
    run("test", "alone.ckpt", "moved", *QUIET)
    assert files_in("predictions") == files_in("long")
    assert Image.open("predictions/photos.drawn/0.jpg").size == (400, 330)
    assert scores[-1] == scores[-2] != {}
    assert sorted(path.name for path in Path().iterdir()) == ["alone.ckpt", "long", "moved", "photos", "predictions"]


def test_a_test_folders_classes_are_matched_by_name(scores):
    for folder, names in {"data": "abc", "same/test": "bc", "renamed/test": ["x", "c", "junk"]}.items():
        for name in names:
            Path(folder, name).mkdir(parents=True)
            Image.new("RGB", (32, 32), {"a": "red", "b": "blue", "x": "blue"}.get(name, "white")).save(
                Path(folder, name, "0.png"), compress_level=int(folder == "data")
            )
    fit("classification", "data", ONE_STEP)
    run("test", BEST, "same", *QUIET)
    assert mentions_all(error_of("test", BEST, "renamed", *QUIET), "junk, x", "--data.class_map")
    run("test", BEST, "renamed", *QUIET, "--data.class_map={x: b, junk: null}")
    assert "which the flags change to" in error_of("test", BEST, "same", "--data.class_map={a: b}")

    model = ClassificationModel.load_from_checkpoint(BEST).eval()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    images = ((torch.tensor([[0.0, 0, 1], [1, 1, 1]]) - mean) / std)[:, :, None, None].expand(2, 3, 32, 32)
    loss = torch.nn.functional.cross_entropy(model(images), torch.tensor([1, 2])).item()
    assert [it["loss"] for it in scores] == pytest.approx([loss, loss], abs=1e-5)
    assert mentions_all(error_of("test", BEST, "data", *QUIET), Path("data").absolute(), "'all'", "`test`")


def test_masks_in_another_order_of_classes_score_the_same(scores):
    root = layouts.masks(Path("data").absolute())
    fit("segmentation", root, ONE_STEP)
    names = Checkpoint(BEST).classes
    run("test", BEST, root, *QUIET)
    for mask in (path for path in root.rglob("*.png") if Image.open(path).mode == "L"):
        Image.fromarray(2 - np.asarray(Image.open(mask))).save(mask)
    run("test", BEST, root, *QUIET, f"--data.dataset.classes={names[::-1]}")
    assert scores[-1] == scores[-2]


@pytest.mark.parametrize("task", DATAMODULES)
def test_every_built_in_recipe_comes_back_as_it_was(task, generated):
    description = DATAMODULES[task].task_description
    recipes = [recipe_type(mean=np.float32([0.25, 0.5, 0.75]).tolist()) for recipe_type in description.recipes]
    if task == "detection":
        priors = Priors(size=64, maps=(4,), strides=(16,), min_sizes=(8,), max_sizes=(20,), ratios=((2,),))
        recipes.append(SSD(priors=priors, iou_threshold=np.float32(0.25), std=np.array([0.5, 0.5, 1])))
    for recipe in recipes:
        dm = DATAMODULES[task](generated[task], recipe=recipe, pixel_range=(0, 4095), pad_to_multiple=32)
        torch.save(dm.state_dict(), "state.pt")
        restored = DATAMODULES[task](**arguments_from(load("state.pt")["description"], description, Path("a.ckpt")))
        assert (restored.classes, restored.pixel_range, restored.pad_to_multiple) == (dm.classes, (0, 4095), 32)
        assert type(restored.recipe) is type(recipe)
        if isinstance(recipe.std, tuple):
            assert restored.recipe.settings() == recipe.settings()
        else:
            assert torch.equal(restored.priors, dm.priors)
            assert (restored.recipe.iou_threshold, restored.recipe.std) == (0.25, (0.5, 0.5, 1))


@dataclass(frozen=True)
class OwnRecipe(FineGrained):
    pass


class OwnData(ClassificationDataModule):
    pass


class OwnModel(ClassificationModel):
    pass


@pytest.mark.parametrize(
    ("options", "model", "reason"),
    [
        ({"recipe": OwnRecipe(crop=32)}, ClassificationModel, "OwnRecipe"),
        ({"datamodule": OwnData}, ClassificationModel, "OwnData"),
        ({"eval_transform": lambda sample: sample}, ClassificationModel, "eval_transform"),
        ({}, OwnModel, "its model"),
    ],
)
def test_a_checkpoint_that_needs_a_users_code_is_given_the_long_command(options, model, reason, generated):
    path = saved(birds(generated["classification"], **options), model(3, "test_resnet"))
    message = error_of("predict", path, "my photos")
    assert mentions_all(message, reason)
    assert message.endswith("--data.predict_dataset 'my photos'")


def test_the_long_command_that_a_checkpoint_of_the_first_release_is_given_works():
    release = RELEASES / "0.1.0"
    Path("run/checkpoints").mkdir(parents=True)
    copy_config(release / "classification.yaml", "run/config.yaml")
    shutil.copy(release / "classification.ckpt", "run/checkpoints/old.ckpt")
    photos = synthetic.cub(Path("data")) / "CUB_200_2011/images/002.Bunting"
    cause, command = error_of("predict", "run/checkpoints/old.ckpt", photos).splitlines()
    assert "was saved by visionfeed 0.1.0" in cause
    run(*shlex.split(command)[1:])
    assert len(Path("predictions/002.csv").read_text().splitlines()) == 1 + 20


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_checkpoint_is_only_data(generated):
    root = generated["classification"]
    photo = next(root.rglob("*.jpg"))
    checkpoint = load(saved(birds(root), ClassificationModel(3, "test_resnet")))

    def with_arguments(**arguments):
        torch.save(checkpoint | {"hyper_parameters": checkpoint["hyper_parameters"] | arguments}, "changed.ckpt")
        return "changed.ckpt"

    assert "holds Python objects" in error_of("predict", with_arguments(frozen=Trap()), photo)
    assert "outside of timm" in error_of("predict", with_arguments(backbone="local-dir:elsewhere"), photo)
    Path("trap.py").write_text("open('sprung', 'w')")
    names_code = {"_class_path": "trap.Model", "_instantiator": "trap.make", "frozen": {"class_path": "trap.Flag"}}
    names_a_file = {"pretrained": True, "backbone_args": {"checkpoint_path": "absent.pth"}}
    sys.path.append(".")
    run("predict", with_arguments(**names_code, **names_a_file), photo, *QUIET)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("predict notes.txt empty", "notes.txt: is not a checkpoint, or is cut short. Give a file that `fit` has"),
        ("predict cut.ckpt empty", "cut.ckpt: is not a checkpoint, or is cut short"),
        ("predict archive.zip empty", "archive.zip: is not a checkpoint, or is damaged"),
        ("predict tensor.pt empty", "tensor.pt: is a file of torch, but not a Lightning checkpoint"),
        ("predict empty saved.ckpt", "empty: is a folder, not a checkpoint"),
        ("test absent.ckpt empty", "absent.ckpt: does not exist"),
        ("predict saved.ckpt", "give a checkpoint and one folder"),
        ("predict saved.ckpt empty", "empty: holds no images"),
        ("predict saved.ckpt absent", "absent: does not exist"),
        ("test saved.ckpt empty", "empty: is empty"),
        ("predict saved.ckpt empty --data.recipe.crop 9", "the checkpoint fixes the recipe"),
        ("test saved.ckpt empty --data.init_args.recipe.init_args.crop=224", "the checkpoint fixes the recipe"),
        ("test saved.ckpt empty --data.test_dataset other", "reads only the folder that follows the checkpoint"),
        ("predict saved.ckpt empty --model.backbone test_vit", "has weights that do not fit the model"),
        ("predict saved.ckpt empty --predictions.min_score 30", "min_score must be between 0 and 1"),
    ],
)
def test_a_mistake_gets_its_remedy(args, message, generated):
    checkpoint = Path(saved(birds(generated["classification"]), ClassificationModel(3, "test_resnet")))
    Path("empty").mkdir()
    Path("notes.txt").write_text("notes")
    Path("cut.ckpt").write_bytes(checkpoint.read_bytes()[:5000])
    shutil.make_archive("archive", "zip", generated["classification"])
    torch.save(torch.zeros(1), "tensor.pt")
    assert re.fullmatch(rf"error: .*{re.escape(message)}.*(\n.*)?", error_of(*args.split()))
