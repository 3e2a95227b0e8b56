"""Image files to arrays. The content decides the format, never the file's name."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cv2
import kornia_rs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from visionfeed.errors import DatasetError, StrPath
from visionfeed.imaging.arrays import Array, Size

MAX_PIXELS = 150_000_000

_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
# EXIF orientation: transpose?, then the steps through rows and columns.
_UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


class Decoded(NamedTuple):
    image: Array
    size: Size  # on disk; the image is smaller if `at_least` allowed it


def read_image(
    path: StrPath,
    *,
    labelled_at: Size | None = None,
    at_least: Size | None = None,
    pixel_range: tuple[float, float] | None = None,
) -> Decoded:
    """RGB uint8 [H, W, 3], upright as viewers show it.

    Args:
        path: Any image that Pillow opens.
        labelled_at: The size that the image's labels were drawn at. If it is that of the unrotated pixels only,
            they stay unrotated.
        at_least: Lets a JPEG be decoded at 1/2, 1/4 or 1/8 of its size, as long as this size is left.
        pixel_range: The values that become 0 and 255 in an image of more than 8 bits.
    """
    with _opened(path) as (data, header):
        orientation, size = _orientation(header, labelled_at)
        factors = (f for f in _REDUCED if at_least and size[0] >= f * at_least[0] and size[1] >= f * at_least[1])
        if pixel_range and header.mode.startswith(("I", "F")):
            low, high = pixel_range
            levels = np.interp(np.array(header), (low, high), (0, 255))
            image = np.dstack([levels.round().astype(np.uint8)] * 3)
        else:
            image = _decode_rgb(data, header, next(factors, 1))
    if orientation in _UPRIGHT:
        transpose, rows, columns = _UPRIGHT[orientation]
        image = np.ascontiguousarray((image.swapaxes(0, 1) if transpose else image)[::rows, ::columns])
    return Decoded(image, size)


def read_size(path: StrPath, *, labelled_at: Size | None = None) -> Size:
    """The size that `read_image` reports, from the header alone."""
    with _readable(path), Image.open(path) as header:
        return _orientation(header, labelled_at)[1]


def read_values(path: StrPath) -> Array:
    """A label image as stored: [H, W] palette indices or grey values of any depth, or [H, W, 3] colours."""
    with _opened(path) as (data, header):
        if header.mode == "L" and _png_depth(data) == 8:
            return _decode_png(data, header, "mono")[..., 0]
        if len(header.getbands()) == 1:
            return np.array(header).astype(np.uint8) if header.mode == "1" else np.array(header)
        if _png_depth(data) == 16:  # Pillow would keep only the high bytes
            return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))[..., 2::-1]
        if not header.mode.endswith("A"):
            return _decode_rgb(data, header)
        *colors, alpha = (np.array(band) for band in header.split())
        if np.ptp(alpha) and not any(map(np.ptp, colors)):
            cause = "is of one colour, and has its shapes in the transparency"
            raise DatasetError(path, cause, "Save the alpha channel as a greyscale image", "unknown mask value")
        return np.dstack(colors) if len(colors) > 1 else colors[0]


def _decode_rgb(data: bytes, header: Image.Image, reduction: int = 1) -> Array:
    if header.mode == "RGB" and _png_depth(data) == 8:
        return _decode_png(data, header, "rgb")
    if header.format in ("JPEG", "MPO") and header.mode in ("RGB", "L"):
        flags = _REDUCED.get(reduction, 0) & ~cv2.IMREAD_COLOR | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)  # unlike imread, it refuses a truncated file
        if image is None:
            raise OSError("the JPEG data is truncated or damaged")
        return np.asarray(image)
    if header.mode.startswith("I;16"):  # Pillow would clip it
        return np.dstack([(np.array(header) >> 8).astype(np.uint8)] * 3)
    if header.mode in ("I", "F"):
        raise OSError("32-bit pixels have no agreed range")
    header.info.pop("transparency", None)
    return np.array(header.convert("RGB"))


def _png_depth(data: bytes) -> int | None:
    return data[24] if data.startswith(b"\x89PNG") else None


def _decode_png(data: bytes, header: Image.Image, mode: str) -> Array:
    return np.asarray(kornia_rs.io.decode_image_png_u8(data, (header.height, header.width), mode))


def _orientation(header: Image.Image, labelled_at: Size | None) -> tuple[int, Size]:
    stored = header.height, header.width
    # Asking a PNG for EXIF data that it has not announced would decode it.
    orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in header.info else 1
    if orientation not in (5, 6, 7, 8):
        return orientation, stored
    upright = header.width, header.height
    return (1, stored) if labelled_at == stored != upright else (orientation, upright)


@contextmanager
def _opened(path: StrPath) -> Iterator[tuple[bytes, Image.Image]]:
    with _readable(path):
        with open(path, "rb", buffering=0) as file:
            data = file.read()
        if data.startswith(b"version https://git-lfs"):
            raise DatasetError(path, "is a Git LFS pointer, not an image", "Run `git lfs pull`", "unreadable image")
        if not data:
            raise OSError("the file is empty")
        header = Image.open(io.BytesIO(data))
        if header.width * header.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield data, header


@contextmanager
def _readable(path: StrPath) -> Iterator[None]:
    try:
        yield
    except DatasetError:
        raise
    except Image.DecompressionBombError:
        raise DatasetError(path, f"has over {MAX_PIXELS:,} pixels", "Cut it into tiles", "over a limit") from None
    except Exception as error:  # the three decoders raise anything from struct.error to a bare Exception
        reason = "its format is unknown" if isinstance(error, UnidentifiedImageError | struct.error) else error
        cause = f"cannot be read as an image: {reason}"
        raise DatasetError(path, cause, "Fetch the file again, or remove it", "unreadable image") from None
