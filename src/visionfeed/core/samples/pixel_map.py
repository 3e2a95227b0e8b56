"""The way from an evaluation sample back to the pixels of its file.

A sample's `original_box` says where the file's whole image lies in it: x1, y1, x2, y2 as fractions of the sample's
width and height. It is inside 0..1 for a letterbox and overhangs for a crop. Being fractions, it stays true through any
resize, and a sample that was only resized needs none.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.core.samples.fields import ORIGINAL_BOX, ORIGINAL_SIZE, SIZE
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.boxes import corner_scale

WHOLE_SAMPLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class PixelMap:
    size: Size
    original_size: Size
    original_box: tuple[float, ...] = WHOLE_SAMPLE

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
        if self.original_box == WHOLE_SAMPLE:
            return F.interpolate(maps[None], self.original_size, mode="bilinear")[0]
        left, top, right, bottom = self.original_box
        # A sampling grid runs from -1 to 1 in both pictures.
        matrix = maps.new_tensor([[right - left, 0, left + right - 1], [0, bottom - top, top + bottom - 1]])
        grid = F.affine_grid(matrix[None], [1, len(maps), *self.original_size], align_corners=False)
        return F.grid_sample(maps[None], grid, padding_mode="border", align_corners=False)[0]


def pixel_maps(batch: Mapping[str, Tensor]) -> list[PixelMap]:
    """One for each sample of an evaluation batch."""
    sizes = batch[SIZE].tolist()
    original_sizes = batch[ORIGINAL_SIZE].tolist()
    boxes = batch.get(ORIGINAL_BOX, torch.tensor([WHOLE_SAMPLE] * len(sizes))).tolist()
    return [
        PixelMap(tuple(size), tuple(original_size), tuple(box))
        for size, original_size, box in zip(sizes, original_sizes, boxes, strict=True)
    ]
