"""A DataModule's training data, and what its loader needs to know of the run that it feeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lightning.pytorch import Trainer

from visionfeed.core.lightning import loop_state
from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.lightning.exact_resume import ExactResume
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.loading.samplers import Shard
from visionfeed.core.loading.selection import Selection
from visionfeed.core.loading.shared_seed import global_seed, seed_of_rank_zero
from visionfeed.core.loading.stream import Sampling, State, Stream
from visionfeed.core.loading.train_loader import Position
from visionfeed.core.samples.dataset import AnySet
from visionfeed.errors import require


class TrainingData(NamedTuple):
    """A loader keeps this, whatever is done to its DataModule's arguments later."""

    dataset: AnySet
    sampling: Sampling
    sources: Sequence[Source[Any]]
    selection: Selection
    split: StoredSplit


@dataclass(eq=False)
class TrainingRun:
    options: Arguments
    data: TrainingData
    default_batch_size: int
    data_with_split: Callable[[StoredSplit], TrainingData]
    agreed_seed: int | None = None

    def stream(self, ranks: int, stored_seed: int | None = None) -> Stream:
        options = self.options
        seeds = options.seed, stored_seed, options._fit_seed, self.agreed_seed, global_seed()
        return Stream(
            name=self._root,
            size=len(self.data.dataset),
            fingerprint=self.data.dataset.records.fingerprint,
            seed=next(seed for seed in seeds if seed is not None),
            global_batch_size=self._global_batch_size(ranks),
            steps_per_epoch=options.steps_per_epoch,
            drop_last=options.drop_last,
            sampling=self.data.sampling,
            selection=self.data.selection,
            split=self.data.split,
        )

    def use_split_of(self, state: State) -> None:
        split = StoredSplit.of_stream(state)
        if split != self.data.split and state.get("selection", {}) == self.data.selection:  # else it is refused
            self.data = self.data_with_split(split)

    def check_data(self, ranks: int) -> None:
        dataset = self.data.dataset
        dataset.recipe._check_data(dataset, self._global_batch_size(ranks))

    def agree_on_seed(self, shard: Shard) -> None:
        if self.options.seed is not None or self.options._fit_seed is not None:
            return
        # Beside the loader of the Trainer's own DataModule, share its seed, which a checkpoint restores.
        host = getattr(self._driving_trainer(), "datamodule", None)
        if isinstance(host, Arguments):
            self.agreed_seed = host._fit_seed
        else:
            self.agreed_seed = seed_of_rank_zero(shard, self.data.dataset.records.fingerprint)

    def join_trainer(self) -> None:
        if trainer := self._driving_trainer():
            loop_state.add_callback(trainer, ExactResume)

    def trainer_position(self) -> Position | None:
        trainer = self._driving_trainer()
        return loop_state.position(trainer) if trainer else None

    def restarts_in_an_epoch(self) -> bool:
        trainer = self._driving_trainer()
        return trainer is None or loop_state.cycles_loaders(trainer)

    @property
    def _root(self) -> str:
        return str(self.data.sources[0].root)

    def _global_batch_size(self, ranks: int) -> int:
        per_device, overall = self.options.batch_size, self.options.global_batch_size
        if per_device or not overall:
            return (per_device or self.default_batch_size) * ranks
        require(overall % ranks == 0, "global_batch_size", overall, f"a multiple of the {ranks} ranks")
        return overall

    def _driving_trainer(self) -> Trainer | None:
        """The Trainer that says where this run's loader is. Any other loader keeps its own count."""
        trainer = loop_state.running(self.options.trainer, "fit") or loop_state.fetching_trainer()
        loaders = loop_state.train_loaders(trainer) if trainer else []
        return trainer if any(getattr(loader, "run", None) is self for loader in loaders) else None
