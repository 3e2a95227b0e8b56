"""The sources whose data is rows: those of parquet files, and those that each task makes of an `Indexable`."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from types import new_class
from typing import Any, cast

from visionfeed.core.cores import worker_count
from visionfeed.core.listing.format_source import FormatSource
from visionfeed.core.listing.indexable import Indexable
from visionfeed.core.listing.source import R, Source
from visionfeed.core.workers import parallel_map
from visionfeed.errors import BadArgument, Problem, raise_or_warn
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.rows.base import Rows
from visionfeed.formats.rows.classes import Names
from visionfeed.formats.rows.hugging_face import rows_of
from visionfeed.formats.rows.reader import RowReader


class _GivenRows(RowReader):
    options: Any  # the source

    def match(self) -> LayoutMatch:
        return LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return list(self.options.given.splits)

    def rows(self, split: str) -> Rows:
        return rows_of(self.options.given.splits[split], os.path.join(self.options.root, split))

    def each(self, job: Callable[[int], Any], count: int) -> Iterable[Any]:
        return parallel_map(job, count, worker_count(self.options.workers), "Reading the labels")

    def inherited_names(self) -> Names:
        return self._inherited_names

    def inherits_class_lists(self) -> bool:
        return bool(self.options.first) and row_reader(self.options.first).lists_classes()

    @cached_property
    def _inherited_names(self) -> Names:
        """Numbers mean what they do in the first dataset, if that has named numbers too."""
        first = self.options.first
        return row_reader(first).names() if first and row_reader(first).has_names() else {}


@dataclass(frozen=True, kw_only=True)
class _Given(FormatSource[Any]):
    given: Indexable
    first: Source[Any] | None  # of the DataModule's datasets, if that is rows too
    workers: int | None

    def _as_python(self, **arguments: Any) -> str:
        """For a remedy."""
        own = {name: value for name, value in arguments.items() if name not in ("given", "first", "workers")}
        splits = dict.fromkeys(self.given._given, ...)
        written = splits | {name: value for name, value in own.items() if name not in splits or repr(value) == "[]"}
        return f"Indexable({', '.join(f'{name}={value!r}' for name, value in written.items())})".replace(
            "Ellipsis", "..."
        )


_SOURCE_TYPES: dict[type, Any] = {}  # by the task's source for parquet files


def indexable_source(known: Sequence[type[Source[R]]], module: str) -> type[Source[R]]:
    """A task's source for parquet files, with the rows taken from elsewhere. Pickles look for it in `module`."""
    parquet = next(filter(has_rows, known))
    source_type = new_class("Indexable", (_Given, parquet), {"reader": _GivenRows})
    source_type.__module__, source_type.__qualname__ = module, "_Indexable"
    return cast(type[Source[R]], _SOURCE_TYPES.setdefault(parquet, dataclass(frozen=True, kw_only=True)(source_type)))


def source_of(
    given: Indexable, known: Sequence[type[Source[R]]], first: Source[R] | None, workers: int | None
) -> Source[R]:
    source_type = _SOURCE_TYPES[next(filter(has_rows, known))]
    for name in given.options.keys() - {field.name for field in fields(source_type)}:
        raise BadArgument(f"{name} is only for the masks of segmentation")
    val = ["val"] if "val" in given._given else None  # one that is named is scored even if it repeats the training data
    first = first if first and has_rows(first) else None
    source = source_type(Path(given.root), val=val, given=given, first=first, workers=workers, **given.options)
    return cast(Source[R], source)


def has_rows(source: Source[Any] | type[Source[Any]]) -> bool:
    return issubclass(getattr(source, "_reader_type", type), RowReader)


def row_reader(source: Source[Any]) -> RowReader:
    return cast(RowReader, cast(FormatSource[Any], source)._reader)


def records_to_predict(source: Source[R], split: str) -> list[R]:
    """Of a source that has rows. Their labels are not looked at, and need no classes."""
    found = list(cast(FormatSource[R], source)._projected(row_reader(source).bare_items(split)))
    raise_or_warn(item for item in found if isinstance(item, Problem))
    return [item for item in found if not isinstance(item, Problem)]
