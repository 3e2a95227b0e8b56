"""A source whose splits are tables. Unlike any other, it may be given DataFrames for them."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, cast

from visionfeed.core.listing.format_source import FormatSource
from visionfeed.core.listing.remedy_lines import raising_whole_lines
from visionfeed.core.listing.source import ExtraColumns, R
from visionfeed.errors import BadArgument, Problem, require
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item
from visionfeed.formats.readers.tables.base import TableOptions, Tables
from visionfeed.formats.tables.extra import by_key
from visionfeed.formats.tables.reader import DataFrame, TableText

_BATCH_KEYS = frozenset({
    "image", "left", "right", "index", "size", "original_size", "original_box", "labelled", "label", "target",
    "partner_label", "partner_weight", "smoothing", "mask", "edge", "boxes", "labels", "difficult", "prior_labels",
    "prior_offsets", "masks", "keypoints", "oriented_boxes", "masks_runs", "flip_order", "tile_size",
})  # fmt: skip


class TableSource(TableOptions, FormatSource[R]):
    """`train`, `val` and `test` also take pandas DataFrames."""

    _reader_type: ClassVar[type[Tables]]

    def __post_init__(self) -> None:
        super().__post_init__()
        roles = "image", *self._reader_type.roles, "split", "group"
        is_known = self.columns is None or (isinstance(self.columns, dict) and set(self.columns) <= set(roles))
        require(is_known, "columns", self.columns, f"a dict whose keys are among {', '.join(roles)}")
        self._check_extra()
        for stage in stages.STAGE_NAMES:
            given = getattr(self, stage)
            kept = [_kept(item) for item in given] if isinstance(given, list | tuple) else _kept(given)
            object.__setattr__(self, stage, kept)

    def splits(self, stage: str) -> list[str]:
        with raising_whole_lines(self):
            return list(self._reader.splits_of(stage))

    def _check_extra(self) -> None:
        is_list = isinstance(self.extra, list | tuple | dict | None) and all(
            isinstance(it, str) for it in self.extra or ()
        )
        require(is_list, "extra", self.extra, "a list of names, or a dict from each key in the batch to its column")
        extra = by_key(self.extra)
        require(set(self.categorical or ()) <= set(extra), "categorical", self.categorical, "a list of names in extra")
        if clashes := sorted(_BATCH_KEYS.intersection(extra)):
            renamed = {f"{key}_value" if key in clashes else key: column for key, column in extra.items()}
            raise BadArgument(f"a batch has a key {clashes[0]!r} of its own; choose another, as in extra={renamed}")

    def _extra_columns(self) -> ExtraColumns:
        return {key: column.categories for key, column in self._reader.extra_columns.items()} if self.extra else {}

    def _projected(self, items: Iterable[Item]) -> Iterator[R | Problem]:
        if not self.extra:
            yield from super()._projected(items)
            return
        for item in items:
            extra = item.extra if isinstance(item, Annotated) else None
            for found in super()._projected([item]):
                yield found if isinstance(found, Problem) else cast(Any, found)._replace(extra=extra)

    @cached_property
    def _reader(self) -> Tables:
        chosen: dict[str, list[str]] = {}
        frames: dict[str, TableText] = {}
        for stage in stages.STAGE_NAMES:
            if (given := getattr(self, stage)) is not None:
                items = _by_name([given] if isinstance(given, str | os.PathLike | TableText) else given, stage)
                chosen[stage] = list(items)
                frames |= {name: item for name, item in items.items() if isinstance(item, TableText)}
        return self._reader_type(self._file_tree, self, self._wanted, chosen, frames)


def _by_name(items: Iterable[str | os.PathLike[str] | TableText], stage: str) -> dict[str, object]:
    """DataFrames are called `val`, `val_2` and so on."""
    named: dict[str, object] = {}
    for item in items:
        own_name = f"{stage}_{len(named) + 1}" if named else stage
        named[own_name if isinstance(item, TableText) else os.fspath(item)] = item
    return named


def _kept(given: object) -> object:
    """A DataFrame is kept as text, so that the source stays a plain value and does not change with it."""
    if isinstance(given, DataFrame):
        return TableText.of(given)
    require(not hasattr(given, "columns"), "a split", type(given), "a name, a file or a pandas DataFrame")
    return str(given) if isinstance(given, int) else given  # a fold's number
