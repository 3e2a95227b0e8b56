"""The reference models on the newer recipes, and the operations that they are made of."""

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from tests.models import cases
from visionfeed import ClassificationDataModule, DetectionDataModule
from visionfeed.classification import DeiT
from visionfeed.detection import DETR, SSD, YOLO
from visionfeed.models import ClassificationModel, DetectionModel
from visionfeed.models.layers import average_pool
from visionfeed.models.losses import _shift


def test_the_classifier_learns_from_soft_targets():
    model = ClassificationModel(3, "test_resnet").eval()
    batch = {"image": torch.randn(2, 3, 32, 32), "label": torch.tensor([0, 0])}
    batch["target"] = torch.tensor([[0.2, 0.8, 0], [0.1, 0.1, 0.8]])
    expected = -(batch["target"] * model(batch["image"]).log_softmax(dim=1)).sum() / 2
    torch.testing.assert_close(model.losses(batch)["class"], expected)


def test_the_classifier_trains_on_deit_and_its_labels_score_perfectly(generated):
    dm = ClassificationDataModule(generated["classification"], recipe=DeiT(size=32), batch_size=4, num_workers=0)
    trainer = cases.trainer(max_steps=1, limit_val_batches=0)
    trainer.fit(cases.model("classification", dm), dm)
    assert trainer.callback_metrics["train_loss"].isfinite()
    (batch,) = dm.test_dataloader()
    metric = dm.metric(dm.test_sets[0])
    metric.update(dm.to_original([{"probabilities": row} for row in torch.eye(3)[batch["label"]]], batch), batch)
    assert metric.compute() == {"top1": 1, "top5": 1}


@pytest.mark.parametrize("size", [64, 100, 416])
def test_the_detector_fits_yolos_priors(generated, size):
    """With the matched priors as its output, it finds each object through the letterbox."""
    recipe = YOLO(size=size, matching=True)
    dm = DetectionDataModule(generated["detection"], recipe=recipe, batch_size=1, num_workers=0)
    model = DetectionModel(21, dm.prior_settings, "test_resnet", width=8, nms_threshold=0.9)
    sum(model.losses(next(iter(dm.train_dataloader()))).values()).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())

    (batch,) = dm.test_dataloader()
    model.forward = lambda image: (20.0 * F.one_hot(batch["prior_labels"], 21), batch["prior_offsets"])
    metric = model.new_metric(dm.test_sets[0])
    model.score(metric, batch, dm.test_sets[0])
    assert metric.compute()["coco_map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("recipe", "stage", "message"),
    [
        (DETR(), "fit", "the DETR recipe gives many"),
        (DETR(), "test", "the DETR recipe gives many"),
        (YOLO(), "fit", "matching=True"),
        (SSD(matching=False), "fit", "matching=True"),
    ],
)
def test_the_detector_refuses_at_set_up(generated, recipe, stage, message):
    dm = DetectionDataModule(generated["detection"], recipe=recipe, num_workers=0)
    dm.train_dataloader = dm.test_dataloader = lambda: pytest.fail("set-up went through")
    with pytest.raises(ValueError, match=message):
        getattr(cases.trainer(), stage)(DetectionModel(21, dm.prior_settings, "test_resnet"), dm)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        sums_up = name == "nll_loss2d_forward" and args[3] != 0
        self.names.add("reduced nll_loss2d" if sums_up else name)
        return function(*args, **kwargs or {})


def test_training_uses_no_operation_that_is_refused_under_deterministic_cuda(generated, task):
    dm = cases.datamodule(task, generated)
    if task == "detection":  # its maps are pooled to the priors' cells
        dm.recipe = SSD()
    model, batch = cases.model(task, dm), next(iter(dm.train_dataloader()))
    with Operations() as used:
        sum(model.losses(batch).values()).backward()
    assert "convolution_backward" in used.names
    refused = {"_adaptive_avg_pool2d_backward", "grid_sampler_2d_backward", "reduced nll_loss2d"}
    assert used.names & refused == set()


@pytest.mark.parametrize(("size", "cells"), [((5, 5), 3), ((10, 7), 10), ((2, 2), 1), ((4, 4), 4)])
def test_pooling_equals_torchs(size, cells):
    maps = torch.randn(2, 3, *size)
    torch.testing.assert_close(average_pool(maps, cells), F.adaptive_avg_pool2d(maps, cells))


def test_shifting_and_its_gradients_equal_grid_samples():
    generator = torch.Generator().manual_seed(0)
    maps = torch.randn(2, 4, 5, 9, generator=generator, requires_grad=True)
    shift = torch.randn(2, 1, 5, 9, generator=generator).mul(0.3).requires_grad_()
    grid = F.affine_grid(torch.eye(2, 3).expand(2, 2, 3), maps.shape, align_corners=False)
    grid = grid + F.pad(2 * shift[:, 0, ..., None], (0, 1))
    results = _shift(maps, shift), F.grid_sample(maps, grid, padding_mode="border", align_corners=False)
    ours, theirs = ((it, *torch.autograd.grad(it.square().sum(), (maps, shift))) for it in results)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
