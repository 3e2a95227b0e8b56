"""Images whose channels are bands: any number of them, at the depth that the files have."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from visionfeed.errors import DatasetError, StrPath
from visionfeed.imaging.arrays import Array, Fill, has_bands, planar
from visionfeed.imaging.raster import described

_KEPT_TYPES = {"bool": "uint8", "int8": "int16", "uint8": "uint8", "int16": "int16", "uint16": "uint16"}
_LARGEST = 1e30  # beyond it lie infinity, and the values by which GDAL and netCDF mark gaps without saying so
_STRETCH = 1, 99  # the percentiles that a picture shows as black and white
_SIDE_FOR_STRETCH = 256


class Layout(NamedTuple):
    """What a file holds."""

    bands: int
    dtype: str  # as a sample has it: uint8, uint16, int16 or float32

    @classmethod
    def of(cls, bands: int, stored: np.dtype[Any]) -> "Layout":
        return cls(bands, _KEPT_TYPES.get(stored.name, "float32"))

    def __str__(self) -> str:
        return described(*self)


RGB = Layout(3, "uint8")


@dataclass(frozen=True)
class Bands:
    """How all images of a dataset are read, and their statistics in the files' units, if those are known yet."""

    layout: Layout
    chosen: tuple[int, ...]
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    def __str__(self) -> str:
        is_whole = self.chosen == tuple(range(self.layout.bands))
        return str(self.layout) if is_whole else f"{list(self.chosen)} of their {self.layout}"

    @property
    def fill(self) -> Fill:
        """The values nearest to the mean that the images can hold."""
        if self.layout.dtype == "float32":
            return self.mean
        limits = np.iinfo(self.layout.dtype)
        return tuple(min(max(round(mean), limits.min), limits.max) for mean in self.mean)

    def taken_from(self, stored: Array, no_data: float | None, path: StrPath) -> Array:
        """A planar [H, W, C]. Gaps get the mean. Until that is known they are NaN, in float32."""
        layout = Layout.of(stored.shape[2], stored.dtype)
        if layout != self.layout:
            cause = f"has {layout}, and the training images have {self.layout}"
            raise DatasetError(path, cause, "Save all images with the same bands and number type", "other bands")
        if self.chosen != tuple(range(layout.bands)):
            stored = stored.transpose(2, 0, 1)[list(self.chosen)].transpose(1, 2, 0)
        with np.errstate(over="ignore"):
            image = planar(stored.astype(layout.dtype, copy=False))
        gaps = gaps_in(image, no_data)
        if gaps is None:
            return image
        fill = np.array(self.fill, image.dtype) if self.mean else np.float32(np.nan)
        return planar(np.where(gaps, fill, image))


def gaps_in(image: Array, no_data: float | None = None) -> Array | None:
    """True at each value that is no measurement. None if there is no such value."""
    is_float = image.dtype.kind == "f"
    if no_data is None and not is_float:
        return None
    low, high = float(image.min()), float(image.max())  # NaN, if any value is
    has_extremes = not (low > -_LARGEST and high < _LARGEST)
    if not has_extremes and (no_data is None or not low <= np.float32(np.clip(no_data, -_LARGEST, _LARGEST)) <= high):
        return None
    gaps = ~(np.abs(image) < _LARGEST) if has_extremes else np.zeros_like(image, bool)
    if no_data is not None and abs(no_data) < _LARGEST:
        gaps |= image == np.float32(no_data)
    return gaps if gaps.any() else None


def for_the_eye(image: Array) -> Array:
    """RGB uint8 [H, W, 3] of any image [H, W, C]: its first three bands, each stretched to its own range."""
    if not has_bands(image):
        return np.ascontiguousarray(image)
    shown = [_stretched(image[..., band]) for band in range(min(image.shape[2], 3))]
    return cv2.merge([shown[band % len(shown)] for band in range(3)])


def _stretched(band: Array) -> Array:
    band = np.where(np.abs(band.astype(np.float32)) < _LARGEST, band, np.nan).astype(np.float32)
    step = max(1, min(band.shape) // _SIDE_FOR_STRETCH)
    some = band[::step, ::step]
    if np.isnan(some).all():
        return np.zeros(band.shape, np.uint8)
    values = some[np.abs(some - np.roll(some, 1, axis=1)) > 0]  # without flat areas, which may be padding
    low, high = np.percentile(values, _STRETCH) if values.size else (0, 0)
    if low == high:  # as for stripes, or for a few stars
        low, high = np.nanmin(band), np.nanmax(band)
    levels = (band - low) / (high - low or 1) * 255
    return np.asarray(np.nan_to_num(levels).clip(0, 255).round(), np.uint8)
