"""From a DataModule's arguments to the way in which its stream chooses samples."""

from typing import Any

from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.loading.aspects import tall_images
from visionfeed.core.loading.balance import SampleTurns
from visionfeed.core.loading.shares import Shares
from visionfeed.core.loading.stream import Sampling
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.task import Task
from visionfeed.errors import require


def sampling_of(options: Arguments, task: Task[Any, Any], dataset: AnySet, catalog: Catalog[Any]) -> Sampling:
    is_balanced = getattr(options, "balanced", False)  # only the tasks with classes have this argument
    order = task.balance(dataset, catalog) if is_balanced else SampleTurns(len(dataset))
    weights = options.dataset_weights
    is_as_listed = sum(catalog.training_counts) == len(dataset)
    require(not weights or is_as_listed, "dataset_weights", weights, "left out beside a train_set that you assign")
    return Sampling(
        draws=Shares(order, catalog.training_counts, weights) if weights else order,
        is_tall=tall_images(dataset, options.num_workers) if options.group_by_aspect else None,
        arguments={  # None is also what a state from before 0.3.0 has for the last two
            "balanced": bool(is_balanced),
            "dataset_weights": list(weights) if weights else None,
            "group_by_aspect": options.group_by_aspect or None,
        },
    )
