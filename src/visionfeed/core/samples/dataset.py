"""The path of one sample: record, decoded pixels, recipe, transform."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import R
from visionfeed.core.loading.collate import IMAGE_KEYS, Sample
from visionfeed.core.loading.transport import Order
from visionfeed.core.samples.cache import Cache, Pixels, open_cache
from visionfeed.core.samples.recipe import Recipe
from visionfeed.core.samples.transform import Transform, apply, check_image
from visionfeed.errors import DatasetError, warn

RecipeT = TypeVar("RecipeT", bound=Recipe)

_REPLACEMENT_TRIES = 100


class Request(list[int]):
    """The indices of a batch. With the seed and the epoch, a sample's slot fixes everything random about it."""

    def __init__(self, indices: Iterable[int], slots: Sequence[int], seed: int = 0, epoch: int = 0) -> None:
        super().__init__(indices)
        self.slots, self.seed, self.epoch = slots, seed, epoch


@dataclass(eq=False, repr=False)
class ImageSet(Dataset[dict[str, Tensor]], ABC, Generic[R, RecipeT]):
    """A split as a map-style dataset of compact samples. Each task says how to decode and how to build one."""

    name: str
    records: Index[R]
    classes: Sequence[str]
    recipe: RecipeT
    training: bool
    transform: Transform | None = None
    skip_errors: bool = False
    cache: Cache | None = None

    @abstractmethod
    def decode(self, record: R) -> Pixels:
        """The part of the work that is the same in every epoch, and can be cached."""

    @abstractmethod
    def build(self, record: R, pixels: Pixels, rng: np.random.Generator) -> Sample:
        """Apply the recipe and the transform."""

    @abstractmethod
    def original(self, record: R) -> Sample:
        """The sample as it is on disk."""

    @property
    def decode_settings(self) -> object:
        """Everything but the record that `decode` depends on."""
        return None

    def decode_details(self, record: R) -> object:
        """What `decode` uses of a record besides its files. Other changes to the labels leave the cache valid."""
        return None

    def __len__(self) -> int:
        return len(self.records)

    def path(self, index: int) -> Path:
        """The image's file; for a stereo pair, the left one."""
        return Path(self.records[int(index)].files[0])

    def id(self, index: int) -> int | str:
        """The dataset's own name for the sample."""
        return self.records[int(index)].id

    def read(self, index: int) -> dict[str, Tensor]:
        """The sample at its original size and without augmentation, for exact scoring. Images are uint8 [3, H, W]."""
        return _to_tensors(self.original(self.records[int(index)]))

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        """A compact sample. In training its augmentation is drawn afresh, from torch's global generator."""
        index = range(len(self))[index]
        seed = int(torch.randint(2**62, ())) if self.training else 0
        skipped: list[DatasetError] = []
        sample = next(self._samples(Request([index], [index], seed), skipped))
        warn(error.as_skipped() for error in skipped)
        return _to_tensors(sample)

    def __getitems__(self, indices: list[int]) -> Any:
        """Our loaders send a Request. Any other gets a list of samples, as from every dataset."""
        if not isinstance(indices, Request):
            return [self[index] for index in indices]
        skipped: list[DatasetError] = []
        return Order(self._samples(indices, skipped), len(indices), skipped)

    def use_cache(self, folder: Path, workers: int) -> None:
        settings = type(self).__name__, self.decode_settings
        inputs = ((record.files, self.decode_details(record)) for record in self.records)
        self.cache = open_cache(folder, inputs, len(self), self.decode_at, settings, workers)

    def decode_at(self, index: int) -> Pixels:
        return self.decode(self.records[index])

    def pixels(self, index: int, record: R) -> Pixels:
        return (self.cache and self.cache.get(index)) or self.decode(record)

    def transformed(self, sample: Sample, rng: np.random.Generator) -> Sample:
        for key in IMAGE_KEYS:
            if key in sample:
                check_image(sample[key], "a recipe")
        return apply(self.transform, sample, rng) if self.transform else sample

    def _samples(self, request: Request, skipped: list[DatasetError]) -> Iterator[Sample]:
        bits = np.random.Philox(key=request.seed)
        rng, state = np.random.Generator(bits), bits.state
        for index, slot in zip(request, request.slots, strict=True):
            # Philox is a keyed counter: jumping to a sample's own stretch is ten times faster than seeding anew.
            state["state"]["counter"][2:] = slot, request.epoch
            bits.state = state
            yield self._usable_sample(index, rng, skipped)

    def _usable_sample(self, index: int, rng: np.random.Generator, skipped: list[DatasetError]) -> Sample:
        for _ in range(_REPLACEMENT_TRIES if self.skip_errors else 0):
            try:
                return self._sample(index, rng)
            except DatasetError as error:
                skipped.append(error)
                index = int(rng.integers(len(self)))
        return self._sample(index, rng)

    def _sample(self, index: int, rng: np.random.Generator) -> Sample:
        record = self.records[index]
        sample = self.build(record, self.pixels(index, record), rng)
        sample["index"] = index
        return sample


def _to_tensors(sample: Sample) -> dict[str, Tensor]:
    return {key: torch.from_numpy(np.array(value, order="C")) for key, value in sample.items()}
