"""True depth and disparity. In both, 0 is unknown."""

import io
import os

import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.formats import pfm
from visionfeed.formats.files.names import is_array, is_image
from visionfeed.formats.text import read_bytes
from visionfeed.formats.views import Truth
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.decode import read_values

_MAX_SCAN_BYTES = 256 << 20
_MAX_MAP_BYTES = 1 << 30


def read_truth(truth: Truth, size: Size) -> Array:
    """float32 [H, W] for an image of this size: metres or pixels."""
    if truth.path is None:
        return np.zeros(size, np.float32)
    if truth.lidar:
        scale = np.array([[size[1] / truth.lidar.size[1]], [size[0] / truth.lidar.size[0]], [1]])
        return project(read_scan(truth.path), scale * np.reshape(truth.lidar.projection, (3, 4)), size)
    values = read_map(truth.path, truth.kind, truth.levels)
    _check_size(truth.path, values, size)
    if truth.visible:
        visibility = _one_channel(read_values(truth.visible), truth.visible)
        _check_size(truth.visible, visibility, size)
        values[visibility != 255] = 0
    return values


def read_map(path: str, kind: str = "disparity", levels: int | None = None) -> Array:
    """float32 [H, W] from a file of depth or disparity. Infinite, NaN and negative values are unknown."""
    stored = _read_stored(path)
    if levels and stored.dtype == np.uint8:
        return _one_channel(stored, path).astype(np.float32) / levels
    if stored.ndim == 2 and stored.dtype.kind == "u" and stored.dtype.itemsize == 2 and not is_array(os.fspath(path)):
        return stored.astype(np.float32) / 256
    if stored.dtype.kind != "f":
        cause = f"is not a 16-bit greyscale image, and its {stored.dtype.name} values have no agreed unit"
        remedy = f"Store {kind} as floats in PFM, .npy or TIFF, or times 256 in a 16-bit PNG, as KITTI does"
        raise DatasetError(path, cause, remedy)
    values = np.require(_one_channel(stored, path), np.float32, ["C", "W"])
    values[~np.isfinite(values)] = 0
    if values.min() < 0:
        if values.max() <= 0:
            raise DatasetError(path, f"has only negative {kind}", "Store it with the sign reversed")
        np.maximum(values, 0, out=values)
    return values


def _read_stored(path: str) -> Array:
    if is_image(os.fspath(path)) and not is_array(os.fspath(path)):
        return read_values(path)
    data = read_bytes(path, _MAX_MAP_BYTES, has_pixels=True)
    if data.startswith(pfm.SIGNATURES):
        return pfm.parse_pfm(data, path)
    if not is_array(os.fspath(path)):
        return read_values(path)
    try:
        stored: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise DatasetError(path, f"is not a NumPy array of numbers ({error})", "Save it again with np.save") from None
    return stored[0] if stored.ndim == 3 and len(stored) == 1 else stored


def _one_channel(values: Array, path: str) -> Array:
    """[H, W] from a map that may repeat its values in several channels."""
    if values.ndim == 3 and values.size:
        first = values[..., :1]
        if np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
            values = first[..., 0]
    if values.ndim != 2 or not values.size:
        raise DatasetError(path, f"has the shape {values.shape}", "Store one value for each pixel")
    return values


def _check_size(path: str, values: Array, size: Size) -> None:
    if values.shape != size:
        cause = f"is {values.shape[1]}x{values.shape[0]} and its image is {size[1]}x{size[0]}"
        raise DatasetError(path, cause, "Use the images at their original size", "size mismatch")


def read_scan(path: str) -> Array:
    """float32 [N, 4]: forward, left and up in metres, and reflectance."""
    data = read_bytes(path, _MAX_SCAN_BYTES, has_pixels=True)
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
