"""The protocol of all recipes: three steps, each of which takes a sample and returns one."""

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np

from visionfeed.core.origin import is_built_in
from visionfeed.core.samples import moving
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import USUAL_FIELDS, Fields, Kind, Sample
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array, Fill, Size
from visionfeed.imaging.bands import RGB, Bands, Layout
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.placement import Placement

Channels = tuple[float, ...]

FIXED_STEPS = "fixed_step", "prepare"  # the methods whose results are cached

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Recipe(ABC):
    """A sample is a dict of read-only arrays. Finishing turns each channel into (pixel / 255 - mean) / std.

    With `bands`, the steps run on a copy that has the settings of `without_rgb`, and whose `mean`, `std` and `fill`
    are in the files' units. Finishing is then (value - mean) / std.
    """

    mean: Channels = (0.0, 0.0, 0.0)
    std: Channels = (1.0, 1.0, 1.0)
    field_kinds: ClassVar[Mapping[str, Kind]] = USUAL_FIELDS  # a subclass lists only the fields that it adds
    without_rgb: ClassVar[Mapping[str, Any]] = {}  # the settings that turn off the steps which assume RGB
    _bands: ClassVar[Bands | None] = None  # set on that copy
    _tile: ClassVar[int | None] = None  # likewise, with the argument `tile`

    def __post_init__(self) -> None:
        require(all(map(math.isfinite, self.mean)), "mean", self.mean, "a number for each channel")
        require(all(0 < std < math.inf for std in self.std), "std", self.std, "a number above 0 for each channel")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        """The work that is the same in every epoch, and is cached. It gets the decoded files and the image's path.

        Boxes and cameras are added afterwards and scaled to the result, so it may resize images, but not crop them.
        """
        return sample

    @abstractmethod
    def training_step(self, sample: Sample, context: Context) -> Sample:
        """Augment a sample, with every random choice drawn from the context."""

    def evaluation_step(self, sample: Sample) -> Sample:
        """Prepare a sample for validation, test or prediction, where it may lack its labels."""
        return sample

    def least_size(self, training: bool) -> Size | None:
        """A size with all the detail that the recipe can use, so that a larger JPEG is decoded only in part."""
        return None

    def eval_size(self, size: Size) -> Size:
        """In detection and segmentation, the size at which an image is evaluated."""
        return size

    def resized(self, sample: Sample, size: Size) -> Sample:
        """The whole sample at another height and width: images with antialiasing, maps by the nearest pixel."""
        return moving.resized(sample, fields_of(self), size)

    def cropped(self, sample: Sample, window: Window) -> Sample:
        """A window of the whole sample, padded where it overhangs. Boxes are clipped, and go if they are outside."""
        return moving.cropped(sample, fields_of(self), window, self.fill)

    def flipped(self, sample: Sample) -> Sample:
        """The whole sample, flipped from left to right."""
        return moving.flipped(sample, fields_of(self))

    def settings(self) -> dict[str, str]:
        """The recipe's name and arguments as text, by which a checkpoint notices a change."""
        if dataclasses.is_dataclass(self):
            names = [field.name for field in dataclasses.fields(self)]
        else:
            names = sorted(vars(self).keys() - {"fill"})
        settings = {"recipe": type(self).__name__}
        for name in names:
            if not name.startswith("_"):
                settings[name] = repr(getattr(self, name)).replace("[", "(").replace("]", ")")  # YAML has no tuples
        return settings

    @cached_property
    def fill(self) -> Fill:
        """The colour of a recipe's own padding."""
        return tuple(round(255 * mean) for mean in self.mean)

    @property
    def _layout(self) -> Layout:
        """That of the images in its samples."""
        return Layout(len(self._bands.chosen), self._bands.layout.dtype) if self._bands else RGB

    @property
    def _unit(self) -> int:
        """The pixel value that is 1 on the scale of `mean` and `std`."""
        return 1 if self._bands else 255

    @property
    def _tile_size(self) -> Size | None:
        """That of a tile in evaluation."""
        return self.eval_size((self._tile, self._tile)) if self._tile else None

    def _scaled_size(self, size: Size) -> Size:
        """As `eval_size`, but with tiles an image is resized by as much as they are."""
        if not (self._tile and self._tile_size):
            return self.eval_size(size)
        height, width = np.rint(np.multiply(size, self._tile_size) / self._tile).clip(min=1)
        return int(height), int(width)

    def _with(self, **changes: Any) -> Self:
        """A copy. It is not constructed, since a subclass may have any constructor."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _lacks_augment(self) -> NotImplementedError:
        return NotImplementedError(f"to train with {type(self).__name__}, give it `augment` or `training_step`")

    def _moved(self, sample: Sample, placement: Placement, **made: Array) -> Sample:
        """Every field follows the image. `made` has those that the recipe has moved itself."""
        return moving.moved(sample, fields_of(self), placement, self.fill, made)

    def _fixed_settings(self, training: bool) -> object:
        """What a built-in fixed step depends on, so that the cache outlives changes to the other settings."""
        return None

    def _check_data(self, dataset: Any, global_batch_size: int) -> None:  # noqa: B027 - most recipes take any data
        """Refuse, at set-up, a training set that cannot serve this recipe."""


def fields_of(recipe: Recipe) -> Fields:
    """The fields that the recipe's task and the recipe itself declare."""
    return _declared_fields(type(recipe))


@cache
def _declared_fields(recipe_type: type) -> Fields:
    fields = Fields()
    for base in reversed(recipe_type.__mro__):
        fields.update(vars(base).get("field_kinds", {}))
    for key, kind in fields.items():
        require(isinstance(kind, Kind), f"field_kinds[{key!r}]", kind, "a Kind, such as Kind.DENSE_MAP")
    return fields


def is_users_own(recipe: Recipe, method: str) -> bool:
    """Whether the recipe has this method from a user's class."""
    function = getattr(type(recipe), method, None)
    return function is not None and not is_built_in(function)


def pick(rng: np.random.Generator, low: int, high: int) -> int:
    """An integer from `low` to `high`, both included. Four times faster than `rng.integers`."""
    return low + int(rng.random() * (high - low + 1))
