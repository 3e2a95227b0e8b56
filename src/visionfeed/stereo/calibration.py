"""KITTI's calibration files."""

from pathlib import Path

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats.text import Line, finite, read_lines
from visionfeed.imaging.arrays import Array, Size
from visionfeed.stereo.camera import Camera
from visionfeed.stereo.truth import Lidar

_LARGEST = 1e6


class Calibration:
    """A file of `key: numbers` lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[str, Line] = {}
        for line in read_lines(path):
            first = self._lines.setdefault(line.text.partition(":")[0].strip(), line)
            if first.text != line.text:
                raise line.error(f"the only line with its key, which line {first.number} has too")

    def matrix(self, key: str, *shape: int) -> Array:
        if key not in self._lines:
            raise DatasetError(self.path, f"has no line {key}", "Restore it from KITTI's calibration archive")
        try:
            values = np.reshape([finite(word) for word in self._lines[key].text.partition(":")[2].split()], shape)
            if np.abs(values).max() < _LARGEST:
                return values
        except ValueError:
            pass
        raise self._lines[key].error(f"{np.prod(shape)} numbers with decimal points, as KITTI wrote it")

    def camera(self) -> Camera:
        """The colour pair: cameras 2 and 3."""
        if "P2" in self._lines:  # the 2012 benchmark
            left, right, size = self.matrix("P2", 3, 4), self.matrix("P3", 3, 4), None
        else:
            left, right, size = self.matrix("P_rect_02", 3, 4), self.matrix("P_rect_03", 3, 4), self._size()
        fx, fy, cx, cy = left[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
        if min(fx, fy) < 1 or left[0, 3] <= right[0, 3]:
            raise DatasetError(self.path, "gives no positive focal length and baseline", "Restore it from the download")
        return Camera(fx, fy, cx, cy, float(left[0, 3] - right[0, 3]) / fx, size)

    def lidar(self, scanner: "Calibration", view: str = "02") -> Lidar:
        to_camera = np.column_stack([scanner.matrix("R", 3, 3), scanner.matrix("T", 3)])
        rectified = np.vstack([self.matrix("R_rect_00", 3, 3) @ to_camera, [0, 0, 0, 1]])
        return Lidar(tuple((self.matrix(f"P_rect_{view}", 3, 4) @ rectified).ravel().tolist()), self._size())

    def _size(self) -> Size:
        width, height = self.matrix("S_rect_02", 2)
        if min(width, height) < 1:
            raise self._lines["S_rect_02"].error("the width and height of the images")
        return int(height), int(width)
