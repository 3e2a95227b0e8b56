"""Where the drives, calibration files and depth maps of KITTI raw are."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from visionfeed.formats import folders
from visionfeed.stereo.sources.kitti_lists import DATE, DRIVE

CAMERAS, SCANNER = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"


class Tree(NamedTuple):
    drives: dict[str, Path]
    depths: dict[str, Path]  # each drive's folder of improved depth
    dates: dict[str, Path]  # each date's folder of calibration files


def explore(root: Path) -> Tree:
    """Each archive may have been unpacked into a folder of its own, so its parts are looked for separately."""
    tree, level = Tree({}, {}, {}), [root]
    for _ in range(6):
        below = []
        for folder in level:
            is_drive = re.fullmatch(DRIVE, folder.name)
            if re.fullmatch(DATE, folder.name) and (folder / CAMERAS).exists():
                tree.dates[folder.name] = folder
            if is_drive and (depths := folder / "proj_depth/groundtruth/image_02").is_dir():
                tree.depths[folder.name] = depths
            if is_drive and (folder / "image_02").is_dir():
                tree.drives[folder.name] = folder
            elif folder.name != "proj_depth":
                below += folders.subfolders(folder)
        level = below
    one_date = len({drive[:10] for drive in tree.drives}) == 1
    for drive, folder in tree.drives.items():
        for place in [folder, folder.parent] if one_date else [folder]:
            if os.path.exists(place / CAMERAS):
                tree.dates.setdefault(drive[:10], place)
    return tree._replace(drives=dict(sorted(tree.drives.items())))
