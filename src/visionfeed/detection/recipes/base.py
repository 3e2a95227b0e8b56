"""The base of the detection recipes."""

from functools import cached_property

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Kind, Sample
from visionfeed.core.samples.moving import resized
from visionfeed.core.samples.objects import require_shapes_moved, with_objects
from visionfeed.core.samples.recipe import Recipe, fields_of
from visionfeed.detection.recipes.matching import VARIANCES, Matcher
from visionfeed.detection.recipes.priors import Priors, resolve_priors
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.geometry import bilinear_window


class DetectionRecipe(Recipe):
    """Base of the detection recipes. A sample has `image`, and `boxes` with their `labels` and `difficult` flags."""

    priors: str | Priors = "ssd300_voc"
    matching: bool = False
    iou_threshold: float = 0.5
    variances: tuple[float, float] = VARIANCES
    field_kinds = {
        "image": Kind.IMAGE,
        "boxes": Kind.BOXES,
        "labels": Kind.PER_OBJECT,
        "difficult": Kind.PER_OBJECT,
        "masks": Kind.MASKS,
        "keypoints": Kind.KEYPOINTS,
        "oriented_boxes": Kind.ORIENTED_BOXES,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_priors(self.priors)
        require(0 < self.iou_threshold <= 1, "iou_threshold", self.iou_threshold, "above 0 and at most 1")
        require(
            len(self.variances) == 2 and min(self.variances) > 0, "variances", self.variances, "two positive numbers"
        )

    def training_step(self, sample: Sample, context: Context) -> Sample:
        image, boxes, kept = self.augment(sample["image"], sample["boxes"], context.rng)
        sample = with_objects(sample, fields_of(self), kept)
        augmented = sample | {"image": image, "boxes": boxes}
        require_shapes_moved(sample, augmented, fields_of(self), f"{type(self).__name__}.augment")
        return augmented

    def evaluation_step(self, sample: Sample) -> Sample:
        """Resize to `eval_size`: the image as `cv2.resize` does, without antialiasing."""
        return resized(sample, fields_of(self), self.eval_size(sample[ORIGINAL_SIZE]), bilinear_window)

    def augment(self, image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """A simpler `training_step`: the image, the boxes that are left, and their positions among those given."""
        raise self._lacks_augment()

    def eval_size(self, size: Size) -> Size:
        """The size at which an image is evaluated."""
        return size

    def _evaluated_box(self, box: Array, size: Size) -> Array:
        """A box in fractions of an image of this size, as fractions of what evaluation makes of that image."""
        return box

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(resolve_priors(self.priors).boxes, self.iou_threshold, self.variances)
