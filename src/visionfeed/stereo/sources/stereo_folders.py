"""A user's own rectified pairs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import Problem, require
from visionfeed.formats import folders, stages
from visionfeed.stereo.camera import Camera
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources.views import no_left_view
from visionfeed.stereo.truth import Truth


@dataclass(frozen=True, kw_only=True)
class StereoFolders(StereoSource):
    """`left/` and `right/` folders whose files have the same names, with or without split or sequence folders.

    Args:
        left: The name of the folders of left views.
        right: The name of the folders of right views.
        disparity: The name of the folders of true disparity, as 16-bit PNG in 256ths of a pixel.
        intrinsics: fx, fy, cx and cy, in pixels of the images on disk.
        baseline: The distance between the cameras, in metres.
    """

    left: str = "left"
    right: str = "right"
    disparity: str = "disparity"
    intrinsics: tuple[float, float, float, float] | None = None
    baseline: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = (self.baseline or 0) > 0 if self.intrinsics else self.baseline is None
        require(given, "baseline", self.baseline, "positive, and given together with intrinsics")
        if values := self.intrinsics:
            require(len(values) == 4 and min(values[:2]) > 0, "intrinsics", values, "(fx, fy, cx, cy) in pixels")

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.GENERAL if cls(root)._views(cls.left) else LayoutMatch.NONE

    def default_splits(self, stage: str) -> Sequence[str]:
        return stages.splits_for(stage, self._splits)

    def records(self, split: str) -> Iterator[StereoRecord | Problem]:
        lefts, rights, truths = (self._views(role) for role in (self.left, self.right, self.disparity))
        camera = Camera(*self.intrinsics, self.baseline) if self.intrinsics and self.baseline else None
        chosen = set(self._splits[stages.choose(self.folder, split, self._splits)])
        for key in sorted(lefts | rights):
            if key not in lefts and rights[key] in chosen:
                yield no_left_view(rights[key])
            elif lefts.get(key) in chosen:
                truth = Truth("disparity", truths[key]) if key in truths else None
                yield StereoRecord(key, lefts[key], rights.get(key), camera, truth, os.path.dirname(key) or ".")

    @cached_property
    def _splits(self) -> dict[str, list[str]]:
        if not (lefts := self._views(self.left)):
            raise folders.not_found(self.folder, f"images in a folder {self.left!r} (name another with left=...)")
        return stages.group_by_split(self.folder, [*lefts.values(), *self._views(self.right).values()])

    def _views(self, role: str) -> dict[str, str]:
        """The images in folders of this name, by their path without it: `left/left_1.png` is `1`."""
        views, word = {}, re.compile(rf"^{re.escape(role)}[_-]?(?=\d)|[_-]{re.escape(role)}$", re.IGNORECASE)
        for path in folders.walk(self.folder):
            *parts, name = folders.relative_id(path, self.folder).split("/")
            if len(others := [part for part in parts if part.lower() != role.lower()]) < len(parts):
                views["/".join([*others, word.sub("", name)])] = path
        return views
