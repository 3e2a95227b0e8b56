"""What every format's reader yields: an image, with all that its annotation says."""

from collections.abc import Mapping, Sequence
from enum import Flag, auto
from typing import Any

from msgspec import Struct

from visionfeed.errors import Problem
from visionfeed.formats.keypoints import Keypoints
from visionfeed.formats.shapes import Box, Points, Shape
from visionfeed.formats.views import Views
from visionfeed.imaging.arrays import Color, Size

IGNORED = "__ignore__"  # LabelMe's name for pixels of no class


class Labels(Flag):
    """Kinds of label. A format holds some, and a task wants some."""

    BOXES = auto()  # for detection: `objects`, each with its `box`
    SHAPES = auto()  # for segmentation: `objects` whose `shape` has an area, as `instances.outlined` makes them
    LINES = auto()  # and points, which have none
    KEYPOINTS = auto()
    CORNERS = auto()  # of oriented boxes
    MASKS = auto()  # for segmentation: `mask`, an image file, and perhaps `mask_values`
    CLASSES = auto()  # for classification: the `classes` of whole images
    VIEWS = auto()  # for stereo: `views`


class Instance(Struct, gc=False):  # a Struct is made in a fifth of a NamedTuple's time, and COCO has a million
    """One object, or one part of it. Coordinates count from 0 at the image's top left corner."""

    name: str  # of its class
    box: Box | None  # upright, as left, top, right and bottom; None for a line or a point
    shape: Shape | None = None
    difficult: bool = False  # or a crowd, or to be ignored: it is not trained on, and counts neither way in a score
    area: float | None = None  # in pixels, if the file gives it
    keypoints: Keypoints | Points | None = None  # without names, in the order of the reader's `keypoint_names`
    corners: Points | None = None  # the four of an oriented box, in order
    part_of: str | None = None  # parts of one class that share this are one object


class Annotated(Struct, kw_only=True, gc=False):
    """One image. A kind of label that is None was not annotated, whereas an empty list says that there is nothing."""

    id: int | str = ""
    alias: str | None = None  # what a list file may call it in place of its id, such as a pattern's {id}
    image: str = ""
    file: str = ""  # that holds the labels, and is blamed for them
    group: str | None = None  # what the image must stay with in a split, such as its patient or video
    size: Size | None = None  # the height and width that the annotation declares
    size_ignores_exif: bool = False  # whether that is the stored size, although the labels are on the upright photo
    objects: list[Instance] | None = None  # from the bottom to the top
    relative: bool = False  # whether the objects' coordinates are fractions of the image's sides
    classes: Sequence[str] | None = None  # of the whole image
    crop: Box | None = None  # the part of the image that is to be classified
    mask: str | None = None
    mask_values: Mapping[int, int] | Mapping[Color, int] | None = None  # from the mask's values or colours to labels
    views: Views | None = None  # if it is the left view of a stereo pair
    extra: Mapping[str, Any] | None = None  # further columns, by their names
    passed_over: bool = False  # whether it lacks an annotation file, in a folder whose other images have theirs

    def names(self, wanted: Labels) -> list[str]:
        """The classes that its wanted labels have."""
        if Labels.CLASSES in wanted:
            return list(self.classes or ())
        with_lines = Labels.LINES in wanted
        return [instance.name for instance in self.objects or () if with_lines or instance.box is not None]


Item = Annotated | Problem


def is_background(name: str) -> bool:
    return name.strip("_").lower() == "background"


def declared_size(height: str | float | None, width: str | float | None) -> Size | None:
    """None unless both are given. Raises ValueError or OverflowError for what is no size."""
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None
