"""What a segmentation source lists."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from visionfeed.core.listing.source import ClassIds, Source
from visionfeed.formats.shapes import Shape
from visionfeed.imaging.arrays import Color, Size


class Outlines(NamedTuple):
    """A mask that is drawn from polygons and other shapes, each with its label."""

    size: Size | None  # the height and width that the annotation declares
    shapes: Sequence[tuple[int, Shape]]
    overlap: Literal["ignore", "smaller", "later"] = "ignore"  # overlaps become 255, or this shape is on top


class SegmentationRecord(NamedTuple):
    id: int | str
    image: str
    mask: str | Outlines | None = None  # an image file, or SBD's .mat; None if unlabelled
    values: Mapping[int, int] | Mapping[Color, int] | None = None  # from the file's values or colours to labels
    group: str | None = None  # what the image must stay with in a split, such as its video
    new_labels: bytes = b""  # set by the DataModule where it changes the classes: what becomes of each label
    extra: Mapping[str, str | float] | None = None  # a table's further cells, which the DataModule makes numbers of
    labelled_classes: bytes = b""  # set by the DataModule where datasets label different classes: a bit for each

    @property
    def files(self) -> tuple[str, ...]:
        return (self.image, self.mask) if isinstance(self.mask, str | os.PathLike) else (self.image,)

    @property
    def labelled(self) -> bool:
        return self.mask is not None


class SegmentationSource(Source[SegmentationRecord]):
    """Base of the segmentation layouts. Labels count from 0 in the order of `class_names`; 255 is ignored."""

    def submission_values(self) -> Sequence[int] | None:
        """The value that stands for each label in the dataset's own files, where that is not the label itself."""
        return None

    def _class_ids(self, split: str | None) -> ClassIds:
        values = self.submission_values()
        return list(zip(self.class_names(), values, strict=False)) if values else ()
