"""How all sets of a DataModule read their images: as bands or as RGB from some bit depth, and how normalised."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, cast

from visionfeed.core.lightning.sets import Sets
from visionfeed.core.lightning.sharing import shared
from visionfeed.core.listing.catalog import Listing
from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.index import Index
from visionfeed.core.samples.bands import find_bands, holds_bands, measured, restored, with_bands
from visionfeed.core.samples.bit_depth import has_16_bit_images, measure_bit_depth
from visionfeed.core.samples.normalization import Normalization
from visionfeed.core.samples.pipelines import normalization_of
from visionfeed.core.samples.recipe import Recipe
from visionfeed.core.task import SetT
from visionfeed.errors import BadArgument, require
from visionfeed.imaging.bands import Bands
from visionfeed.imaging.deep import ReadAs


class PixelValues(Sets[SetT]):
    """The part of a DataModule that decides what its images' values mean, by a checkpoint or the training set."""

    _restored_bit_depth: int | None = None  # a checkpoint's
    _restored_bands: Mapping[str, Any] | None = None
    _restored_normalization: Sequence[Any] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "bands":
            self._restored_bands = None
        if name == "recipe":
            self._restored_normalization = None

    def _new_set(self, listing: Listing[Any], training: bool) -> SetT:
        dataset = super()._new_set(listing, training)
        self._fit_to_images(dataset)
        return dataset

    def _fit_to_images(self, dataset: SetT) -> None:
        """Give a new set the bands or the bit depth with which all sets are read."""
        dataset.read_as = read_as = self._read_as(dataset.records, dataset.training)
        bands = read_as if isinstance(read_as, Bands) else None
        dataset.recipe = self._fitted(dataset.recipe, bands, dataset.training)
        if bands:
            self._say_once(f"images are read as {bands}")
        elif isinstance(read_as, int):
            advice = ", as 8-bit RGB. bands='all' keeps their values" if self._may_have_bands else ""
            self._say_once(f"16-bit files are read with a depth of {read_as} bits{advice}")

    def _read_as(self, records: Index[Any], training: bool) -> ReadAs | None:
        """Training images decide what is still open. For others, the training set may have to be listed."""
        if bands := self._bands_for(records, training):
            require(self.pixel_range is None, "pixel_range", self.pixel_range, "left out where bands are read")
            return bands
        if self.pixel_range is None and has_16_bit_images(records):
            return self._bit_depth_for(records, training)
        return self.pixel_range

    def _fitted(self, recipe: Recipe, bands: Bands | None, training: bool = False) -> Recipe:
        """The recipe of a set, whose transform must itself do what finishing cannot."""
        name, normalization = "transform" if training else "eval_transform", self._normalization
        if normalization and normalization.per_image and not normalization_of(getattr(self, name)):
            raise BadArgument(
                f"{name} must normalise each image as the other samples are, by A.Normalize({normalization})"
            )
        return with_bands(recipe, bands, normalization)

    @property
    def _normalization(self) -> Normalization | None:
        """That of a pipeline holds for all sets, and stays with a checkpoint, which cannot hold the pipeline."""
        return self._pipelines_normalization or self._stored_normalization

    @property
    def _stored_normalization(self) -> Normalization | None:
        is_described = isinstance(self.dataset, CheckpointClasses)
        stored = self.dataset.normalization if is_described else self._restored_normalization
        return Normalization(*stored) if stored else None

    @property
    def _pipelines_normalization(self) -> Normalization | None:
        training, evaluation = normalization_of(self.transform), normalization_of(self.eval_transform)
        if training and evaluation and not training.is_like(evaluation):
            raise BadArgument(
                f"eval_transform normalises with {evaluation}, and transform with {training}. Give both the same"
            )
        return training or evaluation

    def _use_normalization(self, stored: Sequence[Any] | None) -> None:
        """A checkpoint's holds, unless a pipeline brings its own."""
        before = self._normalization
        self._restored_normalization = stored
        recipes = Normalization(tuple(self.recipe.mean), tuple(self.recipe.std), of_full_range=True)
        own = self._pipelines_normalization
        if own and not own.is_like(self._stored_normalization or recipes):
            warnings.warn(f"The checkpoint was not trained with the pipeline's Normalize, {own}", stacklevel=4)
        if self._normalization != before:
            self._list_again()

    @property
    def _recipe_in_use(self) -> Recipe:
        """With the statistics of the bands, if there are any."""
        recipe: Recipe = with_bands(self.recipe, self._bands_in_use, self._normalization)
        return recipe

    @property
    def _bands_in_use(self) -> Bands | None:
        """Any set that is listed tells, so that one of photos does not make the training set be listed."""
        listed = self._listed_sets()
        return cast(Recipe, listed[0].recipe)._bands if listed else self._bands

    @cached_property
    def _bands(self) -> Bands | None:
        """None if the images are read as RGB. A checkpoint decides, or else the training images do."""
        if self._stored_bands is not None:
            return restored(self._stored_bands, getattr(self, "bands", None), self.recipe, self._normalization)
        if not self._may_have_bands:
            return None
        trains = shared(self, "trains", lambda: bool(self._catalog.splits("train")))
        first = self.train_set if trains else (self.val_sets or self.test_sets or self.predict_sets)[0]
        return cast(Recipe, first.recipe)._bands

    @property
    def _stored_bands(self) -> Mapping[str, Any] | None:
        return self.dataset.bands if isinstance(self.dataset, CheckpointClasses) else self._restored_bands

    @property
    def _may_have_bands(self) -> bool:
        """Stereo lacks the argument."""
        return hasattr(self, "bands") and self.pixel_range is None

    def _bands_for(self, records: Index[Any], training: bool) -> Bands | None:
        if "_bands" in vars(self) or self._stored_bands is not None or not self._may_have_bands:
            return self._bands
        wanted = vars(self)["bands"]
        has_bands = wanted is not None or holds_bands(records)
        if training or not self._catalog.splits("train"):
            bands = find_bands(records, wanted) if has_bands else None
            self._bands = bands and measured(bands, records, self.recipe, self._normalization)
            for earlier in self._listed_sets() if bands else ():  # were taken for photos, and will now say why not
                self._fit_to_images(earlier)
                earlier.cache = None
        return self._bands if has_bands else None

    def _use_bands(self, stored: Mapping[str, Any]) -> None:
        """A checkpoint's take the place of those that the data gives."""
        vars(self).pop("_bands", None)
        self._restored_bands = stored
        bands = self._bands
        if any(dataset.recipe._bands != bands for dataset in self._listed_sets()):
            self._list_again()

    @cached_property
    def _bit_depth(self) -> int | None:
        """That of all 16-bit images. Unless a checkpoint has it, it is None until a set needs it."""
        return self.dataset.bit_depth if isinstance(self.dataset, CheckpointClasses) else self._restored_bit_depth

    def _bit_depth_for(self, records: Index[Any], training: bool) -> int | None:
        """The training images decide, if any of them has 16 bits."""
        if self._bit_depth is None and not training and self._catalog.splits("train"):
            _ = self.train_set
        self._bit_depth = self._bit_depth or measure_bit_depth(records)
        return self._bit_depth


def trial_reading(dm: PixelValues[Any]) -> Callable[[Index[Any]], ReadAs | None]:
    """For tools, which must not disturb the DataModule: how it would read records. The first decide for all."""
    trial = copy.copy(dm)
    trial._forget_sets()
    return partial(trial._read_as, training=True)
