"""Running a network over an image in overlapping windows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.errors import BadArgument, require
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.windows import as_sides, covering, cut

Network = Callable[[Tensor], Tensor]


@torch.no_grad()
def sliding_window(
    network: Network,
    images: Tensor,
    size: int | Sequence[int],
    stride: int | Sequence[int],
    scales: Sequence[float] = (1,),
    flip: bool = False,
) -> Tensor:
    """Class scores [B, K, H, W] in float32: the mean of the network's outputs over windows, flips and scales.

    Args:
        network: From images [B, C, h, w] to scores [B, K, h, w], which are enlarged if they are coarser.
        images: Finished images [B, C, H, W]. One that is smaller than a window is centred in it, on zeros.
        size: The window's side, or its height and width.
        stride: The pixels from one window to the next. The last one is moved back to end at the border.
        scales: The factors by which the images are resized, each for a pass of its own.
        flip: Whether each window is also shown flipped from left to right.
    """
    require(images.ndim == 4, "the shape of images", list(images.shape), "[B, C, H, W]")
    window, steps = checked_window(size, stride, scales)
    if flip:
        network = _with_flip(network)
    height, width = images.shape[2:]

    def scores_at(scale: float) -> Tensor:
        scaled_size = max(1, round(height * scale)), max(1, round(width * scale))
        scores = _mean_over_windows(network, _resized(images, scaled_size), window, steps)
        return _resized(scores, (height, width))

    # In place, since the scores of a large image take most of the memory.
    total = scores_at(scales[0])
    for scale in scales[1:]:
        total += scores_at(scale)
    return total.div_(len(scales))


def checked_window(
    size: int | Sequence[int], stride: int | Sequence[int], scales: Sequence[float]
) -> tuple[Size, Size]:
    """The window and its stride, each as height and width."""
    window, steps = as_sides("size", size), as_sides("stride", stride)
    leaves_no_gaps = steps[0] <= window[0] and steps[1] <= window[1]
    require(leaves_no_gaps, "stride", stride, f"at most the window's size of {size}")
    require(min(scales, default=0) > 0, "scales", scales, "one or more positive factors")
    return window, steps


def _mean_over_windows(network: Network, images: Tensor, sides: Size, steps: Size) -> Tensor:
    size = images.shape[2], images.shape[3]
    total = torch.empty(0)
    counts = images.new_zeros(size, dtype=torch.float32)
    for window in covering(size, sides, steps):
        scores = _resized(_output_of(network, cut(images, window)), sides)
        if not total.numel():
            total = scores.new_zeros(*scores.shape[:2], *size)
        seen = window.clip(size)
        total[..., *seen.slices] += scores[..., *seen.within(window).slices]
        counts[seen.slices] += 1
    return total.div_(counts.to(total.device))


def _with_flip(network: Network) -> Network:
    def both_ways(images: Tensor) -> Tensor:
        return (_output_of(network, images) + _output_of(network, images.flip(3)).flip(3)) / 2

    return both_ways


def _output_of(network: Network, images: Tensor) -> Tensor:
    scores = network(images)
    if not isinstance(scores, Tensor) or scores.ndim != 4:
        given = list(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
        raise BadArgument(f"network must return class scores [B, K, h, w], not {given}; wrap it in a function")
    return scores.float()


def _resized(maps: Tensor, size: Size) -> Tensor:
    return maps if maps.shape[2:] == size else F.interpolate(maps, size, mode="bilinear")
