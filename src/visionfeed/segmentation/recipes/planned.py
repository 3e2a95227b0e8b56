"""The base of the built-in recipes. Each draws a plan, then resamples only the pixels that the plan keeps."""

from abc import abstractmethod

import numpy as np

from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import MAP_KINDS, Sample
from visionfeed.core.samples.recipe import fields_of, is_users_own
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.geometry import Rounding, Window, nearest_window
from visionfeed.imaging.placement import Placement
from visionfeed.segmentation.edges import find_edges, margin
from visionfeed.segmentation.recipes.base import SegmentationRecipe, Segmented


class PlannedRecipe(SegmentationRecipe):
    """It resizes maps with the published code's own rounding. Any other field of a subclass follows as usual."""

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)
        return self._augmented(sample, context.rng)

    def augment(self, image: Array, mask: Array, rng: np.random.Generator) -> Segmented:
        sample = self._augmented({"image": image, "mask": mask}, rng)
        return Segmented(sample["image"], sample["mask"], sample.get("edge"))

    @abstractmethod
    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample: ...

    def _window_of_maps(
        self, sample: Sample, size: Size, window: Window, rounding: Rounding, mirror: bool = False
    ) -> Sample:
        """A window of each map as it would be at this size and, if the recipe has edges, of that mask's edges."""
        keys = fields_of(self).keys_of(sample, *MAP_KINDS)
        if not self.edges:
            return {key: nearest_window(sample[key], size, window, rounding, mirror) for key in keys}
        around = window.grow(margin(self.edge_width)).clip(size)
        maps = {key: nearest_window(sample[key], size, around, rounding, mirror) for key in keys}
        maps["edge"] = find_edges(maps["mask"], self.edge_width, self.ignore_aware_edges)
        inside = window.within(around).slices
        return {key: wider[inside] for key, wider in maps.items()}

    def _padded(self, sample: Sample, place: Window, size: Size) -> Sample:
        """The sample at its place on a canvas of this size."""
        if place.size == size:
            return sample
        return self._moved(sample, Placement.of(place.size, Window(0, 0, *size).within(place)))
