"""Running a network over an image in overlapping windows."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.errors import BadArgument, require
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.windows import as_sides, spans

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


def _mean_over_windows(network: Network, images: Tensor, window: Size, steps: Size) -> Tensor:
    height, width = images.shape[2:]
    row_spans = spans(height, window[0], steps[0])
    column_spans = spans(width, window[1], steps[1])
    total = torch.empty(0)
    for rows, columns in product(row_spans, column_spans):
        scores = _scores_of(network, images[..., rows, columns], window)
        if not total.numel():
            total = scores.new_zeros(*scores.shape[:2], height, width)
        total[..., rows, columns] += scores
    total /= _coverage(row_spans, height).to(total.device)[:, None]
    total /= _coverage(column_spans, width).to(total.device)
    return total


def _coverage(windows: list[slice], length: int) -> Tensor:
    counts = torch.zeros(length, dtype=torch.float32)
    for span in windows:
        counts[span] += 1
    return counts


def _scores_of(network: Network, part: Tensor, window: Size) -> Tensor:
    height, width = part.shape[2:]
    spare_rows, spare_columns = window[0] - height, window[1] - width
    top, left = spare_rows // 2, spare_columns // 2
    padded = F.pad(part, (left, spare_columns - left, top, spare_rows - top))
    scores = _resized(_output_of(network, padded), window)
    return scores[..., top : top + height, left : left + width]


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
