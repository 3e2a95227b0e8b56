"""From a DataModule's arguments to the way in which its stream chooses samples."""

from typing import Any

import numpy as np
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning.arguments import Arguments
from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.loading.aspects import sizes_in_headers, tall_images
from visionfeed.core.loading.balance import Order, RepeatFactors, SampleTurns
from visionfeed.core.loading.shares import Shares
from visionfeed.core.loading.stream import Sampling
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.tiles import tiles_in
from visionfeed.core.task import Task
from visionfeed.errors import require


def sampling_of(options: Arguments, task: Task[Any, Any], dataset: AnySet, catalog: Catalog[Any]) -> Sampling:
    is_balanced = getattr(options, "balanced", False)  # only the tasks with classes have this argument
    order = task.balance(dataset, catalog) if is_balanced else SampleTurns(len(dataset))
    if tile := dataset.recipe._tile:
        order = _for_each_tile(order, dataset, tile, options.num_workers)
        advice = "" if dataset.cache else ". Each decodes its whole image, unless there is a `cache`"
        rank_zero_info(f"{type(options).__name__}: the training images hold {order.pass_length:,} tiles{advice}")
    weights = options.dataset_weights
    is_as_listed = sum(catalog.training_counts) == len(dataset)
    require(not weights or is_as_listed, "dataset_weights", weights, "left out beside a train_set that you assign")
    return Sampling(
        draws=Shares(order, catalog.training_counts, weights) if weights else order,
        is_tall=tall_images(dataset, options.num_workers) if options.group_by_aspect and not tile else None,
        arguments={  # None is also what a state from before 0.3.0 has for the last three
            "balanced": bool(is_balanced),
            "dataset_weights": list(weights) if weights else None,
            "group_by_aspect": options.group_by_aspect or None,
            "tile": tile,
        },
    )


def _for_each_tile(order: Order, dataset: AnySet, tile: int, workers: int | None) -> Order:
    """Each image as often as it holds a tile, and a rare class's more often still."""
    sizes = sizes_in_headers(dataset, range(len(dataset)), workers)
    counts = np.array([tiles_in(size, tile) if size else 1 for size in sizes])
    return RepeatFactors(counts * order.factors if isinstance(order, RepeatFactors) else counts)
