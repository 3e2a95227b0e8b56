"""No augmentation."""

from dataclasses import dataclass

from visionfeed.core.samples.plain import Unaugmented
from visionfeed.core.samples.recipe import Channels
from visionfeed.stereo.recipes.base import StereoRecipe


@dataclass(frozen=True, kw_only=True)
class Plain(Unaugmented, StereoRecipe):
    """Resize if asked to, and normalise. It is the base for a `transform` that does all the augmentation.

    Args:
        size: The side, or the (height, width), of every image. Default: each keeps its own.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)
