"""Metrics for masks, depth and disparity. Their results do not depend on how images are dealt to ranks."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from visionfeed.imaging.arrays import IGNORE

DEPTH_ERRORS = "abs_rel", "sq_rel", "rmse", "rmse_log", "delta1", "delta2", "delta3"
DISPARITY_ERRORS = "d1", "epe"

_NEAREST, _FARTHEST = 1e-3, 80.0  # metres
_CROP_ROWS, _CROP_COLUMNS = (0.40810811, 0.99189189), (0.03594771, 0.96405229)


class Overlap(Metric):
    """IoU of each class, their mean and pixel accuracy. A class that is neither true nor predicted is left out."""

    confusion: Tensor  # [true, predicted]

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = classes
        self.add_state("confusion", torch.zeros(len(classes), len(classes), dtype=torch.int64), "sum")

    def update(self, predicted: Tensor, mask: Tensor) -> None:
        pairs = (mask * len(self.classes) + predicted)[mask != IGNORE]
        self.confusion += pairs.bincount(minlength=self.confusion.numel()).view_as(self.confusion)

    def compute(self) -> dict[str, float]:
        confusion = self.confusion.cpu().double()
        hits = confusion.diagonal()
        ious = hits / (confusion.sum(dim=0) + confusion.sum(dim=1) - hits)
        each = {f"iou/{name}": float(iou) for name, iou in zip(self.classes, ious, strict=True) if not iou.isnan()}
        return {"miou": float(ious.nanmean()), "pixel_accuracy": float(hits.sum() / confusion.sum()), **each}


class ImageMeans(Metric):
    """The mean of each named value, over the images that have it."""

    values: list[Tensor]
    known: list[Tensor]

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = names
        self.add_state("values", [], "cat")
        self.add_state("known", [], "cat")

    def update(self, image: Mapping[str, Tensor]) -> None:
        absent = torch.zeros((), device=self.device)
        self.values.append(torch.stack([image.get(name, absent).float() for name in self.names])[None])
        self.known.append(torch.tensor([[float(name in image) for name in self.names]], device=self.device))

    def compute(self) -> dict[str, float]:
        totals, counts = (dim_zero_cat(rows).cpu().double().sum(dim=0) for rows in (self.values, self.known))
        return {name: float(totals[n] / counts[n]) for n, name in enumerate(self.names) if counts[n]}


def depth_errors(predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Eigen's seven metrics of one image [H, W] in metres, inside Garg's crop. Empty if no depth is known there."""
    height, width = truth.shape
    crop = slice(*(int(share * height) for share in _CROP_ROWS)), slice(*(int(s * width) for s in _CROP_COLUMNS))
    scored = (truth[crop] > _NEAREST) & (truth[crop] < _FARTHEST)
    predicted, truth = predicted[crop][scored].clamp(_NEAREST, _FARTHEST), truth[crop][scored]
    error, log_error = predicted - truth, (predicted / truth).log()
    ratio = torch.maximum(predicted / truth, truth / predicted)
    relative = (error.abs() / truth).mean(), (error**2 / truth).mean()
    roots = (error**2).mean().sqrt(), (log_error**2).mean().sqrt()
    deltas = ((ratio < 1.25**power).float().mean() for power in (1, 2, 3))
    return dict(zip(DEPTH_ERRORS, (*relative, *roots, *deltas), strict=True)) if len(truth) else {}


def disparity_errors(predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """KITTI's D1 (the share that is off by over both 3 pixels and 5%) and the mean error. Empty if none is known."""
    error, truth = (predicted - truth).abs()[truth > 0], truth[truth > 0]
    return {"d1": ((error > 3) & (error > 0.05 * truth)).float().mean(), "epe": error.mean()} if len(truth) else {}
