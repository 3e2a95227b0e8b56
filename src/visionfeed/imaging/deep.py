"""The full values of an image of more than 8 bits, and how they become 8-bit RGB where `bands` is not given."""

import cv2
import numpy as np

from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.bands import Bands
from visionfeed.imaging.image_file import ImageFile
from visionfeed.imaging.raster import described

# How a dataset is read: the values that become 0 and 255, the bit depth of 16-bit files, or as bands.
ReadAs = tuple[float, float] | int | Bands

FULL_DEPTH = 16
_DEPTHS = 8, 10, 12, 14, FULL_DEPTH  # those that cameras have
_MOST_CLIPPED = 0.01  # of an image's values, which allows for hot pixels
_GREY_AND_ALPHA = 4  # a PNG's colour type


def stored_bands(file: ImageFile) -> Array:
    """[H, W, C] in the file's own number type, with any alpha. Only a TIFF is already upright."""
    if file.raster:
        values = file.raster.decode()
        return file.orientation.applied(values.astype(file.raster.dtype, copy=False))
    is_pgm = file.data.startswith(b"P5")  # whose values Pillow rescales
    if file.header is not None and len(file.header.getbands()) == 1 and not is_pgm:
        return np.array(file.header)[..., None]
    decoded = cv2.imdecode(np.frombuffer(file.data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise OSError("it is damaged, or the decoder lacks support for its kind of pixels")
    if decoded.ndim == 2:
        return decoded[..., None]
    if file.is_png and file.data[25] == _GREY_AND_ALPHA:
        return decoded[..., ::3]
    return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB if decoded.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def stored_values(file: ImageFile) -> Array:
    """[H, W] or RGB [H, W, 3], in the file's own number type, without alpha."""
    if file.raster and not file.raster.has_colors:
        cause = f"has {described(file.raster.bands, file.raster.dtype)}, and only grey or colours are read here"
        remedy = "Save it as grey or RGB. If all are like it, give bands='all' and no pixel_range (not in stereo)"
        raise DatasetError(file.path, cause, remedy, "other bands")
    values = stored_bands(file)
    return np.require(values[..., :3] if values.shape[2] >= 3 else values[..., 0], requirements=["C", "W", "A"])


def scaled(values: Array, pixel_range: tuple[float, float]) -> Array:
    """uint8, with the range's ends at 0 and 255. Values beyond them are clipped, and NaN is 0."""
    low, high = pixel_range
    levels = values.astype(np.result_type(values, np.float32))
    np.nan_to_num(levels, copy=False, nan=low)
    np.clip(levels, low, high, out=levels)
    levels -= low
    levels *= 255 / (high - low)
    return np.ascontiguousarray(levels.round(), np.uint8)


def _is_16_bit(values: Array) -> bool:
    return values.dtype.kind == "u" and values.dtype.itemsize == 2


def depth_of(high_bytes: Array) -> int:
    """The least bit depth that holds a 16-bit image, given the high byte of each value."""
    used_bits = 8 + int(high_bytes.max()).bit_length()
    return next(depth for depth in _DEPTHS if depth >= used_bits)


def top_bits(values: Array, depth: int, file: ImageFile) -> Array:
    """uint8 from unsigned 16-bit values of which `depth` bits are in use."""
    if not _is_16_bit(values):
        raise _without_agreed_range(values, file)
    levels = values >> (depth - 8)
    if levels.max() > 255:
        if np.mean(levels > 255) > _MOST_CLIPPED:
            raise _too_bright(values, depth, file)
        levels = np.minimum(levels, 255)
    return np.ascontiguousarray(levels, np.uint8)


def _too_bright(values: Array, depth: int, file: ImageFile) -> DatasetError:
    cause = f"has values up to {values.max()}, and the training images that were sampled have only {depth} bits"
    white = 2 ** depth_of(values >> 8) - 1
    remedy = f"Give the DataModule a range that holds all images, such as pixel_range=(0, {white})"
    return DatasetError(file.path, cause, remedy, "pixel range")


def _without_agreed_range(values: Array, file: ImageFile) -> DatasetError:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    cause = f"has {values.dtype} pixels, from {low:g} to {high:g}, and that type has no agreed range"
    example = f"pixel_range=({low:g}, {high if high > low else low + 1:g})"
    remedy = f"Give the DataModule the values that are black and white in the whole dataset, as in {example}"
    return DatasetError(file.path, cause, remedy, "pixel range")
