"""A pipeline that normalises gives the batches that it would give by itself."""

import json

import albumentations as A
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import visionfeed as vf
from tests.helpers import bands
from tests.helpers.harness import image_of, make
from tests.helpers.refusals import bad_argument, misuse
from tests.helpers.runs import BEST, QUIET, TINY, run
from visionfeed.core.loading.unbatch import unbatch
from visionfeed.models import ClassificationModel

MEAN, STD = (0.2, 0.4, 0.6), (0.3, 0.2, 0.1)
ENDINGS = {
    "usual": [A.Normalize(MEAN, STD), A.ToTensorV2()],
    "one number": [A.Normalize(0.5, 0.25)],
    "in levels": [A.Normalize((120, 110, 100), (60, 50, 40), max_pixel_value=1)],
    "floats": [A.ToFloat(), A.ToTensorV2()],
    "nested": [A.Compose([A.ToFloat(255), A.Normalize(MEAN, STD, max_pixel_value=1)]), A.ToTensorV2()],
    "not last": [A.Normalize(MEAN, STD), A.NoOp(), A.ToTensorV2()],
    "each image": [A.Normalize(normalization="image_per_channel"), A.ToTensorV2()],
    "min and max": [A.Normalize(normalization="min_max")],
}
USUAL = A.Compose(ENDINGS["usual"])


def by_itself(pipeline, image):
    result = pipeline(image=np.ascontiguousarray(image.permute(1, 2, 0)))["image"]
    return result if isinstance(result, torch.Tensor) else torch.from_numpy(np.atleast_3d(result)).permute(2, 0, 1)


def plain(task, generated, **options):
    return make(task, generated, **{"recipe": "Plain", "global_batch_size": 1, "eval_batch_size": 1} | options)


