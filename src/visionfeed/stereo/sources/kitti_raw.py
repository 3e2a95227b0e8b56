"""The raw drives of KITTI (Geiger et al., 2013), with the improved depth of Uhrig et al. (2017)."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import by_stem
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.reader import LayoutMatch, Reader
from visionfeed.formats.views import Lidar, Truth, Views
from visionfeed.imaging.camera import Camera
from visionfeed.stereo.projection import StereoFormat, no_left_view
from visionfeed.stereo.record import StereoRecord
from visionfeed.stereo.sources.calibration import Calibration, kitti_camera, kitti_lidar
from visionfeed.stereo.sources.kitti_lists import DATE, DRIVE, EIGEN_LISTS, read_frames

_CAMERAS, _SCANNER = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
_DEPTH_MAPS = "proj_depth/groundtruth/image_02"
_DEEPEST = 5  # folders from the root to a drive


class Drives(Reader["KITTIRaw"]):
    """Each archive may have been unpacked into a folder of its own, so its parts are looked for separately."""

    holds = Labels.VIEWS

    def match(self) -> LayoutMatch:
        return LayoutMatch.NAMED if self._drives else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        if not self._drives:
            raise self.not_found("drives such as 2011_09_26/2011_09_26_drive_0001_sync/image_02")
        return self._drives

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._unscored if stage == "train" else []

    def own_name(self, split: str) -> str:
        return split

    def reads(self, file: Path) -> bool:
        return True

    def items(self, split: str) -> Iterator[Item]:
        drives = self.splits()
        if listed := self._list_of(split):
            yield from self._listed(listed)
        elif chosen := self._drives_named(split):
            for drive in chosen:
                yield from self._frames(drive).values()
        else:
            raise stages.no_split(self.files.root, split, [stages.WHOLE, *drives])

    @cached_property
    def _unscored(self) -> list[str]:
        """A drive with a frame that is scored does not train, since its other frames show the same streets."""
        scored = set()
        for split in (*self._scored_in("val"), *self._scored_in("test")):
            if listed := self._list_of(split):
                scored |= {frame[0] for frame in read_frames(self.files, listed) if isinstance(frame, tuple)}
            else:
                scored.update(self._drives_named(split))
        unscored = [drive for drive in self.splits() if drive not in scored]
        is_all_validation = stages.WHOLE in self._scored_in("val")  # which gives way to a hold-out
        return unscored if scored and not is_all_validation else [stages.WHOLE]

    def _scored_in(self, stage: str) -> list[str]:
        if stage in self.chosen:
            return self.chosen[stage]
        lists = self.split_lists()
        return [str(lists[name]) for name in stages.splits_for(stage, lists)]

    def _drives_named(self, split: str) -> list[str]:
        return [it for it in self._drives if split in (stages.WHOLE, it, _date(it), f"{_date(it)}/{it}")]

    def _list_of(self, split: str) -> Path | None:
        if (listed := self.files.named(split)) or self._drives_named(split):
            return listed
        if listed := self.files.nearest(f"splits/{split}_files.txt") or self.files.nearest(f"{split}_files.txt"):
            return listed
        if split in EIGEN_LISTS:
            remedy = "Pass download=True, or copy monodepth2's `splits` folder into the root"
            raise DatasetError(self.files.root / EIGEN_LISTS[split].provides, "is missing", remedy, "layout")
        return None

    def _listed(self, path: Path) -> Iterator[Item]:
        frames_of = cache(self._frames)
        for listed in read_frames(self.files, path):
            if isinstance(listed, DatasetError):
                yield listed
                continue
            drive, number = listed
            if drive in self._drives and isinstance(frame := frames_of(drive).get(number), Annotated):
                yield frame
            else:
                folder = self._drives.get(drive, self.files.root / _date(drive) / drive)
                cause = f"is listed in {path.name} and does not exist"
                yield DatasetError(folder / f"image_02/data/{number:010}.png", cause, "Fetch its drive", "missing file")

    def _frames(self, drive: str) -> dict[int, Item]:
        """Views and truth are joined by frame number, since some drives have gaps."""
        folder = self._drives[drive]
        lefts = _by_number(self.files.in_folder(folder / "image_02/data"))
        rights = _by_number(self.files.in_folder(folder / "image_03/data"))
        camera, lidar = self._sensors(drive)
        has_truth = lidar or self.options.depth == "improved"
        truths = _by_number(self._truth_files(drive, lidar))
        frames: dict[int, Item] = {number: no_left_view(rights[number]) for number in rights.keys() - lefts}
        for number, left in lefts.items():
            truth = Truth("depth", truths.get(number), lidar) if has_truth else None
            views = Views(rights.get(number), camera, truth, sequence=drive)
            frames[number] = Annotated(id=f"{drive}/{number:010}", image=left, views=views)
        return dict(sorted(frames.items()))

    def _sensors(self, drive: str) -> tuple[Camera | None, Lidar | None]:
        folder = self._drives[drive]
        places = [*reversed(self._folders[_date(drive)]), folder]
        if len(set(map(_date, self._drives))) == 1:
            places.append(folder.parent)
        place = next((place for place in places if self.files.is_file(place / _CAMERAS)), None)
        if place is None:
            return None, None
        cameras = Calibration(self.files, place / _CAMERAS)
        has_lidar = self.files.is_file(place / _SCANNER) and self.files.is_folder(folder / "velodyne_points")
        if has_lidar and self.options.depth == "lidar":
            return kitti_camera(cameras), kitti_lidar(cameras, Calibration(self.files, place / _SCANNER))
        return kitti_camera(cameras), None

    def _truth_files(self, drive: str, lidar: Lidar | None) -> Sequence[str]:
        if drive in self._depth_folders:
            return self.files.in_folder(self._depth_folders[drive] / _DEPTH_MAPS)
        return self.files.in_folder(self._drives[drive] / "velodyne_points/data", (".bin",)) if lidar else []

    @cached_property
    def _depth_folders(self) -> dict[str, Path]:
        """The drives with improved depth, if that is wanted."""
        root = dataset_root(self.options.depth_root) if self.options.depth_root else self.files.root
        if self.options.depth == "lidar":
            if self.options.depth_root:
                cause = "is not used, as the ground truth is taken from the lidar scans"
                raise DatasetError(root, cause, f"Write {self.source_line(depth='improved')}", "layout")
            return {}
        if found := self._drives_with(_DEPTH_MAPS, _folders_by_name(self.files, root)):
            return found
        remedy = "Unpack KITTI's annotated depth maps there, or give their folder as depth_root"
        raise DatasetError(root, f"has no <drive>/{_DEPTH_MAPS}", remedy, "layout")

    @cached_property
    def _drives(self) -> dict[str, Path]:
        return self._drives_with("image_02", self._folders)

    @cached_property
    def _folders(self) -> dict[str, list[Path]]:
        return _folders_by_name(self.files, self.files.root)

    def _drives_with(self, part: str, folders: dict[str, list[Path]]) -> dict[str, Path]:
        drives = sorted(name for name in folders if re.fullmatch(DRIVE, name))
        return {drive: it for drive in drives for it in folders[drive] if self.files.is_folder(it / part)}


@dataclass(frozen=True, kw_only=True)
class KITTIRaw(StereoFormat, reader=Drives):
    """Drives under date folders or straight under the root, as PNG or JPEG.

    A split is `all`, a date, a drive, a list file, or a name such as `eigen/test` for `splits/eigen/test_files.txt`.

    Args:
        depth: Evaluate against the projected lidar scans, or against the improved depth maps.
        depth_root: The folder of the improved depth maps, if they are not under the root.
    """

    depth: Literal["lidar", "improved"] = "lidar"
    depth_root: str | Path | None = None

    official_counts = {
        "eigen/test": 697,
        "eigen_benchmark/test": 652,
        "eigen_zhou/train": 21880,
        "eigen_full/train": 22600,
    }
    _archives = list(EIGEN_LISTS.values())
    instructions = (
        "Sign in at https://www.cvlibs.net/datasets/kitti/raw_data.php, and unpack the synced and rectified drives and"
        " the calibration of each date into this folder"
    )

    def _overlaps_as_published(self, training: Sequence[str], scored: str) -> bool:
        """Eigen's lists have some pairs' left view in training, and their right view in validation."""
        protocol = scored.removesuffix("/val")
        return list(training) == [f"{protocol}/train"] and training[0] in self.official_counts

    def _frames_of(self, sequences: Collection[str]) -> Iterator[StereoRecord | Problem]:
        """The other drives need not be listed."""
        for drive in self._reader.splits():
            if drive in sequences:
                yield from self._projected(self._reader.items(drive))


def _folders_by_name(files: Files, root: Path) -> dict[str, list[Path]]:
    """Those of dates and of drives, from the top down. A drive's own folders are huge, and are not entered."""
    found, level = defaultdict(list), [root]
    for _ in range(_DEEPEST + 1):
        for folder in level:
            if re.match(DATE, folder.name):
                found[folder.name].append(folder)
        level = [
            inner
            for folder in level
            for inner in files.subfolders(folder)
            if re.match(DATE, inner.name) or not re.fullmatch(DRIVE, folder.name)
        ]
    return found


def _date(drive: str) -> str:
    return drive.partition("_drive")[0]


def _by_number(paths: Iterable[str]) -> dict[int, str]:
    return {int(name): path for name, path in by_stem(paths).items() if name.isdecimal()}
