"""The published training losses, in float32 whatever the precision of the network."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import sigmoid_focal_loss

from visionfeed.imaging.arrays import IGNORE


def multi_label_losses(logits: Tensor, target: Tensor, labelled: Tensor | None) -> Tensor:
    """Each image's binary cross-entropy [B], summed over its labelled classes so that many classes do not dilute it."""
    errors = F.binary_cross_entropy_with_logits(logits.float(), target.float(), reduction="none")
    return (errors if labelled is None else errors * labelled).sum(dim=1)


def with_open_background(logits: Tensor, labelled: Tensor, is_background: Tensor, background: int = 0) -> Tensor:
    """Logits [B, K, ...] for a softmax loss, where the background may show any class that is not labelled.

    In such places the background takes the probability of those classes, so that neither is favoured.
    """
    logits = logits.float()
    unlabelled = ~labelled.view(*labelled.shape, *[1] * (logits.ndim - 2)) & is_background[:, None]
    own = (torch.arange(logits.shape[1], device=logits.device) == background).view(-1, *[1] * (logits.ndim - 2))
    lowest = torch.finfo(logits.dtype).min
    pooled = logits.masked_fill(~(unlabelled | own), lowest).logsumexp(dim=1, keepdim=True)
    return torch.where(own, pooled, logits.masked_fill(unlabelled, lowest))


def mask_loss(logits: Tensor, mask: Tensor, class_weights: Tensor) -> Tensor:
    """Weighted cross-entropy over the labelled pixels. With none it is 0, where torch's own mean is NaN."""
    class_weights = class_weights.float()
    # Summed here, since torch's own reduction has no deterministic CUDA kernel.
    total = F.cross_entropy(logits.float(), mask, class_weights, ignore_index=IGNORE, reduction="none").sum()
    weight = F.pad(class_weights, (0, IGNORE + 1 - len(class_weights)))[mask].sum()
    return total / weight.clamp(min=1e-12)


def edge_loss(logits: Tensor, edge: Tensor) -> Tensor:
    """DFN's sigmoid focal loss over the labelled pixels of [B, H, W]."""
    known = edge != IGNORE
    losses: Tensor = sigmoid_focal_loss(logits.float(), (edge == 1).float(), alpha=0.25, gamma=2)
    return (losses * known).sum() / known.sum().clamp(min=1)


def multibox_losses(
    logits: Tensor, offsets: Tensor, prior_labels: Tensor, prior_offsets: Tensor, negatives_per_positive: int = 3
) -> dict[str, Tensor]:
    """SSD's two losses, per positive prior. Of each image's negatives, only the hardest count."""
    logits, offsets = logits.float(), offsets.float()
    positive = prior_labels > 0
    errors = F.cross_entropy(logits.flatten(0, 1), prior_labels.flatten(), reduction="none").view_as(prior_labels)
    ranks = errors.detach().masked_fill(positive, -1).argsort(dim=1, descending=True).argsort(dim=1)
    hard = ranks < negatives_per_positive * positive.sum(dim=1, keepdim=True)
    distances = F.smooth_l1_loss(offsets, prior_offsets, reduction="none").sum(dim=2)
    count = positive.sum().clamp(min=1)
    return {"class": (errors * (positive | hard)).sum() / count, "box": (distances * positive).sum() / count}


def monodepth_losses(disparities: list[Tensor], left: Tensor, right: Tensor) -> dict[str, Tensor]:
    """Monodepth's three losses for each pair [B], summed over both views and all scales.

    The disparities are [B, 2, h, w] for the left and right view, in image widths, from fine to coarse. The views are
    in 0..1.
    """
    appearance = smoothness = consistency = torch.zeros(len(left), dtype=torch.float32, device=left.device)
    for scale, disparity in enumerate(disparities):
        views = [F.interpolate(view.float(), disparity.shape[2:], mode="area") for view in (left, right)]
        maps = disparity.float().chunk(2, dim=1)
        for own, other, direction in ((0, 1, -1), (1, 0, 1)):
            shifted = _shift(torch.cat([views[other], maps[other]], dim=1), direction * maps[own])
            rebuilt, other_map = shifted[:, :-1], shifted[:, -1:]
            appearance = appearance + 0.85 * _dissimilarity(rebuilt, views[own]) + 0.15 * _mean(rebuilt - views[own])
            smoothness = smoothness + 0.1 * _roughness(maps[own], views[own]) / 2**scale
            consistency = consistency + _mean(other_map - maps[own])
    return {"appearance": appearance, "smoothness": smoothness, "consistency": consistency}


def _mean(errors: Tensor) -> Tensor:
    return errors.abs().mean(dim=(1, 2, 3))


def _shift(maps: Tensor, shift: Tensor) -> Tensor:
    """Each pixel takes the value that lies `shift` image widths to its right, or else that at the border.

    It is written out because the gradient of `grid_sample` has no deterministic CUDA kernel.
    """
    width = maps.shape[3]
    columns = (torch.arange(width, device=maps.device) + shift * width).clamp(0, width - 1)
    before = columns.detach().long().clamp(0, width - 1)  # again, for NaN
    after = (before + 1).clamp(max=width - 1)
    return torch.lerp(maps.gather(3, before.expand_as(maps)), maps.gather(3, after.expand_as(maps)), columns - before)


def _dissimilarity(x: Tensor, y: Tensor) -> Tensor:
    """(1 - SSIM) / 2 over 3x3 windows."""
    moments = torch.stack([x, y, x * x + y * y, x * y])
    moments = moments[..., :-2] + moments[..., 1:-1] + moments[..., 2:]
    mean_x, mean_y, squares, product = (moments[..., :-2, :] + moments[..., 1:-1, :] + moments[..., 2:, :]) / 9
    mean_squares, mean_product = mean_x**2 + mean_y**2, mean_x * mean_y
    luminance = (2 * mean_product + 0.01**2) / (mean_squares + 0.01**2)
    structure = (2 * (product - mean_product) + 0.03**2) / (squares - mean_squares + 0.03**2)
    return _mean(((1 - luminance * structure) / 2).clamp(0, 1))


def _roughness(disparity: Tensor, image: Tensor) -> Tensor:
    """Steps in disparity, which cost less where the image has an edge."""
    down, across = (
        _mean(disparity.diff(dim=axis) * torch.exp(-image.diff(dim=axis).abs().mean(dim=1, keepdim=True)))
        for axis in (2, 3)
    )
    return down + across
