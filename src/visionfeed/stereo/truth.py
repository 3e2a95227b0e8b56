"""True depth and disparity for evaluation. In both, 0 is unknown."""

from typing import Literal, NamedTuple

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats.text import read_bytes
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.decode import read_values

_MAX_SCAN_BYTES = 256 << 20


class Lidar(NamedTuple):
    projection: tuple[float, ...]  # the 3x4 matrix from the scanner's points to the left image, by rows
    size: Size  # of that image


class Truth(NamedTuple):
    kind: Literal["depth", "disparity"]
    path: str | None  # a 16-bit PNG of 256ths, or a lidar scan; None where this frame has none
    lidar: Lidar | None = None


def read_truth(truth: Truth, size: Size) -> Array:
    """float32 [H, W] for an image of this size: metres or pixels."""
    if truth.path is None:
        return np.zeros(size, np.float32)
    if truth.lidar:
        scale = np.array([[size[1] / truth.lidar.size[1]], [size[0] / truth.lidar.size[0]], [1]])
        return project(read_scan(truth.path), scale * np.reshape(truth.lidar.projection, (3, 4)), size)
    values = read_values(truth.path)
    if values.ndim != 2 or values.dtype.itemsize != 2:
        remedy = f"Store {truth.kind} times 256, as KITTI does"
        raise DatasetError(truth.path, "is not a 16-bit greyscale image", remedy)
    if values.shape != size:
        cause = f"is {values.shape[1]}x{values.shape[0]} and its image is {size[1]}x{size[0]}"
        raise DatasetError(truth.path, cause, "Use the images at their original size", "size mismatch")
    return values.astype(np.float32) / 256


def read_scan(path: str) -> Array:
    """float32 [N, 4]: forward, left and up in metres, and reflectance."""
    data = read_bytes(path, _MAX_SCAN_BYTES)
    if not data or len(data) % 16:
        raise DatasetError(path, "is not a whole number of lidar points", "Fetch the file again", "unreadable image")
    return np.frombuffer(data, "<f4").reshape(-1, 4)


def project(points: Array, projection: Array, size: Size) -> Array:
    """The Eigen protocol's depth map: each pixel has the forward distance of the nearest point that falls on it."""
    points = points[(points[:, 0] >= 0) & np.isfinite(points).all(axis=1), :3]
    x, y, z = projection[:, :3] @ points.T + projection[:, 3:]
    with np.errstate(divide="ignore", invalid="ignore"):
        columns, rows = np.round(x / z) - 1, np.round(y / z) - 1  # the protocol comes from MATLAB, which counts from 1
    inside = (columns >= 0) & (rows >= 0) & (columns < size[1]) & (rows < size[0])
    depth = np.full(size, np.inf, np.float32)
    np.minimum.at(depth, (rows[inside].astype(int), columns[inside].astype(int)), points[inside, 0])
    depth[np.isinf(depth)] = 0
    return depth