def assert_like(pipeline, dm, *loaders):
    for loader in loaders:
        batch = next(iter(loader))
        expected = by_itself(pipeline, image_of(loader.dataset.read(batch["index"][0])))
        assert_close(image_of(dm.finish(batch))[0], expected.float(), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_images_are_normalised_once(generated, ending, compact):
    pipeline = A.Compose([A.InvertImg(p=1), *ENDINGS[ending]])
    dm = plain("segmentation", generated, transform=pipeline, eval_transform=pipeline, compact=compact)
    assert_like(pipeline, dm, dm.train_dataloader(), dm.test_dataloader())
    assert dm.preview(2).axes
    if ending not in ("each image", "min and max"):
        batch, pixels = next(iter(dm.test_dataloader())), 255 - dm.test_sets[0].read(0)["image"]
        assert (batch["image"].dtype == torch.uint8) == (compact and ending != "not last")
        assert_close(dm.unnormalize(dm.finish(batch)["image"])[0], pixels / 255)
        assert np.array_equal(unbatch(batch, dm._recipe_in_use)[0]["image"], pixels.permute(1, 2, 0))


@pytest.mark.parametrize("argument", ["transform", "eval_transform"])
def test_one_pipelines_normalisation_holds_for_all_sets(task, generated, argument):
    dm = plain(task, generated, **{argument: USUAL})
    assert_like(USUAL, dm, dm.train_dataloader(), dm.test_dataloader(), dm.predict_dataloader())
    assert (dm.mean, dm.std) == (MEAN, STD)


def test_a_checkpoint_keeps_it_without_the_pipeline(generated, tmp_path):
    torch.save(plain("classification", generated, transform=USUAL).state_dict(), tmp_path / "state.pt")
    state = torch.load(tmp_path / "state.pt", weights_only=True)
    dm = plain("classification", generated)
    loader = dm.test_dataloader()
    dm.load_state_dict(state)
    assert_like(USUAL, dm, loader)
    assert dm.state_dict()["description"] == state["description"]
    for other in (state, plain("classification", generated).state_dict()):
        with pytest.warns(UserWarning, match="Normalize"):
            plain("classification", generated, eval_transform=A.Normalize(0.5, 0.5)).load_state_dict(other)


def test_what_is_ambiguous_is_refused(generated):
    def refused(*mentions, **options):
        with misuse(*mentions):
            plain("classification", generated, **options).setup()

    refused("eval_transform", transform=USUAL, eval_transform=A.Normalize())
    refused("recipe", "Normalize", transform=USUAL, recipe=vf.classification.Plain(mean=(0.5, 0.5, 0.5)))
    refused("Normalize", "p=1", transform=A.Compose([A.Normalize(p=0.5)]))
    refused("Normalize", 3, 2, transform=A.Normalize((0, 0), (1, 1)))
    with bad_argument("eval_transform", "min_max"):
        plain("classification", generated, transform=A.Compose(ENDINGS["min and max"])).setup()
    plain("classification", generated, transform=USUAL, recipe=vf.classification.Plain(mean=MEAN, std=STD)).setup()


BAND_ENDINGS = {
    "usual": [A.Normalize((1000, 900, 800, 700, 600), (50, 60, 70, 80, 90), max_pixel_value=1), A.ToTensorV2()],
    "floats": [A.ToFloat()],
    "colours": [A.ToFloat(60000), A.RandomGamma((120, 120), p=1), A.Normalize(0.1, 0.2, max_pixel_value=1)],
    "each image": [A.Normalize(normalization="image_per_channel")],
}


def with_bands(root, count, pipeline, **options):
    root = bands.dataset(root, "segmentation", lambda number: bands.stack(number, count))
    options |= {"transform": pipeline, "eval_transform": pipeline, "bands": "all", "batch_size": 1, "num_workers": 0}
    return vf.SegmentationDataModule(root, recipe="Plain", **options)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("ending", BAND_ENDINGS)
def test_bands_are_normalised_once(tmp_path, ending, compact):
    pipeline = A.Compose([A.HorizontalFlip(p=1), *BAND_ENDINGS[ending]])
    dm = with_bands(tmp_path, 5, pipeline, compact=compact)
    assert_like(pipeline, dm, dm.train_dataloader(), dm.val_dataloader())


@pytest.mark.parametrize("count", [1, 5])
def test_bands_move_and_keep_their_values(tmp_path, count):
    dm = with_bands(tmp_path, count, A.Compose([A.HorizontalFlip(p=1), A.Pad((8, 4, 0, 0)), A.ToTensorV2()]))
    batch, read = next(iter(dm.val_dataloader())), dm.val_sets[0].read(0)
    assert_close(dm.unnormalize(batch["image"])[0, :, 4:, 8:], read["image"].float().flip(2), atol=0.02, rtol=0)
    assert torch.equal(dm.to_original([{"mask": batch["mask"][0]}], batch)[0]["mask"].long(), read["mask"])


def test_bands_are_never_clipped_to_one(tmp_path):
    with misuse("ToFloat"):
        with_bands(tmp_path / "a", 5, A.RandomBrightnessContrast(p=1)).train_set[0]
    steps = [A.ToFloat(), A.RandomBrightnessContrast(0, 0, p=1), A.FromFloat("uint16")]
    dataset = with_bands(tmp_path / "b", 5, A.Compose(steps)).train_set
    assert_close(dataset[0]["image"], dataset.read(0)["image"].float(), atol=1, rtol=0)


def test_a_config_gives_a_pipeline_and_its_checkpoint_is_tested_alone(generated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = [
        {"class_path": "albumentations.HorizontalFlip"},
        {"class_path": "albumentations.Normalize", "init_args": {"mean": 0.5, "std": 0.01}},
    ]
    transform = {"class_path": "albumentations.Compose", "init_args": {"transforms": steps}}
    extremes, forward = [], ClassificationModel.forward

    def recorded(model, image):
        extremes.append(float(image.abs().max()))
        return forward(model, image)

    monkeypatch.setattr(ClassificationModel, "forward", recorded)
    data = (
        "--data.recipe=Plain",
        "--data.recipe.size=32",
        "--data.batch_size=6",
        f"--data.transform={json.dumps(transform)}",
    )
    root = generated["classification"]
    for command in (
        ["fit", "classification", root, *TINY, *data, "--report=false"],
        ["test", BEST, root],
        ["predict", BEST, root],
    ):
        extremes.clear()
        run(*command, *QUIET)
        assert 10 < max(extremes) <= 50.01
    for given in ({}, {"transform": None}):  # without its data, and with it
        served = vf.DataModule.load_from_checkpoint(BEST, **given).preprocess([np.full((9, 9, 3), 255, np.uint8)])
        assert_close(served["image"], torch.full((1, 3, 32, 32), 50.0))
