"""A photo to draw a prediction on."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from visionfeed.drawing.grid import is_light, shortened
from visionfeed.imaging.arrays import Array, Color

_LEAST_SIDE = 320  # a smaller photo is enlarged, or the text would hide it
_DARK = (30, 30, 30)


class Photo:
    """Lines and text grow with the photo. Positions are in the pixels of the image that was given."""

    def __init__(self, image: Array) -> None:
        height, width = image.shape[:2]
        self._zoom = math.ceil(_LEAST_SIDE / max(height, width))
        size = width * self._zoom, height * self._zoom
        self._image = Image.fromarray(image).resize(size, Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self._image)
        text_height = max(12, round(math.sqrt(size[0] * size[1]) / 40))
        font_file = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's own has few letters
        self._font = ImageFont.truetype(font_file, text_height)
        self._margin = text_height // 5
        self._tag_height = sum(self._font.getmetrics()) + self._margin

    def box(self, corners: Array, color: Color) -> None:
        left, right = sorted(corners[[0, 2]] * self._zoom)
        top, bottom = sorted(corners[[1, 3]] * self._zoom)
        self._pen.rectangle((left, top, right, bottom), outline=color, width=self._margin)

    def polygon(self, corners: Array, color: Color) -> None:
        points = self._on_photo(corners)
        self._pen.line([*points, *points[:2]], color, self._margin, joint="curve")

    def dots(self, points: Array, color: Color) -> None:
        for point in self._on_photo(points):
            self._pen.circle(point, 1.5 * self._margin, color, outline="white")

    def name_box(self, corners: Array, text: str, color: Color) -> None:
        """Above the box, so as not to hide a small object."""
        left, top = corners[:2] * self._zoom
        self._tag(left, top - self._tag_height, text, color)

    def caption(self, lines: Sequence[str], colors: Sequence[Color] | None = None) -> None:
        """Lines in the top left corner, as many as fit."""
        most = max(1, self._image.height // self._tag_height)
        for row, line in enumerate(lines[:most]):
            self._tag(0, row * self._tag_height, line, colors[row] if colors else _DARK)

    def pixels(self) -> Array:
        return np.asarray(self._image)

    def _on_photo(self, points: Array) -> list[tuple[float, float]]:
        """Without those that a diverged network has put far away."""
        near = points[(np.abs(points) < 10 * max(self._image.size)).all(axis=1)]
        return [(x, y) for x, y in (near * self._zoom).tolist()]

    def _tag(self, left: float, top: float, text: str, color: Color) -> None:
        """Text on a patch of colour, moved inside the photo if need be."""
        text = shortened(text, 60)
        width = self._font.getlength(text) + 2 * self._margin
        left = max(0, min(left, self._image.width - width))
        top = max(0, top)
        self._pen.rectangle((left, top, left + width, top + self._tag_height), fill=color)
        text_color = "black" if is_light(color) else "white"
        self._pen.text((left + self._margin, top + self._margin // 2), text, text_color, self._font)
