"""The base of the detection recipes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Kind, Sample
from visionfeed.core.samples.following import require_shapes_moved
from visionfeed.core.samples.moving import moved, resized
from visionfeed.core.samples.objects import with_objects
from visionfeed.core.samples.recipe import Recipe, fields_of
from visionfeed.detection.recipes.matching import VARIANCES, Matcher
from visionfeed.detection.recipes.priors import Priors, resolve_priors
from visionfeed.detection.recipes.small_objects import require_visible_objects
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.decode import as_if_decoded
from visionfeed.imaging.geometry import Window, bilinear_window
from visionfeed.imaging.placement import Placement
from visionfeed.imaging.windows import start_within


class Limits(NamedTuple):
    """How small a recipe makes objects."""

    size: int  # its argument of that name
    least_side: float = 1  # an object is lost unless both its sides have more pixels than this
    zoom: float = 1  # how much larger objects usually are in training than in evaluation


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
        size = self._scaled_size(sample[ORIGINAL_SIZE])
        return self._at_least_a_tile(resized(self._reduced(sample), fields_of(self), size, bilinear_window))

    def augment(self, image: Array, boxes: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """A simpler `training_step`: the image, the boxes that are left, and their positions among those given."""
        raise self._lacks_augment()

    @property
    def _limits(self) -> Limits | None:
        return None

    def _check_data(self, dataset: Any, global_batch_size: int) -> None:
        require_visible_objects(dataset)

    def _reduced(self, sample: Sample) -> Sample:
        """A large JPEG comes averaged down. Any other picture is too, or it alone would alias in `cv2.resize`."""
        image = sample["image"]
        small = image if self._bands or self._tile else as_if_decoded(image, self.least_size(training=False))
        if small is image:
            return sample
        return moved(sample, fields_of(self), Placement.of(size_of(image), size=size_of(small)), made={"image": small})

    def _at_least_a_tile(self, sample: Sample) -> Sample:
        """With tiles, a smaller image is padded as in training."""
        size = size_of(sample["image"])
        height, width = map(max, size, self._tile_size or size)
        if (height, width) == size:
            return sample
        top, left = start_within(size[0], height, 0), start_within(size[1], width, 0)
        return self.cropped(sample, Window(top, left, height, width))

    def _evaluated_boxes(self, boxes: Array, size: Size) -> Array:
        """Boxes in fractions of an image of this size, as fractions of what evaluation makes of that image."""
        return boxes

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(resolve_priors(self.priors), self.iou_threshold, self.variances)
