"""The base of the stereo recipes."""

from typing import ClassVar

import numpy as np

from visionfeed.core.samples import moving
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Kind, Sample
from visionfeed.core.samples.recipe import Recipe, fields_of
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Size, planar, size_of
from visionfeed.imaging.camera import Camera, cropped_camera
from visionfeed.imaging.geometry import Window

# What the dataset adds to a sample for the recipes that ask for it. Neither reaches a batch.
READ_NEIGHBORS = "read_neighbors"  # a function from a view's name to that camera's neighbouring frames [F, H, W, 3]
RIGHT_DISPARITY = "right_disparity"

TWINS = {key: f"{key}_augmented" for key in ("left", "right", "neighbors")}  # the key of each one's recoloured copy


class StereoRecipe(Recipe):
    """Base of the stereo recipes. A sample has `left`, `right` and `camera`, which is None without calibration.

    Both views are first resized to `size`. In evaluation it also has any true `depth` or `disparity`, which stays at
    the file's size.
    """

    size: Size = (256, 512)
    field_kinds = {"left": Kind.IMAGE, "right": Kind.IMAGE}
    _trains_on_disparity: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_size()

    def _check_size(self) -> None:
        holds = isinstance(self.size, tuple | list) and len(self.size) == 2 and min(self.size) > 0
        require(holds, "size", self.size, "(height, width)")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        height, width = self.size
        sample = moving.resized(sample, fields_of(self), (height, width))
        return sample | {key: planar(sample[key]) for key in fields_of(self).keys_of(sample, Kind.IMAGE)}

    def training_step(self, sample: Sample, context: Context) -> Sample:
        left, right, camera = self.augment(sample["left"], sample["right"], sample["camera"], context.rng)
        return sample | {"left": left, "right": right, "camera": camera}

    def augment(
        self, left: Array, right: Array, camera: Camera | None, rng: np.random.Generator
    ) -> tuple[Array, Array, Camera | None]:
        """A simpler `training_step`: a training pair, and the camera that is true for it."""
        raise self._lacks_augment()

    def least_size(self, training: bool) -> Size | None:
        return 2 * self.size[0], 2 * self.size[1]

    def resized(self, sample: Sample, size: Size) -> Sample:
        moved = super().resized(sample, size)
        if camera := sample.get("camera"):
            return moved | {"camera": camera.resized(size_of(sample["left"]), size)}
        return moved

    def cropped(self, sample: Sample, window: Window) -> Sample:
        moved = super().cropped(sample, window)
        if camera := sample.get("camera"):
            moved["camera"] = cropped_camera(camera, window)
        return moved

    def flipped(self, sample: Sample) -> Sample:
        """The views change places too, which keeps disparities positive."""
        moved = super().flipped(sample)
        if "right" in moved:
            moved["left"], moved["right"] = moved["right"], moved["left"]
        if camera := sample.get("camera"):
            moved["camera"] = camera.mirrored(sample["left"].shape[1])
        return moved

    def _fixed_settings(self, training: bool) -> object:
        return tuple(self.size)

    # What the recipe needs of the data.

    @property
    def _neighbor_offsets(self) -> tuple[int, ...]:
        """A recipe with neighbouring frames can train on one camera's video."""
        return ()

    @property
    def _uses_right_views(self) -> bool:
        return True

    @property
    def _needs_right_disparity(self) -> bool:
        return False
