"""The way from an evaluation sample back to the pixels of its file.

A sample's `original_box` says where the file's whole image lies in it: x1, y1, x2, y2 as fractions of the sample's
width and height. It is inside 0..1 for a letterbox and overhangs for a crop. Being fractions, it stays true through any
resize, and a sample that was only resized needs none. It is NaN after a user's step that could not be followed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.core.samples.fields import ORIGINAL_BOX, ORIGINAL_SIZE, SIZE
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.boxes import corner_scale

Place = tuple[float, ...]  # an `original_box`

WHOLE_SAMPLE: Place = (0.0, 0.0, 1.0, 1.0)
UNKNOWN_PLACE: Place = (math.nan,) * 4


@dataclass(frozen=True)
class PixelMap:
    size: Size
    original_size: Size
    original_box: Place = WHOLE_SAMPLE

    @property
    def width_in_original_pixels(self) -> float:
        left, _, right, _ = self.original_box
        return self.original_size[1] / abs(right - left)

    def boxes_to_original(self, boxes: Tensor) -> Tensor:
        """Corners [G, 4] in the sample's pixels to corners in the file's, clipped to the image."""
        left, top, right, bottom = self.original_box
        fractions = boxes / boxes.new_tensor(corner_scale(self.size))
        origin = boxes.new_tensor([left, top])
        extent = boxes.new_tensor([right - left, bottom - top])
        corners = (fractions.reshape(-1, 2, 2) - origin) / extent
        corners = corners.sort(dim=1).values  # a flip has exchanged them
        return corners.reshape(-1, 4).clamp(0, 1) * boxes.new_tensor(corner_scale(self.original_size))

    def maps_to_original(self, maps: Tensor) -> Tensor:
        """Float maps [C, h, w] that cover the sample, resampled to the file's size.

        Pixels that a crop has cut off get the nearest value that is known.
        """
        if self.original_box == WHOLE_SAMPLE and maps.shape[1:] == self.original_size:
            return maps
        if self.original_box == WHOLE_SAMPLE:
            return F.interpolate(maps[None], self.original_size, mode="bilinear")[0]
        left, top, right, bottom = self.original_box
        # A sampling grid runs from -1 to 1 in both pictures.
        matrix = maps.new_tensor([[right - left, 0, left + right - 1], [0, bottom - top, top + bottom - 1]])
        grid = F.affine_grid(matrix[None], [1, len(maps), *self.original_size], align_corners=False)
        return F.grid_sample(maps[None], grid, padding_mode="border", align_corners=False)[0]

    def labels_to_original(self, labels: Tensor) -> Tensor:
        """As `maps_to_original`, for labels [h, w]: each of the file's pixels gets the label under its centre."""
        left, top, right, bottom = self.original_box
        rows = _nearest(top, bottom, self.original_size[0], labels.shape[0])
        columns = _nearest(left, right, self.original_size[1], labels.shape[1])
        return labels[rows.to(labels.device)][:, columns.to(labels.device)]


def nested(inner: Place, outer: Place) -> Place:
    """The file's place after two steps: it lies at `inner` in the first one's result, and that lies at `outer`."""
    left, top, right, bottom = outer
    x1, y1, x2, y2 = inner
    width, height = right - left, bottom - top
    return left + x1 * width, top + y1 * height, left + x2 * width, top + y2 * height


def pixel_maps(batch: Mapping[str, Tensor]) -> list[PixelMap]:
    """One for each sample of an evaluation batch."""
    sizes = batch[SIZE].tolist()
    original_sizes = batch[ORIGINAL_SIZE].tolist()
    boxes = batch.get(ORIGINAL_BOX, torch.tensor([WHOLE_SAMPLE] * len(sizes))).tolist()
    if any(math.isnan(box[0]) for box in boxes):
        raise BadArgument(
            "predictions cannot be mapped back to the file's pixels, because the eval_transform or the recipe's"
            " evaluation_step moves the image in a way that cannot be followed. Crop, pad, resize and flip in the"
            " evaluation_step of a recipe, with its `cropped`, `resized` and `flipped`, and leave only changes of"
            " colour to the eval_transform"
        )
    return [
        PixelMap(tuple(size), tuple(original_size), tuple(box))
        for size, original_size, box in zip(sizes, original_sizes, boxes, strict=True)
    ]


def _nearest(start: float, stop: float, count: int, length: int) -> Tensor:
    """Along one axis: which of the sample's `length` pixels lies under each of the file's `count`."""
    centres = (torch.arange(count, dtype=torch.float64) + 0.5) / count
    return ((start + centres * (stop - start)) * length).long().clamp(0, length - 1)
