"""What a classification source lists."""

from typing import NamedTuple

from visionfeed.core.listing.source import Source


class ClassificationRecord(NamedTuple):
    id: int | str
    image: str
    label: str | None = None  # the class's name; None if unlabelled
    box: tuple[float, ...] | None = None  # x1, y1, x2, y2 in pixels from 0; the image is cropped to it
    group: str | None = None  # what must stay on one side of a split, such as a patient or a video

    @property
    def files(self) -> tuple[str, ...]:
        return (self.image,)

    @property
    def labelled(self) -> bool:
        return self.label is not None


class ClassificationSource(Source[ClassificationRecord]):
    """Base of the classification layouts. Labels count from 0 in the order of `class_names`."""
