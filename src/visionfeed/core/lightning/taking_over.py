"""For a command that looks at its data first, and then makes the DataModule that it trains with."""

from typing import Any, TypeVar

from visionfeed.core.lightning.arguments import LOADER_ARGUMENTS
from visionfeed.core.lightning.sets import Sets

DataT = TypeVar("DataT", bound=Sets[Any])

_SETS = "train_set", "val_sets", "test_sets"
_FOUND_OUT = *_SETS, "_catalog", "_classes", "_bit_depth", "_bands", "_restored_split", "_said"


def take_over(dm: DataT, earlier: Sets[Any]) -> DataT:
    """Give a new DataModule what an earlier one has listed, if only their loaders and caches differ."""
    names = (dm.hparams.keys() | earlier.hparams.keys()) - LOADER_ARGUMENTS - {"cache", "cache_limit"}
    if not names or any(dm.hparams.get(name) != earlier.hparams.get(name) for name in names):
        return dm
    known = vars(earlier)
    vars(dm).update({name: known[name] for name in (*names, *_FOUND_OUT) if name in known})
    dm._catalog.options = dm
    for dataset in dm._listed_sets():
        dataset.cache = dm._open_cache(dataset)
    return dm
