"""Instance masks in a compact batch, where a frame for each object would be many times as large as the images.

`masks_runs`, int32 [B, R, 4], has the runs of imaging/masks.py, padded with empty ones. `masks` is bool
[B, G, h, w, 0]: it holds nothing, and has the shape in a form that can be read without waiting for a device.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visionfeed.imaging.arrays import Array, round_up
from visionfeed.imaging.masks import Masks, paint

RUNS = "_runs"

_SCENE_PIXELS = 1 << 22  # frames of this size are mostly empty, and hundreds of them would fill the memory


def frames_shape(column: Sequence[Masks], multiple: int) -> tuple[int, ...]:
    """For a batch whose images are padded to this multiple."""
    sides = [round_up(max(sides), multiple) for sides in zip(*(masks.size for masks in column), strict=True)]
    height, width = (math.ceil(side / column[0].stride) for side in sides)
    return len(column), max(map(len, column)), height, width, 0


def undrawn(batch: Mapping[str, Any]) -> list[str]:
    return [key for key in batch if key + RUNS in batch]


def drawn_frames(shape: tuple[int, ...], runs: Array, allocate: Callable[[tuple[int, ...], type], Array]) -> Array:
    """On the CPU. Each sample is cleared and drawn in turn, while the processor's cache has it."""
    is_scene = math.prod(shape[2:]) >= _SCENE_PIXELS
    frames = np.zeros(shape, bool) if is_scene else allocate(shape, bool)  # new zeros take memory only where written
    for of_sample, its_runs in zip(frames, runs, strict=True):
        if not is_scene:
            of_sample.fill(False)
        paint(its_runs, of_sample)
    return frames


def with_drawn_masks(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """On the batch's device, in torch alone. A batch that has no runs stays as it is."""
    drawn = dict(batch)
    for key in undrawn(batch):
        drawn[key] = _drawn(drawn.pop(key + RUNS), batch[key].shape[:-1])
    return drawn


def _drawn(runs: Tensor, shape: Sequence[int]) -> Tensor:
    """Each run adds 1 from its top and takes it away from its bottom, in one byte for each pixel."""
    samples, objects, height, width = shape
    steps = runs.new_zeros((samples, objects * (height + 1) * width), dtype=torch.int8)
    owners, columns, tops, bottoms = runs.long().unbind(dim=2)
    starts = owners * ((height + 1) * width) + columns
    ones = (bottoms > tops).to(torch.int8)
    steps.scatter_add_(1, starts + tops * width, ones).scatter_add_(1, starts + bottoms * width, -ones)
    return steps.reshape(samples, objects, height + 1, width).cumsum_(dim=2)[:, :, :height] != 0
