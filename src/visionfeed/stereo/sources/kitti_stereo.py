"""The KITTI stereo benchmarks of 2015 (Menze and Geiger) and 2012 (Geiger et al.)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from visionfeed.core.listing.source import LayoutMatch
from visionfeed.formats import folders, stages
from visionfeed.stereo.calibration import Calibration
from visionfeed.stereo.record import StereoRecord, StereoSource
from visionfeed.stereo.truth import Truth

_SPLITS = ("training", "testing")


@dataclass(frozen=True, kw_only=True)
class Benchmark(StereoSource):
    """The `_10` frames, which are the ones with true disparity. Splits: training and testing.

    Args:
        occluded: Whether the true disparity includes pixels that the right camera cannot see.
    """

    occluded: bool = True

    test_labels_withheld = True
    instructions = "Sign in at https://www.cvlibs.net/datasets/kitti, and unpack the stereo archive into this folder"
    _names: ClassVar[tuple[str, str, str, str]]  # the folders of left views, right views, disparity and calibration

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.NAMED if cls._split_folders(root) else LayoutMatch.NONE

    def default_splits(self, stage: str) -> Sequence[str]:
        if not (known := self._split_folders(self.folder)):
            raise folders.not_found(self.folder, f"training/{self._names[0]}/000000_10.png")
        return stages.splits_for(stage, known)

    def records(self, split: str) -> Iterator[StereoRecord]:
        known = self._split_folders(self.folder)
        split = stages.choose(self.folder, split, known)
        names = [name.format("occ" if self.occluded else "noc") for name in self._names]
        lefts, rights, truths = (folders.by_stem(folders.files(known[split] / name)) for name in names[:3])
        places = [known[split], *(place / split for place in folders.holding(self.folder, f"{split}/{names[3]}"))]
        cameras = folders.by_stem(path for place in places for path in folders.files(place / names[3], (".txt",)))
        for name, left in lefts.items():
            if name.endswith("_10"):
                camera = Calibration(Path(cameras[name[:-3]])).camera() if name[:-3] in cameras else None
                truth = Truth("disparity", truths.get(name)) if truths else None
                yield StereoRecord(name, left, rights.get(name), camera, truth)

    @classmethod
    def _split_folders(cls, root: Path) -> dict[str, Path]:
        found = folders.find(root, lambda folder: bool(folders.files(folder / cls._names[0], ("_10.png", "_10.jpg"))))
        return {folder.name if folder.name in _SPLITS else "training": folder for folder in found}


@dataclass(frozen=True, kw_only=True)
class KITTI2015(Benchmark):
    """`training/` with `image_2`, `image_3` and `disp_occ_0`; calibration is optional."""

    official_counts = {"training": 200, "testing": 200}
    _names = "image_2", "image_3", "disp_{}_0", "calib_cam_to_cam"


@dataclass(frozen=True, kw_only=True)
class KITTI2012(Benchmark):
    """`training/` with `colored_0`, `colored_1` and `disp_occ`; calibration is optional."""

    official_counts = {"training": 194, "testing": 195}
    _names = "colored_0", "colored_1", "disp_{}", "calib"
