"""What a detection source lists."""

import inspect
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from visionfeed.core.listing.source import ClassIds, Source
from visionfeed.imaging.arrays import Size


class DetectionRecord(NamedTuple):
    id: int | str
    image: str
    boxes: Sequence[Sequence[float]] = ()  # x1, y1, x2, y2, in pixels from 0
    labels: Sequence[str] | None = None  # each box's class name; None if the image is unlabelled
    difficult: Sequence[bool] = ()  # for each box, or empty if none is
    size: Size | None = None  # the height and width that the annotation declares
    relative: bool = False  # whether the boxes are shares of the image's sides
    areas: Sequence[float] = ()  # each object's annotated area in pixels, as COCO gives it; or empty if unknown
    group: str | None = None  # what the image must stay with in a split, such as its video

    @property
    def files(self) -> tuple[str, ...]:
        return (self.image,)

    @property
    def labelled(self) -> bool:
        return self.labels is not None


class DetectionSource(Source[DetectionRecord]):
    """Base of the detection layouts. `class_names` leaves out the background."""

    def category_ids(self, split: str | None = None) -> Mapping[str, int | str]:
        """The dataset's own id of each class, for writing predictions. With `split`, as that split numbers them."""
        return {name: number for number, name in enumerate(self.class_names(), 1)}

    def _class_ids(self, split: str | None) -> ClassIds:
        takes_split = "split" in inspect.signature(self.category_ids).parameters  # a user's source need not
        ids = self.category_ids(split=split) if takes_split else self.category_ids()
        return list(ids.items())
