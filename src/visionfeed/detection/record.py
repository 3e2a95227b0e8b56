"""What a detection source lists."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from visionfeed.core.listing.source import ClassIds, Source
from visionfeed.formats.shapes import Points, Shape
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
    # Each of these is empty, or has an entry for each box, which is None where the object lacks that shape.
    masks: Sequence[Shape | None] = ()  # as COCO's `segmentation`: a list of flat polygons in pixels, or an RLE
    keypoints: Sequence[Points | None] = ()  # x, y and COCO's visibility for each of the source's `keypoint_names`
    oriented_boxes: Sequence[Points | None] = ()  # x and y of four corners, in order
    extra: Mapping[str, str | float] | None = None  # a table's further cells, which the DataModule makes numbers of
    labelled_classes: bytes = b""  # set by the DataModule where datasets label different classes: a bit for each

    @property
    def files(self) -> tuple[str, ...]:
        return (self.image,)

    @property
    def labelled(self) -> bool:
        return self.labels is not None


class DetectionSource(Source[DetectionRecord]):
    """Base of the detection layouts. `class_names` leaves out the background."""

    def category_ids(self) -> Mapping[str, int | str]:
        """The id with which each class's predictions are written. Default: the dataset's own."""
        return self._listed_ids(split=None)

    def keypoint_names(self) -> Sequence[str]:
        """In the order of each object's `keypoints`."""
        return ()

    def flip_pairs(self) -> Sequence[tuple[str, str]] | None:
        """The keypoints that change places in a mirror. Default: None, which leaves it to their names."""
        return None

    def _listed_ids(self, split: str | None) -> Mapping[str, int | str]:
        """As the files of this split number the classes."""
        return {name: number for number, name in enumerate(self.class_names(), 1)}

    def _class_ids(self, split: str | None) -> ClassIds:
        ids = self.category_ids()
        if ids == self._listed_ids(split=None):  # a subclass has not chosen others
            ids = self._listed_ids(split)
        return list(ids.items())
