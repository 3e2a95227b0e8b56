"""The path of one sample: decode the files, add the labels, apply the recipe and the transform, derive the targets."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import R, Source
from visionfeed.core.samples import transform as transforms
from visionfeed.core.samples.cache import Cache, Pixels
from visionfeed.core.samples.context import BatchWork, Context
from visionfeed.core.samples.fields import INDEX, MAP_KINDS, ORIGINAL_BOX, ORIGINAL_SIZE, SIZE, Fields, Kind, Sample
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, Place, nested
from visionfeed.core.samples.probing import find_place
from visionfeed.core.samples.recipe import Recipe, fields_of, is_users_own
from visionfeed.core.samples.step import BatchIndices, Step
from visionfeed.errors import DatasetError, warn
from visionfeed.imaging.arrays import Array, Size, channels_first, size_of

RecipeT = TypeVar("RecipeT", bound=Recipe)
Rename = Callable[[str], str | None]  # from a source's class to the DataModule's, or to None if it is not used


@dataclass(eq=False, repr=False)
class ImageSet(Dataset[dict[str, Tensor]], ABC, Generic[R, RecipeT]):
    """A split as a map-style dataset of compact samples, whose images are still uint8."""

    name: str
    records: Index[R]
    classes: Sequence[str]
    recipe: RecipeT
    training: bool
    transform: transforms.Transform | None = None
    skip_errors: bool = False
    pixel_range: tuple[float, float] | None = None
    cache: Cache | None = None
    maps_back: bool = True  # whether its predictions have a place in the image
    source_type: type | None = None  # of its one source, which says by what protocol it is scored
    unrepaired: Mapping[int, R] = field(default_factory=dict)  # by index: records with the labels that listing dropped

    hidden_from_transform: ClassVar[tuple[str, ...]] = ()  # the task's fields that a transform could not keep true

    # What each task supplies.

    @abstractmethod
    def read_files(self, record: R, at_least: Size | None) -> Pixels:
        """Decode the record's files. A JPEG may come out smaller, down to `at_least`."""

    def labels_of(self, record: R, pixels: Pixels) -> Sample:
        """The labels that the record itself holds, true for these pixels."""
        return {}

    @abstractmethod
    def with_targets(self, sample: Sample, hidden: Sample) -> Sample:
        """The sample as a batch has it, given the fields that were hidden from the transform."""

    @abstractmethod
    def original(self, record: R) -> Sample:
        """The sample as it is on disk, with the channels first."""

    def decode_details(self, record: R) -> object:
        """What `read_files` uses besides the files. Other changes to the labels leave the cache valid."""
        return None

    def take_ids_from(self, source: Source[R], split: str | None, rename: Rename) -> None:
        """Note what the dataset's own files call each class, for writing predictions."""

    # The path of a sample.

    def samples(self, indices: BatchIndices, skipped: list[DatasetError]) -> Iterator[Sample]:
        """A batch's samples, each made when it is asked for. `skipped` receives those that had to be replaced."""
        work = BatchWork(indices.step, self.load, len(self), skipped if self.skip_errors else None)
        generators = indices.step.sample_generators(indices.positions)
        for index, position, rng in zip(indices, indices.positions, generators, strict=True):
            make = partial(self._sample, work, Context(work, position, rng))
            yield work.usable(make, index, rng)

    def _sample(self, work: BatchWork, context: Context, index: int) -> Sample:
        sample = self.build(work.load_once(index), context)
        del work.loaded[index]
        sample[INDEX] = index
        return sample

    def load(self, index: int) -> Sample:
        """The sample as the recipe's training or evaluation step gets it."""
        record = self.records[index]
        cached = self.cache.get(index) if self.cache else None
        pixels = cached or self.decode(record)
        return {**pixels.arrays, **self.labels_of(record, pixels), ORIGINAL_SIZE: pixels.original_size}

    def decode(self, record: R) -> Pixels:
        """The part of the work that is the same in every epoch, and can be cached."""
        arrays, original_size = self.read_files(record, self.recipe.least_size(self.training))
        fixed = self.recipe.fixed_step(arrays, record.files[0], self.training)
        return Pixels({key: np.asarray(value) for key, value in fixed.items()}, original_size)

    def build(self, sample: Sample, context: Context) -> Sample:
        """Apply the recipe and the transform, and derive the targets from what they leave."""
        original_size = sample[ORIGINAL_SIZE]
        sample = self.recipe.training_step(sample, context) if self.training else self._evaluated(sample)
        sample = self._in_batch_layout(sample)
        sample.pop(ORIGINAL_SIZE, None)
        original_box = sample.pop(ORIGINAL_BOX, None)
        hidden = {key: sample.pop(key) for key in self.hidden_from_transform if key in sample}
        if self.transform and self.maps_back and not self.training:
            sample, place = self._transformed_and_followed(self.transform, sample, context.rng)
            if place != WHOLE_SAMPLE:
                original_box = nested(WHOLE_SAMPLE if original_box is None else original_box, place)
        elif self.transform:
            sample = self.transformed(sample, context.rng)
        hidden[SIZE] = self.fields.image_size(sample)
        hidden[ORIGINAL_SIZE] = original_size
        sample = self.with_targets(sample, hidden)
        if not self.training and original_box is not None:
            sample[ORIGINAL_BOX] = np.asarray(original_box, np.float32)
        return sample

    def transformed(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return transforms.apply(self.transform, sample, self.fields, rng) if self.transform else sample

    def _evaluated(self, sample: Sample) -> Sample:
        """The recipe's evaluation step. A user's own is followed, unless it says where it has put the image."""
        if not is_users_own(self.recipe, "evaluation_step"):
            return self.recipe.evaluation_step(sample)
        evaluated = self.recipe.evaluation_step(dict(sample))
        if not isinstance(evaluated, dict) or ORIGINAL_BOX in evaluated or not self.maps_back:
            return evaluated
        key = self.fields.keys_of(sample, Kind.IMAGE)[0]

        def step(picture: Array) -> Array:
            return np.asarray(self.recipe.evaluation_step(sample | {key: picture})[key])

        return evaluated | {ORIGINAL_BOX: find_place(step, size_of(sample[key]), size_of(evaluated[key]))}

    def _transformed_and_followed(
        self, transform: transforms.Transform, sample: Sample, rng: np.random.Generator
    ) -> tuple[Sample, Place]:
        """The transform's result, and where the image that it was given lies in that."""
        unused_rng = copy.deepcopy(rng)
        transformed = self.transformed(sample, rng)
        key = self.fields.keys_of(sample, Kind.IMAGE)[0]

        def step(picture: Array) -> Array:
            probe = sample | {key: channels_first(picture)}
            result = transforms.apply(transform, probe, self.fields, copy.deepcopy(unused_rng))
            return np.asarray(result[key]).transpose(1, 2, 0)

        return transformed, find_place(step, self.fields.image_size(sample), self.fields.image_size(transformed))

    def _in_batch_layout(self, sample: Sample) -> Sample:
        """What a recipe has returned, checked, with the channels first and the boxes in float32."""
        if not isinstance(sample, dict):
            raise ValueError(f"each step of a recipe must return its sample as a dict, not {type(sample).__name__}")
        sample = dict(sample)
        for key in self.fields.keys_of(sample, Kind.IMAGE):
            sample[key] = channels_first(sample[key])
            transforms.check_image(sample[key], "a recipe")
        for key in self.fields.keys_of(sample, Kind.BOXES):
            sample[key] = np.asarray(sample[key], np.float32)
        for key in self.fields.keys_of(sample, *MAP_KINDS):
            if sample[key].shape != self.fields.image_size(sample):
                name = type(self.recipe).__name__
                warnings.warn(f"The {key!r} from {name} has another size than its image", stacklevel=1)
        return sample

    @cached_property
    def fields(self) -> Fields:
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
        sample = next(self.samples(BatchIndices(step), skipped))
        warn(error.as_skipped() for error in skipped)
        return transforms.to_tensors(sample)

    def path(self, index: int) -> Path:
        """The image's file; for a stereo pair, the left one."""
        return Path(self.records[int(index)].files[0])

    def id(self, index: int) -> int | str:
        """The dataset's own name for the sample."""
        return self.records[int(index)].id

    def read(self, index: int) -> dict[str, Tensor]:
        """The sample at its original size and without augmentation, for exact scoring. Images are uint8 [3, H, W]."""
        return transforms.to_tensors(self.original(self.records[int(index)]))


AnySet = ImageSet[Any, Any]
