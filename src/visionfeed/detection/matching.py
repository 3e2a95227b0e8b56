"""Boxes to targets on priors, and back."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from visionfeed.imaging.arrays import Array

VARIANCES = (0.1, 0.2)


class Matcher:
    """Assigns boxes to priors as lufficc/SSD does, in float32 so that ties fall the same way."""

    def __init__(self, priors: Array, threshold: float, variances: tuple[float, float] = VARIANCES) -> None:
        self.priors, self.threshold, self.variances = priors, threshold, variances
        corners = np.hstack([priors[:, :2] - priors[:, 2:] / 2, priors[:, :2] + priors[:, 2:] / 2])
        self._low, self._high = np.ascontiguousarray(corners.T).reshape(2, 2, -1)
        self._areas = np.prod(self._high - self._low, axis=0)

    def overlaps(self, box: Array) -> Array:
        """The IoU of each prior with one float32 box of corners in 0..1."""
        sides = np.minimum(self._high, box[2:, None])
        sides -= np.maximum(self._low, box[:2, None])
        np.maximum(sides, 0, out=sides)
        shared = sides[0] * sides[1]
        union = self._areas + (box[2] - box[0]) * (box[3] - box[1])
        union -= shared
        union += 1e-5
        return np.asarray(np.divide(shared, union, out=shared))

    def __call__(self, boxes: Array, labels: Array) -> tuple[Array, Array]:
        """Each prior's label [P] and offsets [P, 4], both 0 unless it is positive."""
        best, owners, claims = np.zeros(len(self.priors), np.float32), np.zeros(len(self.priors), np.intp), []
        for number, box in enumerate(boxes):  # a box at a time stays in the processor's cache
            overlaps = self.overlaps(box)
            claims.append(overlaps.argmax())
            near = np.flatnonzero(overlaps >= self.threshold)
            won = near[overlaps[near] > best[near]]
            best[won], owners[won] = overlaps[won], number
        for number, prior in enumerate(claims):
            best[prior], owners[prior] = 2, number
        positives = np.flatnonzero(best > 0)
        matched, priors = boxes[owners[positives]], self.priors[positives]
        prior_labels, offsets = np.zeros(len(self.priors), np.int64), np.zeros(self.priors.shape, np.float32)
        prior_labels[positives] = labels[owners[positives]]
        centers, sides = (matched[:, :2] + matched[:, 2:]) / 2, matched[:, 2:] - matched[:, :2]
        offsets[positives, :2] = (centers - priors[:, :2]) / priors[:, 2:] / self.variances[0]
        offsets[positives, 2:] = np.log(sides / priors[:, 2:]) / self.variances[1]
        return prior_labels, offsets


def decode_boxes(
    offsets: Tensor, priors: Tensor, variances: tuple[float, float] = VARIANCES, *, size: int = 1
) -> Tensor:
    """Offsets [..., P, 4] on priors [P, 4] to corners [..., P, 4], in pixels of an image whose side is `size`."""
    priors = priors.to(offsets.device)
    centers = priors[:, :2] + offsets[..., :2] * variances[0] * priors[:, 2:]
    sides = priors[:, 2:] * torch.exp(offsets[..., 2:] * variances[1])
    return size * torch.cat([centers - sides / 2, centers + sides / 2], dim=-1)


def to_targets(batch: Mapping[str, Tensor]) -> list[dict[str, Tensor]]:
    """Each image's `boxes`, `labels` and `iscrowd` without padding, as torchvision and torchmetrics take them."""
    return [
        {"boxes": boxes[labels > 0], "labels": labels[labels > 0], "iscrowd": difficult[labels > 0].long()}
        for boxes, labels, difficult in zip(batch["boxes"], batch["labels"], batch["difficult"], strict=True)
    ]
