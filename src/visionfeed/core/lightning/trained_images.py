"""Testing a checkpoint on a folder that may be the one that it was trained on."""

import ast
import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from visionfeed.core.lightning.sets import Sets, new_catalog
from visionfeed.core.listing.index import fingerprint, samples_text
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.errors import DatasetError, DatasetWarning, warn


def keep_out_trained_images(dm: Sets[Any], state: Mapping[str, Any]) -> None:
    """For a DataModule that has a `test_dataset`, and only the checkpoint's classes as its `dataset`."""
    if "stream" not in state:
        return
    split = StoredSplit.of_stream(state["stream"])
    if state["version"] < 3:
        split = _earlier_split(dm, split, state["selection"])
    dm._use_split(StoredSplit(trained=split.trained).with_contents(state.get("contents", "")))


def _earlier_split(dm: Sets[Any], split: StoredSplit, selection: Mapping[str, str]) -> StoredSplit:
    """0.2.0 stored only a fingerprint. If the folder, divided as then, gives that one, it is the training folder."""
    trial = copy.copy(dm)
    vars(trial).update(dataset=dm.test_dataset, test_dataset=None, join_classes=False, _restored_split=split)
    with suppress(ValueError, SyntaxError):  # group_by was a function
        vars(trial).update({name: ast.literal_eval(text) for name, text in selection.items()})
    with suppress(DatasetError):
        catalog = new_catalog(trial)
        records = catalog.train().records
        if samples_text(len(records), fingerprint(records)) == split.earlier_samples:
            return catalog.split
    for source, name in new_catalog(dm).splits("test"):
        if name in source.splits("train") and source.test is None:
            cause = "is not what this checkpoint of 0.2.0 was trained on, as far as it can tell, so all of it is scored"
            remedy = "If it is, restore its images, and give the run's --data.val_fraction and --data.split_seed"
            warn([DatasetWarning(source.folder, cause, remedy, "leak")])
    return split
