"""The mean and standard deviation of each channel, over many images."""

from dataclasses import dataclass

import cv2
import numpy as np

from visionfeed.core.samples.fields import USUAL_FIELDS, Kind, Sample
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array


@dataclass(frozen=True)
class Moments:
    """Of each channel, in float64 and without NaN. Adding two loses nothing to cancellation (Chan et al., 1979)."""

    count: Array | int = 0
    mean: Array | float = 0.0
    squares: Array | float = 0.0  # summed over the distances from the mean

    @classmethod
    def of(cls, sample: Sample, has_bands: bool = False) -> "Moments":
        """Bands keep their units. Otherwise uint8 counts as 0..1."""
        images = [sample[key] for key in USUAL_FIELDS.keys_of(sample, Kind.IMAGE)]
        units = [255 if image.dtype == np.uint8 and not has_bands else 1 for image in images]
        return sum(map(cls.of_image, images, units), cls())

    @classmethod
    def of_image(cls, image: Array, unit: float = 1) -> "Moments":
        require(image.ndim == 3, "an image's shape", list(image.shape), "[C, H, W]")
        if image.dtype == np.uint8 and len(image) == 3 and not image.flags.c_contiguous:
            mean, std = (values[:, 0] for values in cv2.meanStdDev(image.transpose(1, 2, 0)))
            count = np.full(3, image[0].size)
        else:
            count, mean, std = np.transpose([_of_plane(plane) for plane in image])
        return cls(count, mean / unit, (std / unit) ** 2 * count)

    def __add__(self, other: "Moments") -> "Moments":
        count, step = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        return Moments(count, self.mean + step * share, self.squares + other.squares + step**2 * self.count * share)

    def mean_and_std(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Both are 0 for a channel without any value."""
        require(np.ndim(self.count) > 0, "the number of images", 0, "1 or more, under image or left or right")
        std = np.sqrt(self.squares / np.maximum(self.count - 1, 1))
        return tuple(np.asarray(self.mean).tolist()), tuple(std.tolist())


def _of_plane(plane: Array) -> tuple[int, float, float]:
    if plane.dtype.name in ("uint8", "uint16", "int16"):  # whose sums are exact
        mean, std = cv2.meanStdDev(plane)
        return plane.size, mean.item(), std.item()
    values = plane[~np.isnan(plane)].astype(np.float64)
    return (values.size, values.mean(), values.std()) if values.size else (0, 0, 0)
