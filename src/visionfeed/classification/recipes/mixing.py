"""Mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019), as timm has them."""

import math
from typing import NamedTuple

import numpy as np

from visionfeed.classification.recipes.base import PARTNER_LABEL, PARTNER_WEIGHT
from visionfeed.core.samples.fields import PIXEL_KINDS, Fields, Kind, Sample
from visionfeed.core.samples.recipe import pick
from visionfeed.imaging.arrays import Size, contiguous
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.kernels import blended


class Mix(NamedTuple):
    partner_weight: float
    box: Window | None = None  # where CutMix pastes the partner. Mixup has none.


def draw_mixup(alpha: float, rng: np.random.Generator) -> Mix:
    return Mix(rng.beta(alpha, alpha))


def draw_cutmix(alpha: float, size: Size, rng: np.random.Generator) -> Mix:
    """A box around any pixel. The weight is the share of the image that it covers after clipping."""
    height, width = size
    side_share = math.sqrt(rng.beta(alpha, alpha))
    box_height = int(height * side_share)
    box_width = int(width * side_share)
    top = pick(rng, 0, height - 1) - box_height // 2
    left = pick(rng, 0, width - 1) - box_width // 2
    box = Window(top, left, box_height, box_width).clip(size)
    return Mix(box.height * box.width / (height * width), box)


def mixed(own: Sample, partner: Sample, mix: Mix, fields: Fields) -> Sample:
    """Mixup blends the images and leaves the sample its own maps. CutMix pastes both."""
    sample = own | _mixed_labels(own, partner, mix.partner_weight, fields)
    if mix.box is None:
        for key in fields.keys_of(own, Kind.IMAGE):
            sample[key] = blended(own[key], partner[key], mix.partner_weight)
    else:
        for key in fields.keys_of(own, *PIXEL_KINDS):
            sample[key] = contiguous(own[key]).copy(order="K")  # another sample is mixed with the same array
            sample[key][mix.box.slices] = partner[key][mix.box.slices]
    return sample


def _mixed_labels(own: Sample, partner: Sample, weight: float, fields: Fields) -> Sample:
    """A target and a table's numbers are blended. A table's categories are those of the larger share."""
    labels: Sample = {PARTNER_LABEL: partner["label"], PARTNER_WEIGHT: weight} if "label" in own else {}
    for key, value in own.items():
        if key == "target" or (key not in fields and isinstance(value, np.float32)):
            labels[key] = np.float32((1 - weight) * value + weight * partner[key]) if weight else value
        elif key not in fields and isinstance(value, np.int64) and weight > 0.5:
            labels[key] = partner[key]
    return labels
