"""What the four tasks' `Plain` recipes do."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

from visionfeed.core.samples import moving
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, Recipe, fields_of, is_users_own
from visionfeed.errors import require
from visionfeed.imaging.arrays import Size


@dataclass(frozen=True)
class Unaugmented(Recipe):
    """Training and evaluation are alike, and the cache holds their result."""

    size: int | tuple[int, int] | None = None
    _: KW_ONLY
    mean: Channels = IMAGENET_MEAN
    std: Channels = IMAGENET_STD

    def __post_init__(self) -> None:
        self._check_size()
        super().__post_init__()

    def _check_size(self) -> None:
        sides = self.size if isinstance(self.size, Sequence) else (self.size, self.size)
        is_size = len(sides) == 2 and all(isinstance(side, Integral) and int(side) > 0 for side in sides)
        require(self.size is None or is_size, "size", self.size, "None, a positive side, or (height, width)")

    def fixed_step(self, sample: Sample, path: str, training: bool) -> Sample:
        if is_users_own(self, "prepare"):
            sample = super().fixed_step(sample, path, training)
        return sample if self._tile else self._at_its_size(sample)

    def training_step(self, sample: Sample, context: Context) -> Sample:
        if self._tile:
            sample = self._at_its_size(sample)
        if is_users_own(self, "augment"):
            return super().training_step(sample, context)  # type: ignore[safe-super]
        return dict(sample)

    def eval_size(self, size: Size) -> Size:
        return self._size or size

    def least_size(self, training: bool) -> Size | None:
        return self._size and (2 * self._size[0], 2 * self._size[1])

    def _fixed_settings(self, training: bool) -> object:
        return ("resized", self._size) if self._size and not self._tile else None

    def _at_its_size(self, sample: Sample) -> Sample:
        return moving.resized(sample, fields_of(self), self._size) if self._size else sample

    @property
    def _size(self) -> Size | None:
        if isinstance(self.size, Sequence):
            return self.size[0], self.size[1]
        return None if self.size is None else (self.size, self.size)
