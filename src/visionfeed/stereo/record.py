"""What a stereo source lists."""

from typing import NamedTuple

from visionfeed.core.listing.source import Source
from visionfeed.stereo.camera import Camera
from visionfeed.stereo.truth import Truth


class StereoRecord(NamedTuple):
    id: int | str
    left: str
    right: str | None = None
    camera: Camera | None = None
    truth: Truth | None = None
    sequence: str | None = None  # frames of one video are held out together
    group: str | None = None  # what must stay on one side of a split, such as a scene

    @property
    def files(self) -> tuple[str, ...]:
        return (self.left,) if self.right is None else (self.left, self.right)

    @property
    def labelled(self) -> bool:
        return self.right is not None


class StereoSource(Source[StereoRecord]):
    """Base of the stereo layouts."""

    def class_names(self) -> list[str]:
        return []
