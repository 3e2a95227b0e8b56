"""Opening an image file, and saying why it cannot be read."""

import base64
import errno
import io
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cv2
from PIL import Image, UnidentifiedImageError

from visionfeed import storage
from visionfeed.errors import DatasetError, Problem, StrPath
from visionfeed.imaging import raster, tiff
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.orientation import Orientation
from visionfeed.imaging.raster import Raster
from visionfeed.storage import memory

MAX_PIXELS = 150_000_000
UNREAD_PHOTOS = {
    **dict.fromkeys((".heic", ".heif"), "a HEIC picture"),
    ".jxl": "a JPEG XL picture",
    **dict.fromkeys((".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"), "a camera's raw picture"),
}


class ImageFile(NamedTuple):
    """A file whose pixels are not decoded yet."""

    path: str
    data: bytes
    header: Image.Image | None  # None for an array, and for a TIFF that is not an 8-bit picture
    raster: Raster | None = None  # of an array or a TIFF

    @property
    def is_png(self) -> bool:
        return self.data.startswith(b"\x89PNG")

    @property
    def orientation(self) -> Orientation:
        if self.raster:
            return self.raster.orientation
        assert self.header is not None
        return Orientation.of(self.header)

    @property
    def bits(self) -> int:
        """Of one stored value. Pillow's mode does not tell, because it opens 16-bit colour as 8-bit."""
        if self.is_png:
            return self.data[24]
        if self.raster:
            return self.raster.bits
        assert self.header is not None
        if self.header.mode.startswith(("I", "F")):
            return 16 if self.header.mode.startswith("I;16") else 32
        if self.data.startswith(b"P6"):  # PPM, whose three colours have one byte each, or two
            return 16 if len(self.data) > 6 * self.header.width * self.header.height else 8
        return 8


@contextmanager
def opened(path: StrPath) -> Iterator[ImageFile]:
    """The file, for a block whose failures are reported as faults of that file."""
    with blaming(path):
        yield parsed(path, image_content(path))


def image_content(path: StrPath) -> bytes | Array:
    """The file's bytes, or a copy of the pixels that a dataset in memory has."""
    data = memory.content(path) if memory.is_in_memory(path) else storage.read(path)
    if not isinstance(data, bytes):
        return data.copy()
    if data.startswith(b"version https://git-lfs"):
        raise DatasetError(path, "is a Git LFS pointer, not an image", "Run `git lfs pull`", "unreadable image")
    if os.fspath(path).lower().endswith(".json"):  # LabelMe keeps a copy of the image in its label file
        data = base64.b64decode(json.loads(data)["imageData"])
    if not data:
        raise OSError("the file is empty")
    return data


def parsed(path: StrPath, data: bytes | Array) -> ImageFile:
    if not isinstance(data, bytes):
        return array_file(path, data)
    if data.startswith(tiff.SIGNATURES):
        return _open_tiff(os.fspath(path), data)
    if data.startswith(raster.NPY_SIGNATURE):
        return array_file(path, raster.npy_array(data))
    header = Image.open(io.BytesIO(data))
    _check_size(*header.size)
    return ImageFile(os.fspath(path), data, header)


def array_file(path: StrPath, array: Array) -> ImageFile:
    layout = raster.of_array(array, path)
    _check_size(*layout.orientation.stored)
    return ImageFile(os.fspath(path), b"", None, layout)


@contextmanager
def blaming(path: StrPath) -> Iterator[None]:
    """Turn a decoder's failure into a DatasetError, unless the machine is at fault and the file may be good."""
    try:
        yield
    except Problem:
        raise
    except Image.DecompressionBombError:
        raise DatasetError(path, f"has over {MAX_PIXELS:,} pixels", "Cut it into tiles", "over a limit") from None
    except BaseException as error:  # the decoders raise anything from struct.error to a Rust panic
        if _is_out_of_memory(error):
            raise MemoryError(f"out of memory while decoding {os.fspath(path)}; use fewer workers") from error
        is_out_of_files = isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)
        if is_out_of_files or not isinstance(error, Exception):
            raise
        if unread := UNREAD_PHOTOS.get(os.path.splitext(path)[1].lower()):
            remedy = "Save the pictures as PNG or JPEG files"
            raise DatasetError(path, f"is {unread}, which is not read", remedy, "unreadable image") from None
        reason = "its format is unknown" if isinstance(error, UnidentifiedImageError | struct.error) else error
        cause = f"cannot be read as an image: {reason}"
        raise DatasetError(path, cause, "Fetch the file again, or export it again", "unreadable image") from None


def _open_tiff(path: str, data: bytes) -> ImageFile:
    layout = tiff.read_header(io.BytesIO(data), path)
    _check_size(*layout.orientation.stored)
    is_8_bit = layout.dtype.name in ("bool", "uint8")
    is_picture = layout.has_colors and (is_8_bit or layout.is_cmyk)  # Pillow converts palettes and other colours
    try:
        header = Image.open(io.BytesIO(data)) if is_picture else None
    except UnidentifiedImageError:
        header = None
    return ImageFile(path, data, header, layout)


def _check_size(one_side: int, other_side: int) -> None:
    if one_side * other_side > MAX_PIXELS:
        raise Image.DecompressionBombError


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return True
    if type(error).__name__ == "PanicException":  # kornia's, which cannot be imported
        return "pointer is null" in str(error)
    if isinstance(error, cv2.error):
        return any(words in str(error) for words in ("Insufficient memory", "bad_alloc", "can not be created"))
    return isinstance(error, OSError) and (error.errno == errno.ENOMEM or "out of memory" in str(error))
