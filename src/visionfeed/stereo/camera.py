"""A rectified stereo rig, and how it follows the pixels."""

from typing import NamedTuple

import numpy as np

from visionfeed.imaging.arrays import Array, Size


class Camera(NamedTuple):
    """Both views share the intrinsics, in pixels whose centres are at whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float  # metres
    size: Size | None = None  # of the images that it was calibrated on; None if they are the ones on disk

    def resized(self, on_disk: Size, size: Size) -> "Camera":
        height, width = self.size or on_disk
        sy, sx = size[0] / height, size[1] / width
        return Camera(
            self.fx * sx, self.fy * sy, (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5, self.baseline, size
        )

    def mirrored(self, width: int) -> "Camera":
        """After mirroring both views and swapping them, which keeps the baseline positive."""
        return self._replace(cx=width - 1 - self.cx)

    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float32)
