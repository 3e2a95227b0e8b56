"""What a recipe may use in training besides its own sample."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import count
from typing import TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import Sample
from visionfeed.core.samples.step import Purpose, Step
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array, bytes_held

T = TypeVar("T")
Augment = Callable[[Sample, "Context"], Sample]

_REPLACEMENT_TRIES = 100
_DECODED_AHEAD = 8 << 20  # bytes
_CACHED_AHEAD = 1 << 19  # with nothing to decode, more would only push the pixels out of the CPU's cache


class BatchWork:
    """What the samples of one batch share while they are made.

    Args:
        step: The global batch.
        load: Gives the sample at an index as a recipe gets it. It draws any choice from the generator.
        count: The number of samples in the dataset.
        skipped: Where to note unusable samples, which are then replaced. With None, they raise.
        label_sets: For each sample, a number that those share whose datasets label the same classes.
        loads_alike: Whether an index always gives the same sample. It does not with tiles.
    """

    def __init__(
        self,
        step: Step,
        load: Callable[[int, np.random.Generator], Sample],
        count: int,
        skipped: list[DatasetError] | None,
        label_sets: Array | None = None,
        loads_alike: bool = True,
    ) -> None:
        self.step = step
        self.load = load
        self.loads_alike = loads_alike
        self.count = count
        self.skipped = skipped
        self.label_sets = label_sets
        self.loaded: dict[int, Sample] = {}  # by index, those that are loaded before their turn, or as a partner
        self.augmented: dict[tuple[int, Augment], Sample] = {}  # by position, so that a pair shares its work
        self._failed: dict[int, DatasetError] = {}  # of samples loaded ahead, to be raised in their own turn

    def load_once(self, index: int, rng: np.random.Generator) -> Sample:
        if not self.loads_alike:
            return self.load(index, rng)
        if index in self._failed:
            raise self._failed.pop(index)
        if index not in self.loaded:
            self.loaded[index] = self.load(index, rng)
        return dict(self.loaded[index])

    def loaded_in_runs(self, positions: Sequence[int], decodes: bool) -> Iterator[tuple[int, int, np.random.Generator]]:
        """The position, index and generator of each sample to be made. Samples that load alike are loaded in runs.

        Loading and augmenting are each quicker for several samples in a row, since their code stays in the CPU's cache.
        """
        indices = [self.step.indices[position] for position in positions]
        for turn, rng in enumerate(self.step.sample_generators(positions)):
            if self.loads_alike and indices[turn] not in self.loaded:
                self._load_run(indices[turn:], rng, _DECODED_AHEAD if decodes else _CACHED_AHEAD)
            yield positions[turn], indices[turn], rng

    def _load_run(self, indices: Sequence[int], rng: np.random.Generator, enough_bytes: int) -> None:
        size = 0
        for index in indices:
            try:
                size += bytes_held(self.load_once(index, rng))
            except DatasetError as error:
                self._failed[index] = error
            if size >= enough_bytes:
                break

    def forget(self, index: int) -> None:
        """Let go of a sample's decoded pixels once it is made."""
        self.loaded.pop(index, None)

    def samples_like(self, index: int) -> range | Array:
        """Those that label the same classes as this one, so that one `labelled` is true of both."""
        if self.label_sets is None:
            return range(self.count)
        return np.flatnonzero(self.label_sets == self.label_sets[index])

    def others(self, purpose: Purpose, slot: int, index: int) -> Iterator[int]:
        """Endless random samples for a slot. They depend on no other choice of the recipe, so they are known ahead."""
        alike = self.samples_like(index)
        for number in count():
            key = f"{self.step.seed} {self.step.of_pass.key} {purpose:d} {slot} {number}"
            yield int(alike[xxh3_64_intdigest(key.encode()) % len(alike)])

    def make_or_replace(self, make: Callable[[int], T], index: int, rng: np.random.Generator) -> T:
        """`make(index)` or, if that sample is unusable and may be skipped, `make` of another one drawn from `rng`."""
        if self.skipped is not None:
            for _ in range(_REPLACEMENT_TRIES):
                try:
                    return make(index)
                except DatasetError as error:
                    self.skipped.append(error)
                    alike = self.samples_like(index)
                    index = int(alike[int(rng.integers(len(alike)))])
        return make(index)


class Context:
    """Given to a recipe's `training_step`. Nothing in it depends on the workers, the ranks or the cache."""

    def __init__(
        self, work: BatchWork, position: int, rng: np.random.Generator, purpose: Purpose = Purpose.SAMPLE
    ) -> None:
        self._work = work
        self._position = position
        self._rng = rng
        self._purpose = purpose

    @property
    def rng(self) -> np.random.Generator:
        """The sample's own generator. Draw every random choice from it."""
        return self._rng

    @property
    def epoch(self) -> int:
        """Counted from 0."""
        return self._work.step.of_pass.epoch

    @cached_property
    def step_rng(self) -> np.random.Generator:
        """A generator that gives the same numbers to every sample of this step, on every rank."""
        step = self._work.step
        return step.generator(Purpose.STEP, step.number)

    def other_sample(self) -> Sample:
        """A training sample drawn at random, after the recipe's fixed step. It has the same `labelled`."""
        number, index = next(self._others)
        companions = self._work.step.companions
        companions.others = max(companions.others, number)
        return self._work.make_or_replace(lambda other: self._work.load(other, self.rng), index, self.rng)

    def with_partner(self, augment: Augment) -> tuple[Sample, Sample]:
        """This sample and its partner in the global batch, each after `augment(sample, context)`, as mixup needs.

        If `augment` is a method of the recipe, it runs only once on each sample of a batch.
        """
        self._work.step.companions.has_partner = True
        own = self._augmented(self._position, augment)
        partner = self._augmented(self._work.step.partner_of(self._position), augment)
        if LABELLED in own:  # of their mix, only the classes that both label are known
            own[LABELLED] = partner[LABELLED] = own[LABELLED] & partner[LABELLED]
        return own, partner

    @cached_property
    def _others(self) -> Iterator[tuple[int, int]]:
        step, position = self._work.step, self._position
        return enumerate(self._work.others(self._purpose, step.slots[position], step.indices[position]), 1)

    def _augmented(self, position: int, augment: Augment) -> Sample:
        work = self._work
        if (position, augment) not in work.augmented:
            # New generators, so that the result is the same whichever of the two samples asks first.
            slot = work.step.slots[position]
            rng = work.step.generator(Purpose.SAMPLE, slot)
            sample = work.make_or_replace(partial(work.load_once, rng=rng), work.step.indices[position], rng)
            context = Context(work, position, work.step.generator(Purpose.PAIR, slot), Purpose.PAIR)
            work.augmented[position, augment] = _read_only(augment(sample, context))
        return dict(work.augmented[position, augment])


def _read_only(sample: Sample) -> Sample:
    """Both samples of a pair get these arrays, but only where both are on one rank."""
    for value in sample.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return sample
