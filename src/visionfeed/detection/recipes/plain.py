"""No augmentation."""

from dataclasses import dataclass

from visionfeed.core.samples.plain import Unaugmented
from visionfeed.detection.recipes.base import DetectionRecipe
from visionfeed.detection.recipes.priors import Priors


@dataclass(frozen=True, kw_only=True)
class Plain(Unaugmented, DetectionRecipe):
    """Resize if asked to, and normalise. It is the base for a `transform` that does all the augmentation.

    Args:
        size: The side, or the (height, width), of every image. Default: each keeps its own.
        matching: Whether batches have SSD's targets for each prior.
        priors: A preset's name, or your own. Images should have their size.
        mean: Subtracted from each channel, on the scale 0..1.
        std: Divides each channel, on the scale 0..1.
    """

    matching: bool = False
    priors: str | Priors = "ssd300_voc"
