"""The path of one sample: decode the files, add the labels, apply the recipe and the transform, derive the targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import ClassIds, R
from visionfeed.core.samples.cache import Cache, Pixels
from visionfeed.core.samples.carried import carried_fields
from visionfeed.core.samples.context import BatchWork, Context
from visionfeed.core.samples.exif import LabelledOrientation
from visionfeed.core.samples.fields import (
    INDEX,
    ORIGINAL_BOX,
    ORIGINAL_SIZE,
    SIZE,
    TILE_SIZE,
    UNFINISHED,
    Fields,
    Sample,
)
from visionfeed.core.samples.following import follow_step, follow_transform
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, Place, nested
from visionfeed.core.samples.recipe import FIXED_STEPS, Recipe, fields_of, is_users_own
from visionfeed.core.samples.returned import in_batch_layout
from visionfeed.core.samples.step import BatchIndices, Step
from visionfeed.core.samples.tiles import fixed_by_tiles, random_tile, require_same_scale
from visionfeed.core.samples.transform import Transform, TransformRunner, to_tensors
from visionfeed.errors import BadArgument, DatasetError, warn
from visionfeed.imaging.arrays import Allocate, Array, Size, size_of
from visionfeed.imaging.deep import ReadAs
from visionfeed.imaging.geometry import Window

RecipeT = TypeVar("RecipeT", bound=Recipe)
Rename = Callable[[str], str | None]  # from a source's class to the DataModule's, or to None if it is not used


@dataclass(eq=False, repr=False)
class ImageSet(Dataset[dict[str, Tensor]], ABC, Generic[R, RecipeT]):
    """A split as a map-style dataset of compact samples, whose images are not normalised yet."""

    name: str
    records: Index[R]
    classes: Sequence[str]
    recipe: RecipeT
    training: bool
    transform: Transform | None = None
    skip_errors: bool = False
    read_as: ReadAs | None = None
    cache: Cache | None = None
    maps_back: bool = True  # whether its predictions have a place in the image
    source_type: type | None = None  # of its one source, which says by what protocol it is scored
    roots: Sequence[Path] = ()  # of its DataModule's datasets, its own first. Nothing is written there.
    training_records: Index[R] | None = None  # of the same source, which show how it was labelled
    unrepaired: Mapping[int, R] = field(default_factory=dict)  # by index: records with the labels that listing dropped
    label_sets: Array | None = None  # in training: which samples' datasets label the same classes

    _runner: TransformRunner | None = field(default=None, init=False)

    _hidden_from_transform: ClassVar[tuple[str, ...]] = ()  # the task's fields that a transform could not keep true
    _must_stay: ClassVar[str] = ""  # the error for a transform that moves the images, if that makes those fields false
    _labels_have_sizes: ClassVar[bool] = False  # whether `_size_of_labels` can tell
    _record_labels_have_places: ClassVar[bool] = False  # whether `_labels_of` gives positions in the image

    # What each task supplies.

    @abstractmethod
    def _read_files(self, record: R, at_least: Size | None) -> Pixels:
        """Decode the record's files. A JPEG may come out smaller, down to `at_least`."""

    def _labels_of(self, record: R, pixels: Pixels) -> Sample:
        """The labels that the record itself holds, true for these pixels."""
        return {}

    @abstractmethod
    def _with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        """The sample as a batch has it. `hidden` has what the transform did not see: some fields, and the two sizes."""

    def _batch_targets(self, batch: Mapping[str, Array], allocate: Allocate) -> dict[str, Array]:
        """The further fields that are quicker to derive for a whole batch than for each sample."""
        return {}

    @abstractmethod
    def _original(self, record: R) -> Sample:
        """The sample as it is on disk, with the channels first."""

    def _decode_details(self, record: R) -> object:
        """What `_read_files` uses besides the files. Other changes to the labels leave the cache valid."""
        return None

    def _cache_the_rest(self, record: R, pixels: Pixels) -> None:
        """Fill the entries that a sample needs besides that of its own pixels."""

    @staticmethod
    def _size_of_labels(record: R) -> Size | None:
        """The size of the image as the labels have it, if they say. Static, or the set would refer to itself."""
        return None

    def _spots_of_objects(self, record: R, summary: Pixels) -> Array:
        """For tiles: the row and column [N, 2] of points that lie on objects."""
        raise NotImplementedError

    def _fields_of_tile(self, record: R, summary: Pixels, window: Window) -> Sample:
        """All that a tile has besides its images and maps, still in the pixels of the file."""
        raise NotImplementedError

    def _take_ids(self, class_ids: ClassIds, rename: Rename) -> None:
        """Note what the dataset's own files call each class, for writing predictions."""

    @property
    def _zero_is_background(self) -> bool:
        """Whether a mask's 0 is a true label for padding."""
        return False

    # The path of a sample.

    def _samples(self, batch: BatchIndices, skipped: list[DatasetError]) -> Iterator[Sample]:
        """A batch's samples. Each is made only when it is asked for, so this runs inside the loop that collates them.

        `skipped` receives the errors of those that had to be replaced, and any trouble with the cache.
        """
        # A pass's first batch writes what an unfinished pass has left, and shows at once if the cache is unusable.
        more_follow = bool(batch.coming) and not batch.is_first
        return self._samples_at(batch.step, batch.positions, skipped, more_follow)

    def _samples_at(
        self, step: Step, positions: Sequence[int], skipped: list[DatasetError], more_follow: bool = False
    ) -> Iterator[Sample]:
        work = self._work_for(step, skipped if self.skip_errors else None)
        decodes = self.cache is None or self.cache.is_filling
        self._foresee([step.indices[position] for position in positions])
        with self.cache.gathering_writes(more_follow) if self.cache else nullcontext():
            for position, index, rng in work.loaded_in_runs(positions, decodes):
                make_sample = partial(self._sample, work, Context(work, position, rng))
                yield work.make_or_replace(make_sample, index, rng)  # make_sample(index), unless errors are skipped
        if self.cache:
            skipped += self.cache.take_troubles()

    def _foresee(self, indices: Sequence[int]) -> None:
        if self.cache and not self._cuts_tiles:
            records = ((index, self.records[index]) for index in indices)
            self.cache.foresee((index, record.files, self._decode_details(record)) for index, record in records)

    def _work_for(self, step: Step, skipped: list[DatasetError] | None) -> BatchWork:
        return BatchWork(step, self._load, len(self), skipped, self.label_sets, loads_alike=not self._cuts_tiles)

    def _sample(self, work: BatchWork, context: Context, index: int) -> Sample:
        loaded = work.load_once(index, context.rng)  # calls `_load`, unless it is loaded already
        sample = self._build(loaded, context)
        work.forget(index)
        if self._carries_fields:  # a user's recipe may have dropped them
            sample = carried_fields(self.records[index], len(self.classes)) | sample
        sample[INDEX] = index
        return sample

    def _load(self, index: int, rng: np.random.Generator) -> Sample:
        """The sample as the recipe's training or evaluation step gets it. Only a tile is random."""
        record = self.records[index]
        carried = carried_fields(record, len(self.classes))
        if self._cuts_tiles:
            return random_tile(self, record, rng) | carried
        pixels = self._pixels(index, record)
        return {**pixels.arrays, **self._labels_of(record, pixels), **carried, ORIGINAL_SIZE: pixels.original_size}

    def _pixels(self, index: int, record: R) -> Pixels:
        """From the cache, or else decoded and added to it."""
        if self.cache is None:
            return self._decode(record)
        return self.cache.load(index, record.files, self._decode_details(record), lambda: self._decode(record))

    def _decode(self, record: R) -> Pixels:
        """The part of the work that is the same in every epoch, and can be cached."""
        arrays, original_size = self._read_files(record, self._least_size)
        fixed = self.recipe.fixed_step(dict(arrays), record.files[0], self.training)
        if ORIGINAL_BOX in fixed and self._record_labels_have_places:
            raise BadArgument(
                "a fixed_step may resize but not crop or flip, since boxes and cameras are added after it"
            )
        if self.recipe._tile and size_of(self._fields.first_image(fixed)) != original_size:
            fixed = fixed_by_tiles(self, arrays, fixed, record.files[0])
        kept = np.array if self._has_own_fixed_step else np.asarray  # a user's step may reuse its result's memory
        return Pixels({key: kept(value) for key, value in fixed.items()}, original_size)

    def _build(self, sample: Sample, context: Context) -> Sample:
        """Apply the recipe and the transform, and derive the targets from what they leave."""
        original_size = sample[ORIGINAL_SIZE]
        sample = in_batch_layout(self._after_recipe(sample, context), self.recipe, self._fields)

        # A transform sees none of these, since it could not keep them true.
        sample.pop(ORIGINAL_SIZE, None)
        original_box = sample.pop(ORIGINAL_BOX, None)
        hidden = {key: sample.pop(key) for key in self._hidden_from_transform if key in sample}
        sample, place = self._after_transform(sample, context.rng)
        if place != WHOLE_SAMPLE:
            original_box = nested(WHOLE_SAMPLE if original_box is None else original_box, place)

        sizes = {SIZE: self._fields.image_size(sample), ORIGINAL_SIZE: original_size}
        sample = self._with_targets(sample, hidden | sizes)
        if not self.training and original_box is not None:
            sample[ORIGINAL_BOX] = np.asarray(original_box, np.float32)
        if not self.training and self.recipe._tile:
            sample[TILE_SIZE] = self.recipe._tile_size
        if self.recipe._bands and self._fields.first_image(sample).dtype.kind == "f" and not self._transform_normalizes:
            sample[UNFINISHED] = True
        return sample

    def _after_recipe(self, sample: Sample, context: Context) -> Sample:
        if self.training:
            return self.recipe.training_step(sample, context)
        if self.maps_back and is_users_own(self.recipe, "evaluation_step"):
            return follow_step(self.recipe.evaluation_step, sample, self._fields)
        return self.recipe.evaluation_step(sample)

    def _after_transform(self, sample: Sample, rng: np.random.Generator) -> tuple[Sample, Place]:
        """With the place that the transform has given the image, where predictions have to find their way back."""
        if not self.transform:
            return sample, WHOLE_SAMPLE
        if not self._runner or self._runner.transform is not self.transform:
            self._runner = TransformRunner(self.transform, self._fields, self._zero_is_background)
        is_followed = self.maps_back and not self.training
        result, place = follow_transform(self._runner, sample, self._fields, rng, is_followed, self._must_stay)
        if is_followed and self.recipe._tile:
            require_same_scale(self._fields.image_size(sample), self._fields.image_size(result), place)
        return result, place

    @cached_property
    def _ignores_exif(self) -> Callable[[str], bool]:
        datasets = [self.records, self.training_records] if self.training_records else [self.records]
        return LabelledOrientation(datasets, self._size_of_labels).ignores_exif

    @property
    def _cuts_tiles(self) -> bool:
        return self.training and self.recipe._tile is not None

    @property
    def _least_size(self) -> Size | None:
        return None if self.recipe._tile else self.recipe.least_size(self.training)

    @property
    def _transform_normalizes(self) -> bool:
        return bool(self.transform and self._runner and self._runner.normalizes)

    @cached_property
    def _has_own_fixed_step(self) -> bool:
        return any(is_users_own(self.recipe, step) for step in FIXED_STEPS)

    @cached_property
    def _carries_fields(self) -> bool:
        return bool(carried_fields(self.records[0], len(self.classes)))

    @cached_property
    def _fields(self) -> Fields:
        return fields_of(self.recipe)

    # What users call.

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        """A compact sample. In training its augmentation is drawn afresh, from torch's global generator."""
        index = range(len(self))[index]
        seed = int(torch.randint(2**62, ())) if self.training else 0
        partner = seed % len(self)  # for a recipe that mixes
        step = Step(indices=[index, partner], slots=[index, len(self)], seed=seed)
        skipped: list[DatasetError] = []
        (sample,) = self._samples_at(step, [0], skipped)
        warn(error.as_skipped() for error in skipped)
        tensors = to_tensors(sample)
        targets = self._batch_targets({key: tensor.numpy()[None] for key, tensor in tensors.items()}, np.empty)
        return tensors | to_tensors({key: array[0] for key, array in targets.items()})

    def path(self, index: int) -> Path:
        """The image's file; for a stereo pair, the left one."""
        return Path(self.records[int(index)].files[0])

    def id(self, index: int) -> int | str:
        """The dataset's own name for the sample."""
        return self.records[int(index)].id

    def read(self, index: int) -> dict[str, Tensor]:
        """The sample at its original size and without augmentation, for exact scoring. Images are [C, H, W]."""
        record = self.records[int(index)]
        return to_tensors(self._original(record) | carried_fields(record, len(self.classes)))


AnySet = ImageSet[Any, Any]
