"""Image files to arrays. The content decides the format, never the file's name."""

import os
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import cv2
import kornia_rs
import numpy as np
from PIL import Image, UnidentifiedImageError

from visionfeed import storage
from visionfeed.errors import StrPath
from visionfeed.imaging import alpha, deep, raster, tiff
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.bands import Bands, Layout, for_the_eye
from visionfeed.imaging.deep import FULL_DEPTH, ReadAs
from visionfeed.imaging.geometry import block_means, resample
from visionfeed.imaging.image_file import ImageFile, blaming, image_content, opened, parsed
from visionfeed.imaging.jpeg import plain_jpeg_size
from visionfeed.imaging.orientation import IgnoresExif, Orientation
from visionfeed.imaging.raster import Raster

_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


class Decoded(NamedTuple):
    image: Array
    size: Size  # on disk; the image is smaller if `at_least` allowed it


def read_image(
    path: StrPath,
    *,
    labelled_at: Size | None = None,
    ignores_exif: IgnoresExif | None = None,
    at_least: Size | None = None,
    keeps_places: bool = True,
    read_as: ReadAs | None = None,
) -> Decoded:
    """RGB uint8 [H, W, 3] or bands, upright as viewers show it, unless its labels were drawn on the stored pixels.

    Args:
        path: Any image that Pillow opens, a TIFF, or an array in NumPy's format.
        labelled_at: The size that the image's labels were drawn at.
        ignores_exif: Is asked where that size fits the stored pixels and the upright ones alike.
        at_least: Lets a JPEG be decoded at 1/2, 1/4 or 1/8 of its size, as long as this size is left.
        keeps_places: Whether such a JPEG must span exactly the whole picture, which takes a little longer.
        read_as: The bands to read, or what becomes of more than 8 bits. Default: the depth that the image uses.
    """
    with blaming(path):
        data = image_content(path)
        if isinstance(data, bytes) and not isinstance(read_as, Bands) and (size := plain_jpeg_size(data)):
            return Decoded(_decode_jpeg(data, size, _reduction(size, at_least), keeps_places), size)
        file = parsed(path, data)
        orientation = file.orientation
        stays = _labels_fit_stored_pixels(orientation, labelled_at)
        if ignores_exif and orientation.changes_pixels and labelled_at == orientation.upright == orientation.stored:
            stays = ignores_exif(os.fspath(path))
        size = orientation.stored if stays else orientation.upright
        if isinstance(read_as, Bands):
            stored = _decode_bands(file)
            turned = _as_stored(stored, file) if stays else _upright(stored, file)
            return Decoded(read_as.taken_from(turned, file.raster.no_data if file.raster else None, path), size)
        if file.header is None or file.bits > 8:
            image = _decode_deep(file, read_as)
        else:
            image = _decode_rgb(file, file.header, _reduction(size, at_least), keeps_places)
        drawing = alpha.lone_drawing(file.header, image)
        if drawing is not None:
            image = alpha.on_background(image, drawing)
        return Decoded(_as_stored(image, file) if stays else _upright(image, file), size)


def as_if_decoded(image: Array, at_least: Size | None) -> Array:
    """An RGB picture, reduced in the steps in which `read_image` reduces a JPEG."""
    while (factor := _reduction(size_of(image), at_least)) > 1 and min(size_of(image)) > 1:
        image = _without_overhang(block_means(image, factor), size_of(image), factor)
    return image


def read_picture(path: StrPath, at_least: Size | None = None) -> Array:
    """RGB uint8 [H, W, 3] of any image, to look at."""
    layout = read_raster(path)
    if layout is None or layout.is_photo:
        return read_image(path, at_least=at_least).image
    shown = Bands(Layout.of(layout.bands, layout.dtype), chosen=tuple(range(min(layout.bands, 3))))
    return for_the_eye(read_image(path, read_as=shown).image)


def read_layout(path: StrPath) -> Layout:
    """The bands that a file has. Only a TIFF or an array tells them without being decoded."""
    layout = read_raster(path)
    if layout and (layout.dtype.itemsize > 1 or not layout.has_colors):
        return Layout.of(layout.bands, layout.dtype)
    with opened(path) as file:
        stored = _decode_bands(file)
    return Layout.of(stored.shape[2], stored.dtype)


def read_raster(path: StrPath) -> Raster | None:
    """The header of a TIFF or an array, which cannot be decoded. None for any other format."""
    with blaming(path), storage.stream(path) as stream:
        return _raster_in(stream, path)


def _raster_in(stream: BinaryIO, path: StrPath) -> Raster | None:
    start = stream.read(len(raster.NPY_SIGNATURE))
    if start == raster.NPY_SIGNATURE:
        return raster.npy_header(stream, path)
    return tiff.read_header(stream, path) if start.startswith(tiff.SIGNATURES) else None


def read_size(path: StrPath, *, labelled_at: Size | None = None) -> Size:
    """The size that `read_image` reports, from the header alone."""
    orientation = read_orientation(path)
    return orientation.stored if _labels_fit_stored_pixels(orientation, labelled_at) else orientation.upright


def read_orientation(path: StrPath) -> Orientation:
    """From the header alone."""
    with blaming(path), storage.stream(path) as stream:
        if layout := _raster_in(stream, path):
            return layout.orientation
        with suppress(UnidentifiedImageError):
            return Orientation.of(Image.open(stream))
    with opened(path) as file:  # a LabelMe file holds its image, and any other is refused with a reason
        return file.orientation


def read_bit_depth(path: StrPath) -> int | None:
    """How many bits a 16-bit image uses. An 8-bit image gives None, and is not decoded."""
    with opened(path) as file:
        return deep.depth_of(_high_bytes(file)) if file.bits > 8 else None


