"""What the recipes of all tasks share."""

from abc import ABC
from dataclasses import fields, is_dataclass
from functools import cached_property

import numpy as np

from visionfeed.errors import require
from visionfeed.imaging.arrays import Color

Channels = tuple[float, float, float]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Recipe(ABC):  # noqa: B024 - each task adds the abstract methods
    """Finishing turns each channel into (pixel / 255 - mean) / std."""

    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        require(len(self.mean) == 3 and all(0 <= m <= 1 for m in self.mean), "mean", self.mean, "3 numbers in 0..1")
        require(len(self.std) == 3 and all(0 < s <= 1 for s in self.std), "std", self.std, "3 numbers in 0..1, above 0")

    def settings(self) -> dict[str, str]:
        """The recipe's name and arguments as text, by which a checkpoint notices a change."""
        names = [field.name for field in fields(self)] if is_dataclass(self) else sorted(vars(self).keys() - {"fill"})
        values = {
            name: repr(getattr(self, name)).replace("[", "(").replace("]", ")") for name in names if name[0] != "_"
        }
        return {"recipe": type(self).__name__, **values}

    @cached_property
    def fill(self) -> Color:
        """The colour of a recipe's own padding."""
        red, green, blue = (round(255 * mean) for mean in self.mean)
        return red, green, blue


def pick(rng: np.random.Generator, low: int, high: int) -> int:
    """An integer from `low` to `high`, both included. Four times faster than `rng.integers`."""
    return low + int(rng.random() * (high - low + 1))
