"""Making the loaders of a DataModule."""

import math

from visionfeed.core.cores import MOST_EVALUATION_WORKERS, MOST_TRAINING_WORKERS
from visionfeed.core.lightning import checks
from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.lightning.placement import Placement
from visionfeed.core.lightning.run import TrainingRun
from visionfeed.core.loading.collate import Collate
from visionfeed.core.loading.loader import Loader
from visionfeed.core.loading.samplers import EvalBatches, ProcessSampler, TrainBatches
from visionfeed.core.loading.train_loader import Cursor, TrainLoader
from visionfeed.core.samples.dataset import AnySet


def train_loader(options: Arguments, run: TrainingRun) -> TrainLoader:
    dataset = run.data.dataset
    placement = Placement(options)
    run.check_data(placement.ranks)
    # The batch size of 1 is never used: the stream gives it, once the ranks are known.
    batches = TrainBatches(ProcessSampler(dataset), 1, drop_last=False, trainer_shard=placement.trainer_shard)
    return TrainLoader(
        dataset,
        options.compact,
        placement,
        run,
        Cursor(),
        batch_sampler=batches,
        collate_fn=collate_for(options, dataset),
        num_workers=placement.workers(MOST_TRAINING_WORKERS),
    )


def eval_loader(options: Arguments, dataset: AnySet, batch_size: int) -> Loader:
    placement = Placement(options)
    shard = placement.trainer_shard
    if options.trainer and shard and shard.ranks > 1:
        checks.require_equal_steps(options.trainer, dataset, batch_size, shard.ranks)
    batches = EvalBatches(ProcessSampler(dataset), batch_size, drop_last=False, trainer_shard=shard)
    batch_count = math.ceil(len(dataset) / batch_size)
    return Loader(
        dataset,
        options.compact,
        placement,
        batch_sampler=batches,
        collate_fn=collate_for(options, dataset),
        num_workers=min(placement.workers(MOST_EVALUATION_WORKERS), batch_count),
    )


def collate_for(options: Arguments, dataset: AnySet) -> Collate:
    multiple = options.pad_to_multiple or 1
    return Collate(dataset._fields, multiple)
