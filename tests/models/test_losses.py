import math

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter
from torch.nn import functional as F

from visionfeed.models.losses import edge_loss, mask_loss, monodepth_losses, multibox_losses
from visionfeed.models.schedule import Schedule
from visionfeed.models.stereo import blend_mirrored


def test_mask_loss_is_torchs_weighted_mean_and_zero_without_labels():
    logits, mask, weights = torch.randn(2, 3, 4, 5), torch.randint(3, (2, 4, 5)), torch.tensor([0.5, 0, 3])
    mask[0, :2], mask[1, 0] = 255, 2
    torch.testing.assert_close(
        mask_loss(logits, mask, weights), F.cross_entropy(logits, mask, weights, ignore_index=255)
    )
    assert mask_loss(logits, torch.full_like(mask, 255), weights) == 0


def test_edge_loss_by_hand():
    logits = torch.tensor([[[0.8, 0.3, 0.01]]]).logit()
    expected = (-0.25 * 0.2**2 * math.log(0.8) - 0.75 * 0.3**2 * math.log(0.7)) / 2
    assert edge_loss(logits, torch.tensor([[[1, 0, 255]]])).item() == pytest.approx(expected, rel=1e-5)


def test_multibox_takes_three_hardest_negatives_for_each_positive_of_the_same_image():
    chances = torch.tensor([[0.9, 0.1, 0.6, 0.2, 0.7, 0.4], [0.99] * 6])  # of an object, at each prior
    logits = torch.stack([1 - chances, chances], dim=2).log()
    labels = torch.tensor([[1, 0, 0, 0, 0, 0], [0] * 6])
    offsets = torch.tensor([0.5, -2, 0, 0]).expand(2, 6, 4)
    losses = multibox_losses(logits, offsets, labels, torch.zeros(2, 6, 4))
    assert losses["class"].item() == pytest.approx(-math.log(0.9 * 0.3 * 0.4 * 0.6), rel=1e-5)
    assert losses["box"].item() == pytest.approx(0.5 * 0.5**2 + 1.5)
    assert sum(multibox_losses(logits, offsets, 0 * labels, offsets).values()) == 0


def test_monodepth_losses_equal_a_plain_calculation():
    rng = np.random.default_rng(0)
    left, right = rng.random((2, 3, 8, 16))
    disparities = [0.3 * rng.random((2, 8, 16)), 0.3 * rng.random((2, 4, 8))]
    expected = dict.fromkeys(("appearance", "smoothness", "consistency"), 0)
    for scale, (to_left, to_right) in enumerate(disparities):
        n = 2**scale
        a, b = (view.reshape(3, 8 // n, n, 16 // n, n).mean(axis=(2, 4)) for view in (left, right))
        for view, other, own, others, sign in ((a, b, to_left, to_right, -1), (b, a, to_right, to_left, 1)):
            rebuilt = np.array([_sampled(plane, sign * own) for plane in other])
            expected["appearance"] += 0.85 * _dssim(rebuilt, view) + 0.15 * abs(rebuilt - view).mean()
            expected["consistency"] += abs(_sampled(others, sign * own) - own).mean()
            for axis in (-1, -2):
                weights = np.exp(-abs(np.diff(view, axis=axis)).mean(axis=0))
                expected["smoothness"] += 0.1 / n * abs(np.diff(own, axis=axis) * weights).mean()
    *maps, left, right = (torch.tensor(array[None]).float() for array in (*disparities, left, right))
    losses = {name: loss.item() for name, loss in monodepth_losses(maps, left, right).items()}
    assert losses == pytest.approx(expected, rel=1e-4)


def test_the_true_disparity_has_the_least_loss():
    scene = torch.rand(1, 3, 8, 68)
    left, right = scene[..., :64], scene[..., 4:]  # the right camera sees everything 4 pixels further left
    losses = [monodepth_losses([torch.full((1, 2, 8, 64), px / 64)], left, right)["appearance"] for px in range(-6, 7)]
    assert torch.cat(losses).argmin() - 6 == 4


def test_blending_takes_the_left_rim_from_the_mirrored_pass():
    blended = blend_mirrored(torch.zeros(201), torch.ones(201))
    columns = [0, 10, 15, 20, 100, 180, 185, 190, 200]
    assert blended[columns].tolist() == pytest.approx([1, 1, 0.75, 0.5, 0.5, 0.5, 0.25, 0, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("schedule", "stock"),
    [
        (Schedule(decay="poly"), lambda it: torch.optim.lr_scheduler.PolynomialLR(it, 20, 0.9)),
        (Schedule(decay="cosine"), lambda it: torch.optim.lr_scheduler.CosineAnnealingLR(it, 20)),
        (Schedule(decay="steps", milestones=(0.6, 0.8)), lambda it: torch.optim.lr_scheduler.MultiStepLR(it, [12, 16])),
        (Schedule(decay="steps", warmup=0.25), lambda it: torch.optim.lr_scheduler.LinearLR(it, 0.1, total_iters=5)),
    ],
)
def test_schedules_equal_torchs(schedule, stock):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = stock(optimizer)
    for step in range(20):
        assert schedule.factor(step / 20) == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def _sampled(plane, shift):
    columns = np.arange(plane.shape[1])
    return np.array(
        [np.interp(columns + by * len(columns), columns, row) for row, by in zip(plane, shift, strict=True)]
    )


def _dssim(x, y):
    mx, my, xx, yy, xy = (uniform_filter(it, (1, 3, 3))[:, 1:-1, 1:-1] for it in (x, y, x * x, y * y, x * y))
    ssim = (
        (2 * mx * my + 1e-4) * (2 * (xy - mx * my) + 9e-4) / (mx**2 + my**2 + 1e-4) / (xx - mx**2 + yy - my**2 + 9e-4)
    )
    return ((1 - ssim) / 2).clip(0, 1).mean()
