"""`Plain` changes nothing but the size and the scale of the values."""

import importlib

import pytest
import torch
from torch.nn import functional as F

from tests.helpers.harness import TASKS, image_of, make
from tests.helpers.refusals import bad_argument
from visionfeed.core.lightning.description import arguments_from, describe

pytestmark = pytest.mark.parametrize("task", TASKS)


def plain(task, *arguments):
    return importlib.import_module(f"visionfeed.{task}").Plain(*arguments)


def test_a_batch_has_the_files_own_pixels_and_labels(generated, task):
    dm = make(task, generated, recipe="Plain", global_batch_size=1, eval_batch_size=1)
    mean, std = ((0, 0, 0), (1, 1, 1)) if task == "stereo" else ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    for loader in (dm.train_dataloader(), dm.test_dataloader()):
        batch = next(iter(loader))
        read = loader.dataset.read(batch["index"][0])
        expected = (image_of(read) / 255 - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]
        torch.testing.assert_close(image_of(batch)[0], expected)
        for key in batch.keys() & {"mask", "boxes", "labels", "label", "intrinsics"}:
            torch.testing.assert_close(batch[key][0], read[key])


@pytest.mark.parametrize(("size", "sides"), [(30, (30, 30)), ([36, 80], (36, 80))])
def test_labels_are_resized_with_the_image(generated, task, size, sides):
    dm = make(task, generated, recipe=plain(task, size))
    for dataset in (dm.train_set, dm.test_sets[0]):
        sample, read = dataset[0], dataset.read(0)
        expected = F.interpolate(image_of(read)[None].float(), sides, mode="bilinear", antialias=True)[0]
        assert (image_of(sample) - expected).abs().mean() < 2
        down, across = torch.tensor(sides) / torch.tensor(image_of(read).shape[1:])
        if "boxes" in sample:
            expected = read["boxes"][: len(sample["boxes"])] * torch.tensor([across, down] * 2)
            torch.testing.assert_close(sample["boxes"], expected)
        if "mask" in sample:
            expected = F.interpolate(read["mask"][None, None].float(), sides, mode="nearest-exact")[0, 0]
            assert (sample["mask"] == expected).float().mean() > 0.97
        if "intrinsics" in sample:
            torch.testing.assert_close(sample["intrinsics"][0, 0], read["intrinsics"][0, 0] * across)


def test_a_checkpoint_describes_it(generated, task):
    dm = make(task, generated, recipe=plain(task, (20, 24)))
    assert arguments_from(describe(dm), dm.task_description, generated[task])["recipe"] == dm.recipe


@pytest.mark.parametrize("size", [0, (3,), 2.5, "64"])
def test_a_bad_size_is_refused(task, size):
    with bad_argument("size"):
        plain(task, size)
