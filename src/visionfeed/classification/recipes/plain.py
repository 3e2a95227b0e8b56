"""No augmentation."""

from dataclasses import dataclass

from visionfeed.classification.recipes.base import ClassificationRecipe
from visionfeed.core.samples.plain import Unaugmented


@dataclass(frozen=True, kw_only=True)
class Plain(Unaugmented, ClassificationRecipe):
    """Resize if asked to, and normalise. It is the base for a `transform` that does all the augmentation.

    Args:
        size: The side, or the (height, width), of every image. Default: each keeps its own.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """
