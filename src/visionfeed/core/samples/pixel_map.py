"""The way from an evaluation sample back to the pixels of its file.

A sample's `original_box` says where the file's whole image lies in it: x1, y1, x2, y2 as fractions of the sample's
width and height. It is inside 0..1 for a letterbox and overhangs for a crop. Being fractions, it stays true through any
resize, and a sample that was only resized needs none. It is NaN after a user's step that could not be followed.

Nothing here is a product of matrices, which autocast would round, and nothing waits for the device.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.core.samples.fields import ORIGINAL_BOX, ORIGINAL_SIZE, SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Size

Place = tuple[float, ...]  # an `original_box`

WHOLE_SAMPLE: Place = (0.0, 0.0, 1.0, 1.0)
UNKNOWN_PLACE: Place = (math.nan,) * 4

_STEPS_PER_PIXEL = 1024  # finer parts of a pixel are the rounding of a float32 `original_box`


@dataclass(frozen=True)
class PixelMap:
    size: Size
    original_size: Size
    original_box: Place = WHOLE_SAMPLE

    @property
    def width_in_original_pixels(self) -> float:
        left, _, right, _ = self.original_box
        return self.original_size[1] / abs(right - left)

    @property
    def is_mirrored(self) -> bool:
        left, top, right, bottom = self.original_box
        return (right < left) != (bottom < top)

    def boxes_to_original(self, boxes: Tensor) -> Tensor:
        """Corners [G, 4] in the sample's pixels to float32 corners in the file's, clipped to the image."""
        rows, columns = self._axes(self.size)
        x1, x2 = columns.span_in_file(boxes[:, 0::2].float())
        y1, y2 = rows.span_in_file(boxes[:, 1::2].float())
        return torch.stack([x1, y1, x2, y2], dim=1)

    def points_to_original(self, points: Tensor) -> Tensor:
        """[..., 2 or more], of which x and y come first, in float32 and not clipped."""
        rows, columns = self._axes(self.size)
        x, y, *rest = points.float().unbind(-1)
        return torch.stack([columns.in_file(x), rows.in_file(y), *rest], dim=-1)

    def maps_to_original(self, maps: Tensor) -> Tensor:
        """Maps [C, h, w] that cover the sample, resampled bilinearly to the file's size, in float32.

        Pixels that a crop has cut off get the nearest value that is known.
        """
        maps = maps.float()
        if self.original_box == WHOLE_SAMPLE and maps.shape[1:] == self.original_size:
            return maps
        if self.original_box == WHOLE_SAMPLE:
            return F.interpolate(maps[None], self.original_size, mode="bilinear")[0]
        rows, columns = self._axes(maps.shape[1:])
        return rows.blended(columns.blended(maps, dim=2), dim=1)

    def labels_to_original(self, labels: Tensor) -> Tensor:
        """As `maps_to_original`, for labels [h, w]: each of the file's pixels gets the label under its centre."""
        rows, columns = self._axes(labels.shape)
        return rows.nearest(columns.nearest(labels, dim=1), dim=0)

    def _axes(self, size: Sequence[int]) -> "tuple[_Axis, _Axis]":
        """The rows and the columns of something of this size that covers the sample."""
        left, top, right, bottom = self.original_box
        height, width = size
        rows = _Axis(top * height, bottom * height, height, self.original_size[0])
        columns = _Axis(left * width, right * width, width, self.original_size[1])
        return rows, columns


@dataclass(frozen=True)
class _Axis:
    start: float  # where the file's image begins, in the sample's pixels
    stop: float  # where it ends, which after a flip is before its start
    length: int
    file_length: int

    def in_file(self, places: Tensor) -> Tensor:
        return (places - self.start) * (self.file_length / (self.stop - self.start))

    def span_in_file(self, ends: Tensor) -> tuple[Tensor, Tensor]:
        """From pairs of coordinates [G, 2] to the lower and the higher of each."""
        in_file = self.in_file(ends).clamp(0, self.file_length)
        return in_file.amin(dim=1), in_file.amax(dim=1)

    def nearest(self, pixels: Tensor, dim: int) -> Tensor:
        return pixels.index_select(dim, _beside((self._positions() + 0.5).long(), pixels))

    def blended(self, pixels: Tensor, dim: int) -> Tensor:
        positions = self._positions()
        before = pixels.index_select(dim, _beside(positions.floor().long(), pixels))
        after = pixels.index_select(dim, _beside(positions.ceil().long(), pixels))
        weights = positions.frac().float().reshape(-1, *[1] * (pixels.ndim - 1 - dim))
        return before.lerp_(after, _beside(weights, pixels))

    def _positions(self) -> Tensor:
        """Which of the sample's pixels each of the file's lies on. What was predicted for padding is not used."""
        fractions = (torch.arange(self.file_length, dtype=torch.float64, device="cpu") + 0.5) / self.file_length
        positions = self.start + fractions * (self.stop - self.start) - 0.5
        positions = (positions * _STEPS_PER_PIXEL).round() / _STEPS_PER_PIXEL
        low, high = sorted([self.start, self.stop])
        return positions.clamp(round(low), round(high) - 1).clamp(0, self.length - 1)


def nested(inner: Place, outer: Place) -> Place:
    """The file's place after two steps: it lies at `inner` in the first one's result, and that lies at `outer`."""
    left, top, right, bottom = outer
    x1, y1, x2, y2 = inner
    width, height = right - left, bottom - top
    return left + x1 * width, top + y1 * height, left + x2 * width, top + y2 * height


def pixel_maps(batch: Mapping[str, Tensor]) -> list[PixelMap]:
    """One for each sample of an evaluation batch."""
    sizes = on_host(batch[SIZE]).tolist()
    original_sizes = on_host(batch[ORIGINAL_SIZE]).tolist()
    boxes = _places(batch[ORIGINAL_BOX]) if ORIGINAL_BOX in batch else [WHOLE_SAMPLE] * len(sizes)
    if any(math.isnan(box[0]) for box in boxes):
        raise BadArgument(
            "predictions cannot be mapped back to the file's pixels, because the eval_transform or the recipe's"
            " evaluation_step moves the image in a way that cannot be followed, such as a rotation or a crop that"
            " depends on the content. Crop, pad, resize and flip in the evaluation_step of a recipe, with its"
            " `cropped`, `resized` and `flipped`, and leave only changes of colour to the eval_transform"
        )
    return [
        PixelMap(tuple(size), tuple(original_size), box)
        for size, original_size, box in zip(sizes, original_sizes, boxes, strict=True)
    ]


def _places(boxes: Tensor) -> list[Place]:
    if boxes.element_size() < 4:
        raise BadArgument(
            f"predictions cannot be mapped back exactly, because the batch's {ORIGINAL_BOX!r} was rounded to"
            f" {boxes.dtype}. Cast only the batch's images, or use mixed precision"
        )
    return [tuple(box) for box in on_host(boxes).tolist()]


def _beside(tensor: Tensor, other: Tensor) -> Tensor:
    return tensor.to(other.device, non_blocking=other.is_cuda)
