"""Where a loader runs: its share of the data, its number of workers, and the device that its batches go to."""

import torch

from visionfeed.core.cores import worker_count
from visionfeed.core.lightning import loop_state
from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.loading.samplers import Shard


class Placement:
    """A running Trainer decides it. Without one, the DataModule's arguments and `torch.distributed` do."""

    def __init__(self, options: Arguments) -> None:
        self._options = options
        self._trainer = loop_state.running(options.trainer)

    @property
    def trainer_shard(self) -> Shard | None:
        return loop_state.trainer_shard(self._trainer) if self._trainer else None

    @property
    def ranks(self) -> int:
        """Outside a Trainer, as far as `torch.distributed` knows them by now."""
        shard = self.trainer_shard or Shard.of_process()
        return shard.ranks

    @property
    def device(self) -> torch.device:
        if self._trainer:
            return self._trainer.strategy.root_device
        return torch.device("cpu" if self._options.device is None else self._options.device)

    def workers(self, most: int) -> int:
        local_ranks = self._trainer.num_devices if self._trainer else None
        return worker_count(self._options.num_workers, most, local_ranks)
