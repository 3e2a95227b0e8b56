"""The base of Middlebury and ETH3D, which keep each pair in a folder of its own."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.core.listing.bases.list_splits import split_records
from visionfeed.errors import DatasetError, Problem, examples
from visionfeed.formats import folders, stages
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.sources.scene_calibration import read_camera
from visionfeed.stereo.truth import Truth

_VARIANT = re.compile(r"-(im)?perfect$")  # Middlebury 2014 has two rectifications of each scene


@dataclass(frozen=True, kw_only=True)
class Scenes(StereoSource):
    """Folders with `im0.png`, `im1.png`, and perhaps `calib.txt` and PFM disparity. A split is a folder of those.

    Args:
        occluded: Whether the true disparity includes pixels that the other camera cannot see.
    """

    occluded: bool = True

    test_labels_withheld = True

    def records(self, split: str) -> Iterator[StereoRecord | Problem]:
        return split_records(self, split, self._splits, self._read_split)

    def _stage_of(self, folder_name: str) -> str | None:
        """The stage that a folder of scenes is for."""
        return stages.folder_stage(folder_name)

    def _read_split(self, split: str) -> Iterator[StereoRecord | Problem]:
        for left in self._splits[split]:
            try:
                yield self._record(Path(left))
            except DatasetError as error:
                yield error

    def _record(self, left: Path) -> StereoRecord:
        scene = left.parent
        right = folders.by_stem(folders.files(scene)).get("im1")
        camera = read_camera(scene / "calib.txt") if (scene / "calib.txt").is_file() else None
        truth = self._truth(scene, view=0)
        if truth:
            truth = truth._replace(right=self._truth(scene, view=1))
        name = scene.name if scene == self.folder else scene.relative_to(self.folder).as_posix()
        return StereoRecord(name, str(left), right, camera, truth, group=_VARIANT.sub("", scene.name))

    def _truth(self, scene: Path, view: int) -> Truth | None:
        path = self._find(scene, f"disp{view}GT.pfm") or self._find(scene, f"disp{view}.pfm")
        if path is None:
            return None
        if self.occluded:
            return Truth("disparity", path)
        if visible := self._find(scene, f"mask{view}nocc.png"):
            return Truth("disparity", path, visible=visible)
        if view == 1:
            return None
        remedy = "Unpack the ground truth that has it, or write occluded=True"
        raise DatasetError(path, "has no mask0nocc.png, which tells the occluded pixels", remedy, "missing file")

    def _find(self, scene: Path, name: str) -> str | None:
        """A file of a scene: in its folder, or where the archive of ground truth was unpacked."""
        if (scene / name).is_file():
            return str(scene / name)
        found = self._apart.get((*_key(scene), name), [])
        if len(found) > 1:
            remedy = "Give the folder that holds one copy of the dataset as the root"
            raise DatasetError(scene, f"has {name} in several places: {examples(found)}", remedy, "layout")
        return found[0] if found else None

    @cached_property
    def _files(self) -> list[str]:
        return list(folders.walk(self.folder, (*folders.IMAGE_SUFFIXES, ".pfm")))

    @cached_property
    def _lefts(self) -> dict[Path, str]:
        """Each scene's left view, by the scene's folder."""
        images = (path for path in self._files if path.lower().endswith(folders.IMAGE_SUFFIXES))
        return {Path(path).parent: path for path in images if folders.stem(path) == "im0"}

    @cached_property
    def _apart(self) -> dict[tuple[str, str, str], list[str]]:
        """The files in folders without a left view."""
        apart = defaultdict(list)
        for path in map(Path, self._files):
            if path.parent not in self._lefts:
                apart[(*_key(path.parent), path.name)].append(str(path))
        return apart

    @cached_property
    def _splits(self) -> dict[str, list[str]]:
        if not self._lefts:
            raise folders.not_found(self.folder, "a folder for each scene, with im0.png and im1.png")
        splits = defaultdict(list)
        for scene, left in self._lefts.items():
            splits[self._split_of(scene)].append(left)
        return dict(splits)

    def _split_of(self, scene: Path) -> str:
        """The nearest folder above the scene that is named for a stage, the root included."""
        above = [self.folder.name, *scene.relative_to(self.folder).parts][:-1]
        return next((name for name in reversed(above) if self._stage_of(name)), stages.WHOLE)


def scene_holders(root: Path) -> list[Path]:
    """The nearest folders that hold scenes, or that are one."""

    def is_scene(folder: Path) -> bool:
        return any(os.path.isfile(folder / f"im0{suffix}") for suffix in (".png", ".jpg"))

    return folders.find(root, lambda folder: any(map(is_scene, [folder, *folders.subfolders(folder)])))


def _key(scene: Path) -> tuple[str, str]:
    """`two_view_training_gt/x` belongs to `two_view_training/x`."""
    return scene.parent.name.removesuffix("_gt"), scene.name
