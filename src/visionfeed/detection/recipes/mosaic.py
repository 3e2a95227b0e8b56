"""YOLO's geometry: one image or four on a canvas, seen through an affine map. The canvas is only imagined."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from visionfeed.core.samples.fields import Fields, Sample
from visionfeed.core.samples.moving import pasted
from visionfeed.core.samples.objects import Source, with_objects
from visionfeed.imaging.affine import Affine, box_of, pixels_in, stretching
from visionfeed.imaging.arrays import Array, Fill, Size, size_of
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.placement import Placement

GREY: Fill = (114, 114, 114)

# A box stays if it exceeds the first two, and has not been cut to an aspect ratio of the third.
LEAST_SIDE = 2  # pixels
_LEAST_VISIBLE = 0.1  # of its area on the canvas
_MOST_ELONGATED = 100
_LEAST_VISIBLE_OF_SHAPE = 0.01  # the box around a thin shape loses most of its area by a mere turn


def long_side_to(size: Size, long_side: int) -> Size:
    """The short side is rounded up."""
    height, width = size
    return math.ceil(height * long_side / max(size)), math.ceil(width * long_side / max(size))


def centered(size: Size, side: int) -> Window:
    """The place of an image in the middle of a square. An odd pixel of padding goes to the bottom or the right."""
    height, width = size
    return Window((side - height) // 2, (side - width) // 2, height, width)


class Scene(NamedTuple):
    """A mosaic's tiles are numbered 0 to 3 in reading order. A single image is tile 0."""

    side: int  # of the output, and the long side of each tile
    junction: tuple[int, int] | None  # the row and column at which four tiles meet; None for a single image
    matrix: Affine  # from the canvas to the output
    scale: float  # that the matrix includes

    @property
    def canvas_size(self) -> Size:
        side = 2 * self.side if self.junction else self.side
        return side, side

    def place(self, tile: int, image_size: Size) -> Window:
        """Where a tile lies on the canvas, which it may overhang."""
        height, width = long_side_to(image_size, self.side)
        if self.junction is None:
            return centered((height, width), self.side)
        row, column = self.junction
        is_below, is_right = divmod(tile, 2)
        return Window(row if is_below else row - height, column if is_right else column - width, height, width)

    def placement(self, tile: int, image_size: Size) -> Placement:
        place = self.place(tile, image_size)
        onto_canvas = stretching(image_size, place)
        window = onto_canvas.inverse().box(box_of(place.clip(self.canvas_size)))
        return Placement(self.matrix @ onto_canvas, image_size, (self.side, self.side), window)

    def other_tiles(self) -> list[int]:
        """The tiles besides the first that can reach into the output. The rest need not be decoded."""
        if self.junction is None:
            return []
        square = self.side, self.side
        reaches = {tile: pixels_in(self.matrix.box(box_of(self.place(tile, square)))) for tile in (1, 2, 3)}
        return [tile for tile, reach in reaches.items() if all(reach.clip(square).size)]


def render(scene: Scene, tiles: Mapping[int, Sample], fields: Fields, fill: Fill) -> Sample:
    """The scene as one sample, without the objects of which too little is left."""
    sources = [(sample, scene.placement(tile, size_of(sample["image"]))) for tile, sample in tiles.items()]
    whole, on_canvas = _scaled_sides(sources, scene)
    result = pasted(sources, fields, fill)
    boxes = result["boxes"]
    sides = np.array([boxes[:, 2:] - boxes[:, :2], whole, on_canvas])
    sides.sort()
    areas, _, canvas_areas = sides[..., 0] * sides[..., 1]
    is_elongated, was_elongated, _ = sides[..., 1] >= _MOST_ELONGATED * sides[..., 0]
    is_sliver = is_elongated & ~was_elongated  # a wire or a pole is none
    least_visible = _LEAST_VISIBLE_OF_SHAPE if "masks" in result or "oriented_boxes" in result else _LEAST_VISIBLE
    is_visible = (areas > least_visible * canvas_areas) & (canvas_areas > 0)
    return with_objects(result, fields, (sides[0, :, 0] > LEAST_SIDE) & is_visible & ~is_sliver)


def _scaled_sides(sources: list[Source], scene: Scene) -> tuple[Array, Array]:
    """Of each box at the output's scale, before any turn: in all, and of its part on the canvas."""
    from_output = scene.matrix.inverse()
    boxes = np.concatenate([(from_output @ place.matrix).boxes(sample["boxes"]) for sample, place in sources])
    both = np.array([boxes, np.minimum(np.maximum(boxes, 0), scene.canvas_size[0])])
    whole, on_canvas = (both[..., 2:] - both[..., :2]) * scene.scale
    return whole, on_canvas
