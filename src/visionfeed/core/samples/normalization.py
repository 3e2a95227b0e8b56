"""The normalisation that a user's pipeline brings, which takes the place of the recipe's."""

from typing import NamedTuple

import numpy as np

from visionfeed.errors import BadArgument
from visionfeed.imaging.bands import RGB, Layout

Numbers = tuple[float, ...]


class Normalization(NamedTuple):
    """Each value becomes (value - mean) / std. One number stands for all channels."""

    mean: Numbers = (0.0,)
    std: Numbers = (1.0,)
    of_full_range: bool = False  # whether both are fractions of the largest value of the images' type
    per_image: str = ""  # a method that measures each image. `mean` and `std` then only serve to show it.

    def __str__(self) -> str:
        return f"normalization={self.per_image!r}" if self.per_image else f"mean={self.mean}, std={self.std}"

    def then(self, mean: Numbers, std: Numbers) -> "Normalization":
        """Followed by another."""
        both = np.add(self.mean, np.multiply(mean, self.std)), np.multiply(self.std, std)
        return self._replace(mean=tuple(both[0].tolist()), std=tuple(both[1].tolist()))

    def in_pixels(self, layout: Layout) -> tuple[Numbers, Numbers]:
        """The mean and the std of each channel, in the images' own units."""
        if not {len(self.mean), len(self.std)} <= {1, layout.bands}:
            raise BadArgument(
                f"the images have {layout.bands} channels, and the pipeline's Normalize has {len(self.mean)}. Give it"
                " a mean and a std for each, or leave it out, so that the recipe normalises"
            )
        unit = np.iinfo(layout.dtype).max if self.of_full_range and layout.dtype != "float32" else 1
        mean, std = (np.broadcast_to(values, layout.bands) * unit for values in (self.mean, self.std))
        return tuple(mean.tolist()), tuple(std.tolist())

    def is_like(self, other: "Normalization") -> bool:
        counts = {len(values) for values in (self.mean, self.std, other.mean, other.std)}
        if len(counts - {1}) > 1:
            return False
        layout = RGB._replace(bands=max(counts))
        return self.per_image == other.per_image and np.allclose(self.in_pixels(layout), other.in_pixels(layout))
