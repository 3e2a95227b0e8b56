"""The header of a TIFF file or of an array, either of which may hold any number of bands of any type."""

import io
import math
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from visionfeed.errors import DatasetError, StrPath
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.orientation import Orientation

NPY_SIGNATURE = b"\x93NUMPY"
MAX_BANDS = 4096
_MAX_BYTES = 4 * 10**9  # once it is decoded


class Raster(NamedTuple):
    orientation: Orientation
    bands: int
    dtype: np.dtype[Any]
    bits: int  # of one stored value
    has_colors: bool  # whether it is grey, or starts with bands that are marked as colours
    is_photo: bool  # whether it is read as RGB unless `bands` is given
    decode: Callable[[], Array]  # gives [H, W, C] as it is stored, perhaps as a read-only view
    no_data: float | None = None
    is_cmyk: bool = False


def described(bands: int, dtype: object) -> str:
    return f"1 band of {dtype}" if bands == 1 else f"{bands} bands of {dtype}"


def require_within_limits(path: StrPath, pixels: int, bands: int, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise DatasetError(path, f"holds {dtype}, and not real numbers", "Save it as floats", "unreadable image")
    if bands > MAX_BANDS:
        raise DatasetError(path, f"has over {MAX_BANDS:,} bands", "Save fewer in each file", "over a limit")
    if pixels * bands * dtype.itemsize > _MAX_BYTES:
        raise DatasetError(path, f"has over {_MAX_BYTES // 10**9} GB of pixels", "Cut it into tiles", "over a limit")


def channels_last(array: Array, path: StrPath) -> Array:
    """A view [H, W, C] of [H, W], [H, W, C] or [C, H, W]. Nothing in an array says which axis has the bands."""
    if array.ndim == 2:
        return array[..., None]
    first, middle, last = array.shape
    if min(first, last) <= 4:
        are_first = last > 4
    elif middle in (first, last) and first != last:  # a square patch, which may have more bands than rows
        are_first = middle != first
    elif 2 * min(first, last) <= min(middle, max(first, last)):  # one end is far shorter than the image's sides
        are_first = first < last
    else:
        cause = f"is an array of shape {list(array.shape)}, whose bands may be its first axis or its last"
        remedy = "Save each with tifffile.imwrite(path, array, planarconfig='contig'), or 'separate' if they are first"
        raise DatasetError(path, cause, remedy, "unreadable image")
    return array.transpose(1, 2, 0) if are_first else array


def of_array(array: Array, path: StrPath) -> Raster:
    if array.ndim not in (2, 3) or not array.size:
        cause = f"is an array of shape {list(array.shape)}, and not one image"
        raise DatasetError(path, cause, "Save each image as [H, W], [H, W, C] or [C, H, W]", "unreadable image")
    image = channels_last(array, path)
    height, width, bands = image.shape
    require_within_limits(path, height * width, bands, image.dtype)
    has_colors = bands in (1, 3)
    is_photo = has_colors and image.dtype == np.uint8
    dtype = image.dtype.newbyteorder("=")
    return Raster(
        Orientation(1, (height, width)), bands, dtype, 8 * dtype.itemsize, has_colors, is_photo, lambda: image
    )


def npy_header(stream: BinaryIO, path: StrPath) -> Raster:
    """Its pixels are not read, and decode as zeros."""
    shape, _, dtype = _npy_layout(stream)
    return of_array(np.broadcast_to(np.zeros((), dtype), shape), path)


def npy_array(data: bytes) -> Array:
    """A view of the bytes, so a header that declares more than they hold allocates nothing."""
    stream = io.BytesIO(data)
    shape, is_fortran, dtype = _npy_layout(stream)
    values = np.frombuffer(data, dtype, math.prod(shape), stream.tell())  # refuses Python objects
    return values.reshape(shape, order="F" if is_fortran else "C")


def _npy_layout(stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream.seek(0)
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(stream)