def read_values(path: StrPath) -> Array:
    """A label image, upright: [H, W] palette indices or grey values of any depth, or [H, W, 3] colours."""
    with opened(path) as file:
        return decode_values(file)


def decode_values(file: ImageFile) -> Array:
    """As `read_values`, for a file that is open."""
    return _upright(_stored_values(file), file)


def _stored_values(file: ImageFile) -> Array:
    header = file.header
    if header is None or file.bits > 8:
        values = deep.stored_values(file)
        return values.astype(np.uint8) if values.dtype == bool else values
    if header.mode in ("L", "P") and file.is_png and file.bits == 8:
        return _decode_png(file, header, "mono")[..., 0]
    if header.mode == "1":
        return np.array(header).astype(np.uint8)
    if len(header.getbands()) == 1:
        return np.array(header)
    colors = _decode_rgb(file, header)
    alpha.refuse_lone_drawing(file, colors)
    return colors


def decode_colors(file: ImageFile) -> Array:
    """A label image as RGB uint8 [H, W, 3], upright. Unlike a photo, it is never put on a background."""
    header = file.header
    if header is None or header.mode.startswith(("I", "F")):
        colors = _decode_deep(file, FULL_DEPTH)
    else:
        colors = _decode_rgb(file, header)
        alpha.refuse_lone_drawing(file, colors)
    return _upright(colors, file)


def _decode_bands(file: ImageFile) -> Array:
    """[H, W, C]. Grey stays one band and alpha is one more, while a palette or CMYK becomes RGB."""
    header = file.header
    if header is None or file.bits > 8 or (file.raster and header.mode in ("L", "LA", "RGB", "RGBA", "RGBX")):
        return deep.stored_bands(file)
    if header.mode in ("1", "L", "LA", "RGBA"):
        return np.atleast_3d(np.asarray(header))
    return _decode_rgb(file, header)


def _decode_rgb(file: ImageFile, header: Image.Image, reduction: int = 1, keeps_places: bool = True) -> Array:
    if header.mode == "RGB" and file.is_png and file.bits == 8:
        return _decode_png(file, header, "rgb")
    if header.mode == "RGBA" and file.is_png and file.bits == 8:
        return cv2.cvtColor(_decode_png(file, header, "rgba"), cv2.COLOR_RGBA2RGB)
    if header.format in ("JPEG", "MPO") and header.mode in ("RGB", "L"):
        return _decode_jpeg(file.data, (header.height, header.width), reduction, keeps_places)
    if header.mode in ("RGBA", "P") and header.has_transparency_data:  # quicker, and Pillow does not warn
        with_alpha = header if header.mode == "RGBA" else header.convert("RGBA")
        return cv2.cvtColor(np.asarray(with_alpha), cv2.COLOR_RGBA2RGB)
    return np.array(header.convert("RGB"))


def _decode_png(file: ImageFile, header: Image.Image, mode: str) -> Array:
    return np.asarray(kornia_rs.io.decode_image_png_u8(file.data, (header.height, header.width), mode))


def _decode_jpeg(data: bytes, size: Size, reduction: int, keeps_places: bool) -> Array:
    scale_flag = _REDUCED.get(reduction, 0) & ~cv2.IMREAD_COLOR
    flags = scale_flag | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)  # unlike imread, it refuses a truncated file
    if image is None:
        # OpenCV gives no reason. If libjpeg lacked the memory for its coefficients, this raises MemoryError.
        np.empty((*size, 9), np.uint8)
        raise OSError("the JPEG data is truncated or damaged")
    return _without_overhang(image, size, reduction) if keeps_places else np.asarray(image)


def _without_overhang(reduced: Array, size: Size, reduction: int) -> Array:
    """libjpeg rounds a reduced side up, so the last pixel may overhang the picture, which would shift labels."""
    (height, width), (rows, columns) = size, size_of(reduced)
    step = height / (reduction * rows), width / (reduction * columns)
    return reduced if step == (1, 1) else resample(reduced, (rows, columns), (0, 0), step)


def _decode_deep(file: ImageFile, read_as: tuple[float, float] | int | None) -> Array:
    if file.raster and file.raster.dtype == np.uint8:
        return _as_rgb(deep.stored_values(file))
    if isinstance(read_as, tuple):
        return _as_rgb(deep.scaled(deep.stored_values(file), read_as))
    depth = read_as or deep.depth_of(_high_bytes(file))
    if depth == FULL_DEPTH:
        return _as_rgb(_high_bytes(file))
    return _as_rgb(deep.top_bits(deep.stored_values(file), depth, file))


def _high_bytes(file: ImageFile) -> Array:
    if file.header is not None and len(file.header.getbands()) > 1:
        return _decode_rgb(file, file.header)  # Pillow keeps only these of colours, and reads more layouts
    return deep.top_bits(deep.stored_values(file), FULL_DEPTH, file)


def _as_rgb(image: Array) -> Array:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def _reduction(size: Size, at_least: Size | None) -> int:
    """The largest factor by which a JPEG may be shrunk while it is decoded."""
    if at_least:
        for factor in _REDUCED:
            if size[0] >= factor * at_least[0] and size[1] >= factor * at_least[1]:
                return factor
    return 1


def _labels_fit_stored_pixels(orientation: Orientation, labelled_at: Size | None) -> bool:
    return orientation.changes_size and labelled_at == orientation.stored


def _upright(decoded: Array, file: ImageFile) -> Array:
    """The decoders have already turned a TIFF, and no other format."""
    return decoded if file.raster else file.orientation.applied(decoded)


def _as_stored(decoded: Array, file: ImageFile) -> Array:
    return file.orientation.undone(decoded) if file.raster else decoded
