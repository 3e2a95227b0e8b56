"""The base of the classification recipes."""

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Kind, Sample
from visionfeed.core.samples.recipe import Recipe
from visionfeed.core.samples.returned import check_image
from visionfeed.imaging.arrays import Array, channels_first

PARTNER_LABEL = "partner_label"
PARTNER_WEIGHT = "partner_weight"
SMOOTHING = "smoothing"


class ClassificationRecipe(Recipe):
    """Base of the classification recipes. A sample has `image`, and `label` or else a multi-label `target`.

    A training step may add the numbers `partner_label` and `partner_weight` (the partner's share of the image), or
    `smoothing`, or all three. The batch then has `target` in their place: the mixed, smoothed label.
    """

    field_kinds = {"image": Kind.IMAGE, "label": Kind.PLAIN}

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        image = self.prepare(sample["image"], training)
        check_image(channels_first(image), "a recipe", self._layout)
        return sample | {"image": image}

    def training_step(self, sample: Sample, context: Context) -> Sample:
        return sample | {"image": self.augment(sample["image"], context.rng)}

    def prepare(self, image: Array, training: bool) -> Array:
        """A simpler `fixed_step`, on the image alone. Unless there is an `evaluation_step`, evaluation is only this."""
        return image

    def augment(self, image: Array, rng: np.random.Generator) -> Array:
        """A simpler `training_step`, on the prepared image alone."""
        raise self._lacks_augment()
