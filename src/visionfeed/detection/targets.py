"""A batch's boxes in the forms that other libraries' detectors take."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor
from torchvision.ops import box_convert

from visionfeed.core.samples.fields import SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.errors import require

_SHAPES = "masks", "keypoints", "oriented_boxes"


def to_targets(
    batch: Mapping[str, Tensor], style: Literal["torchvision", "huggingface"] = "torchvision"
) -> list[dict[str, Tensor]]:
    """Each image's objects, without the batch's padding.

    For torchvision and torchmetrics: `boxes` as corners in pixels, `labels` from 1, and `iscrowd`.
    The batch's `masks`, `keypoints` and `oriented_boxes` come along, in pixels.
    For Hugging Face: `boxes` as (cx, cy, w, h) in fractions of the image's own size, and `class_labels` from 0.
    Its losses cannot ignore a box, so crowds and difficult objects are left out.
    """
    require(style in ("torchvision", "huggingface"), "style", style, "'torchvision' or 'huggingface'")
    is_kept = _is_kept(batch["labels"], batch["difficult"], style)
    kept_first = (~is_kept).byte().argsort(dim=1, stable=True)
    # Counted on the host, since selecting by a mask would wait for the device.
    counts = _is_kept(on_host(batch["labels"]), on_host(batch["difficult"]), style).sum(dim=1).tolist()
    targets = []
    for position, count in enumerate(counts):
        kept = kept_first[position, :count]
        boxes, labels, difficult = (batch[key][position, kept] for key in ("boxes", "labels", "difficult"))
        shapes = {key: batch[key][position, kept] for key in _SHAPES if key in batch}
        if style == "torchvision":
            targets.append({"boxes": boxes, "labels": labels, "iscrowd": difficult.long()} | shapes)
        else:
            width_and_height = batch[SIZE][position].flip(0)
            fractions = boxes / width_and_height.repeat(2)
            targets.append({"class_labels": labels - 1, "boxes": box_convert(fractions, "xyxy", "cxcywh")} | shapes)
    return targets


def _is_kept(labels: Tensor, difficult: Tensor, style: str) -> Tensor:
    return labels > 0 if style == "torchvision" else (labels > 0) & ~difficult


def pixel_mask(batch: Mapping[str, Tensor]) -> Tensor:
    """int64 [B, H, W]: 1 on each image and 0 on the batch's padding, as Hugging Face's detectors take it."""
    sizes = batch[SIZE]
    height, width = batch["image"].shape[-2:]
    real_rows = torch.arange(height, device=sizes.device) < sizes[:, :1]
    real_columns = torch.arange(width, device=sizes.device) < sizes[:, 1:]
    return (real_rows[:, :, None] & real_columns[:, None, :]).long()
