"""Boxes to targets on priors, and back."""

import numpy as np
import torch
from torch import Tensor

from visionfeed.detection.recipes.priors import Priors
from visionfeed.imaging.arrays import Allocate, Array

VARIANCES = (0.1, 0.2)

_ROUNDING = 0.99  # keeps among the candidates whatever float32 may round in
_EPSILON = 1e-5  # added to every union, as published
_FORCED = 2  # a score above any IoU


class Matcher:
    """Assigns boxes to priors as lufficc/SSD does. Boxes are float32 corners in 0..1, so that ties fall the same way.

    The priors of one shape lie on a grid, so only a block of its cells has to be compared with a box.
    """

    def __init__(self, priors: Priors, threshold: float, variances: tuple[float, float] = VARIANCES) -> None:
        self.priors = priors.boxes
        self.threshold = threshold
        self._grids = priors._grids
        centers, sides = self.priors[:, :2], self.priors[:, 2:]
        self._corners = np.hstack([centers - sides / 2, centers + sides / 2])
        self._divisors = np.repeat(np.array(variances, np.float32), 2)

    def __call__(self, boxes: Array, labels: Array, allocate: Allocate = np.empty) -> tuple[Array, Array]:
        """Each prior's label [B, P] and offsets [B, P, 4], both 0 unless it is positive.

        `boxes` is [B, G, 4] and `labels` [B, G]. A box with the label 0 is passed over.
        """
        prior_labels = allocate((len(boxes), len(self.priors)), np.int64)
        offsets = allocate((len(boxes), *self.priors.shape), np.float32)
        for targets in (prior_labels, offsets):
            targets.view(np.uint8).fill(0)  # bytes are cleared twice as fast as floats
        images, numbers = labels.nonzero()
        boxes, labels = boxes[images, numbers], labels[images, numbers]
        owners, positives = self._assign(boxes, images)
        prior_labels[images[owners], positives] = labels[owners]
        offsets[images[owners], positives] = self._encoded(boxes[owners], self.priors[positives])
        return prior_labels, offsets

    def best_overlaps(self, boxes: Array) -> Array:
        """The highest IoU with any prior, for each of some boxes [G, 4]."""
        owners, priors, overlaps = self._pairs(boxes)
        return np.asarray(overlaps[_best_of_each(owners, overlaps, ties=priors)])

    def _assign(self, boxes: Array, images: Array) -> tuple[Array, Array]:
        """The box and the prior of each positive."""
        owners, priors, scores = self._pairs(boxes)
        # Each box gets its best prior, whatever the overlap. Of two that want the same, the later does.
        scores[_best_of_each(owners, scores, ties=priors)] = _FORCED + np.arange(len(boxes))
        is_positive = scores >= self.threshold
        owners, priors, scores = owners[is_positive], priors[is_positive], scores[is_positive]
        winners = _best_of_each(images[owners] * len(self.priors) + priors, scores, ties=owners)
        return owners[winners], priors[winners]

    def _pairs(self, boxes: Array) -> tuple[Array, Array, Array]:
        """The box, the prior and the IoU of pairs that include each box's best, and all that reach the threshold."""
        owners, priors = self._candidates(boxes.astype(float))
        owners = np.concatenate([owners, np.arange(len(boxes))])
        priors = np.concatenate([priors, np.zeros(len(boxes), int)])  # the best for a box that touches none
        return owners, priors, _overlaps(boxes.take(owners, axis=0).T, self._corners.take(priors, axis=0).T)

    def _candidates(self, boxes: Array) -> tuple[Array, Array]:
        """Arrays here are [2, G, S]: across and down, for each box and each shape of prior."""
        grids = self._grids
        low, high = boxes.T.reshape(2, 2, -1, 1)
        centers, sides = (low + high) / 2, high - low
        areas = sides.prod(axis=0) + grids.sides.prod(axis=0) + _EPSILON
        touching = (sides + grids.sides) / 2  # the distance of their centres
        widest = np.minimum(sides, grids.sides)  # overlap

        nearby = np.clip(touching - abs(grids.center_near(centers) - centers), 0, widest).prod(axis=0)
        needed_iou = _ROUNDING * np.minimum((nearby / (areas - nearby)).max(axis=1, keepdims=True), self.threshold)
        needed_area = areas * needed_iou / (1 + needed_iou)
        owners, shapes = (needed_area < widest.prod(axis=0)).nonzero()

        reach = touching[:, owners, shapes] - needed_area[owners, shapes] / widest[::-1, owners, shapes]
        blocks, priors = grids.priors_within(shapes, centers[:, owners, 0], reach)
        return owners[blocks], priors

    def _encoded(self, boxes: Array, priors: Array) -> Array:
        low, high = boxes[:, :2], boxes[:, 2:]
        shifts = ((low + high) / 2 - priors[:, :2]) / priors[:, 2:]
        stretches = np.log((high - low) / priors[:, 2:])
        return np.asarray(np.concatenate([shifts, stretches], axis=1) / self._divisors)


def _overlaps(boxes: Array, priors: Array) -> Array:
    """The IoU of each pair of corners [4, N]."""
    boxes, priors = np.ascontiguousarray(boxes), np.ascontiguousarray(priors)
    shared = np.maximum(np.minimum(boxes[2:], priors[2:]) - np.maximum(boxes[:2], priors[:2]), 0).prod(axis=0)
    areas = (boxes[2:] - boxes[:2]).prod(axis=0) + (priors[2:] - priors[:2]).prod(axis=0)
    return np.asarray(shared / (areas - shared + _EPSILON))


def _best_of_each(groups: Array, scores: Array, ties: Array) -> Array:
    """The position of each group's highest score, in the groups' order. The lowest of `ties` decides between equals."""
    order = np.lexsort((ties, -scores, groups))
    return np.asarray(order[np.diff(groups[order], prepend=-1) > 0])


def decode_boxes(
    offsets: Tensor, priors: Tensor, variances: tuple[float, float] = VARIANCES, *, size: int = 1
) -> Tensor:
    """Offsets [..., P, 4] on priors [P, 4] to corners [..., P, 4], in pixels of an image whose side is `size`."""
    priors = priors.to(offsets.device)
    offsets = offsets.to(torch.promote_types(offsets.dtype, torch.float32))
    centers = priors[:, :2] + offsets[..., :2] * variances[0] * priors[:, 2:]
    sides = priors[:, 2:] * torch.exp(offsets[..., 2:] * variances[1])
    return size * torch.cat([centers - sides / 2, centers + sides / 2], dim=-1)
