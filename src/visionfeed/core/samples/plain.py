"""What the four tasks' `Plain` recipes do."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from visionfeed.core.samples import moving
from visionfeed.core.samples.context import Context
from visionfeed.core.samples.fields import ORIGINAL_SIZE, Sample
from visionfeed.core.samples.recipe import IMAGENET_MEAN, IMAGENET_STD, Channels, Recipe, fields_of, is_users_own
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.windows import as_sides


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
        """Stereo's base class would refuse None."""
        _ = self._size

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

    def evaluation_step(self, sample: Sample) -> Sample:
        if self._tile:  # with antialiasing, as the tiles are
            sample = self.resized(sample, self._scaled_size(sample[ORIGINAL_SIZE]))
        return super().evaluation_step(sample)

    def eval_size(self, size: Size) -> Size:
        return self._size or size

    def least_size(self, training: bool) -> Size | None:
        return self._size and (2 * self._size[0], 2 * self._size[1])

    def _fixed_settings(self, training: bool) -> object:
        return ("resized", self._size) if self._size and not self._tile else None

    def _at_its_size(self, sample: Sample) -> Sample:
        return moving.resized(sample, fields_of(self), self._size) if self._size else sample

    @cached_property
    def _size(self) -> Size | None:
        return None if self.size is None else as_sides("size", self.size)
