"""What a classification source lists."""

from collections.abc import Mapping
from typing import NamedTuple

from visionfeed.core.listing.source import Source


class ClassificationRecord(NamedTuple):
    id: int | str
    image: str
    label: str | tuple[str, ...] | None = None  # the class's name, or those of any number of them; None if unlabelled
    box: tuple[float, ...] | None = None  # x1, y1, x2, y2 in pixels from 0; the image is cropped to it
    group: str | None = None  # what must stay on one side of a split, such as a patient or a video
    extra: Mapping[str, str | float] | None = None  # a table's further cells, which the DataModule makes numbers of
    labelled_classes: bytes = b""  # set by the DataModule where datasets label different classes: a bit for each

    @property
    def files(self) -> tuple[str, ...]:
        return (self.image,)

    @property
    def labelled(self) -> bool:
        return self.label is not None

    @property
    def names(self) -> tuple[str, ...]:
        """Of its classes."""
        if self.label is None:
            return ()
        return tuple(self.label) if isinstance(self.label, list | tuple) else (self.label,)


class ClassificationSource(Source[ClassificationRecord]):
    """Base of the classification layouts. Labels count from 0 in the order of `class_names`."""

    @property
    def multi_label(self) -> bool:
        """Whether an image may have several classes, or none."""
        return False
