"""One seed for all ranks of a loop that has no Trainer to broadcast it."""

import os
from datetime import timedelta

import torch.distributed as dist

from visionfeed.core.loading.samplers import Shard

_PATIENCE = timedelta(minutes=10)

_seeds_so_far: dict[str, list[int]] = {}  # this process's own, for each dataset


def global_seed() -> int:
    """The seed that `seed_everything` has set in this process."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def seed_of_rank_zero(shard: Shard, dataset_key: str) -> int:
    """Rank 0's global seed, since `seed_everything(seed + rank)` is common.

    It goes through the process group's store. A collective would hang where rank 0 alone looks at a batch.
    """
    own = global_seed()
    if shard.ranks == 1 or not (dist.is_available() and dist.is_initialized()):
        return own
    seeds = _seeds_so_far.setdefault(dataset_key, [])
    if seeds[-1:] != [own]:
        seeds.append(own)
    key = f"visionfeed/seed/{dataset_key}/{len(seeds)}"  # a new one whenever the ranks are seeded again
    store = dist.distributed_c10d._get_default_store()
    if shard.rank == 0:
        store.set(key, str(own))
        return own
    try:
        store.wait([key], _PATIENCE)
    except RuntimeError as error:
        raise RuntimeError("rank 0 has not started this pass; give the DataModule a `seed` of its own") from error
    return int(store.get(key))
