"""Masks in the rows of a Hugging Face dataset or an `Indexable`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from visionfeed.core.listing.remedy_lines import raising_whole_lines
from visionfeed.formats.annotated import Annotated
from visionfeed.formats.readers.parquet import Parquet
from visionfeed.formats.rows.reader import RowOptions
from visionfeed.formats.tables.legend import Legend, find_legend
from visionfeed.segmentation.mask_projection import MaskFormat
from visionfeed.segmentation.record import SegmentationRecord


@dataclass(frozen=True, kw_only=True)
class ParquetSegmentation(RowOptions, MaskFormat, reader=Parquet):
    """Hugging Face's parquet files, with an image and its mask on each row. It needs the package `datasets`."""

    def _project(self, item: Annotated) -> Iterator[SegmentationRecord]:
        """An image to predict on needs no classes."""
        yield from super()._project(item) if item.mask else [SegmentationRecord(item.id, item.image, group=item.group)]

    @cached_property
    def _legend(self) -> Legend | None:
        with raising_whole_lines(self):
            names = list(self._reader.listed_classes())
        return Legend(names, list(range(len(names)))) if names else find_legend(self._file_tree, self._highest_value)
