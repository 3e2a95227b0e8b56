"""A batch's boxes in the forms that other libraries' detectors take."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor
from torchvision.ops import box_convert

from visionfeed.core.samples.fields import SIZE
from visionfeed.errors import require


def to_targets(
    batch: Mapping[str, Tensor], style: Literal["torchvision", "huggingface"] = "torchvision"
) -> list[dict[str, Tensor]]:
    """Each image's objects, without the batch's padding.

    For torchvision and torchmetrics: `boxes` as corners in pixels, `labels` from 1, and `iscrowd`.
    For Hugging Face: `boxes` as (cx, cy, w, h) in fractions of the image's own size, and `class_labels` from 0.
    Its losses cannot ignore a box, so crowds and difficult objects are left out.
    """
    require(style in ("torchvision", "huggingface"), "style", style, "'torchvision' or 'huggingface'")
    targets = []
    for position, labels in enumerate(batch["labels"]):
        boxes, difficult = batch["boxes"][position], batch["difficult"][position]
        if style == "torchvision":
            kept = labels > 0
            targets.append({"boxes": boxes[kept], "labels": labels[kept], "iscrowd": difficult[kept].long()})
        else:
            kept = (labels > 0) & ~difficult
            width_and_height = batch[SIZE][position].flip(0)
            fractions = boxes[kept] / width_and_height.repeat(2)
            targets.append({"class_labels": labels[kept] - 1, "boxes": box_convert(fractions, "xyxy", "cxcywh")})
    return targets


def pixel_mask(batch: Mapping[str, Tensor]) -> Tensor:
    """int64 [B, H, W]: 1 on each image and 0 on the batch's padding, as Hugging Face's detectors take it."""
    sizes = batch[SIZE]
    height, width = batch["image"].shape[-2:]
    real_rows = torch.arange(height, device=sizes.device) < sizes[:, :1]
    real_columns = torch.arange(width, device=sizes.device) < sizes[:, 1:]
    return (real_rows[:, :, None] & real_columns[:, None, :]).long()
