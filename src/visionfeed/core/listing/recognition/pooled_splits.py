"""Folders such as `traincrop/` and `valcrop/`, which no source takes for splits and which must not be pooled."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from visionfeed.core.listing.source import Record, Source
from visionfeed.core.origin import is_built_in
from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.reader import line_with

_TRAINING = re.compile(r"train(ing)?")
_EVALUATION = re.compile(r"val(id(ation)?)?|test(ing)?")
_STORAGE = re.compile(r"[\W\d_]*(crop(s|ped)?|patch(es)?|tiles?|imgs?|images?|photos|pics|data(set)?|set)[\W\d_]*")


def pooled_splits(source: Source[Any], records: Iterable[Record]) -> Iterator[DatasetError]:
    """For the records that a source trains on."""
    if not is_built_in(type(source)) or source.train is not None or source.splits("train") != [stages.WHOLE]:
        return
    root = source.folder
    places = [Path(folder) for folder in {os.path.dirname(record.files[0]) for record in records}]
    paths = [place.relative_to(root).parts for place in places if place.is_relative_to(root)]
    names = {name for parts in paths for name in parts if not stages.folder_stage(name)}
    trained = {_TRAINING.sub("", name.lower()) for name in names if _TRAINING.search(name.lower())}
    rests = {name: _EVALUATION.sub("", name.lower()) for name in names if _EVALUATION.search(name.lower())}
    set_aside = {name for name, rest in rests.items() if rest in trained or _STORAGE.fullmatch(rest)}
    if set_aside and any(set_aside.isdisjoint(parts) for parts in paths):
        cause = f"has {examples(sorted(set_aside))}, which would be trained on, as the name is not that of a split"
        remedy = (
            "Name the splits' folders train, val and test, or put {split} into the source's patterns, as in "
            f"'{{split}}{rests[min(set_aside)]}/'. To pool all folders, write {line_with(source, train=stages.WHOLE)}"
        )
        yield DatasetError(root, cause, remedy, "layout")
