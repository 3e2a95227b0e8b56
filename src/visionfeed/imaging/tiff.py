"""TIFF and GeoTIFF, through tifffile. Pages of the first one's size are more bands, and smaller ones are overviews."""

import io
import logging
import math
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from visionfeed.errors import DatasetError, StrPath
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.orientation import Orientation
from visionfeed.imaging.raster import MAX_BANDS, Raster, channels_last, of_array, require_within_limits

SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"  # the last two are BigTIFF's

_ORIENTATION, _GDAL_NO_DATA = 274, 42113  # tags
_GREY, _CMYK = (0, 1), 5  # photometric interpretations
_ALPHA = (1,), (2,)  # extra samples
_OVERVIEW_OR_MASK = 0b101  # bits of the subfile type
_MOST_PAGES = 8 * MAX_BANDS  # with their overviews

# tifffile would log this at each read of a file whose no-data value is too large for its type, as is common.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def read_header(stream: BinaryIO, path: StrPath) -> Raster:
    """Its `decode` needs the stream to be still open."""
    import tifffile

    stream.seek(0)
    file: Any = tifffile.TiffFile(stream, name="image")
    if (array := _written_array(file)) is not None:
        return of_array(np.broadcast_to(np.zeros((), array.dtype), array.shape), path)._replace(
            has_colors=False,
            is_photo=False,
            decode=lambda: channels_last(array.asarray(maxworkers=1), path),
            no_data=_no_data(array.keyframe),
        )
    pages = _full_size_pages(file, path)
    first = pages[0]
    planes, depth, height, width, interleaved = first.shaped
    bands = len(pages) * planes * depth * interleaved
    require_within_limits(path, max(height * width, first.tilelength * first.tilewidth), bands, first.dtype)

    is_grey = first.photometric in _GREY
    has_colors = bands == first.samplesperpixel and (not is_grey or bands == 1 or first.extrasamples in _ALPHA)
    return Raster(
        orientation=Orientation(int(first.tags.valueof(_ORIENTATION, 1)), (height, width)),
        bands=bands,
        dtype=first.dtype,
        bits=np.max(first.bitspersample).item(),
        has_colors=has_colors,
        is_photo=has_colors and bands <= 4 and first.dtype.name in ("bool", "uint8", "uint16"),
        decode=partial(_decode, stream, pages),
        no_data=_no_data(first),
        is_cmyk=first.photometric == _CMYK,
    )


def _full_size_pages(file: Any, path: StrPath) -> list[Any]:
    pages = list(islice(file.pages, _MOST_PAGES + 1))
    if not pages or pages[0].dtype is None or not pages[0].size:
        raise OSError("the TIFF data is truncated or damaged")
    if len(pages) > _MOST_PAGES:
        raise DatasetError(path, f"has over {MAX_BANDS:,} bands", "Save fewer in each file", "over a limit")
    first, *others = pages
    others = [page for page in others if not _is_auxiliary(page, first)]
    if any((page.shaped, page.dtype) != (first.shaped, first.dtype) for page in others):
        cause = "is a TIFF whose pages differ in size or type, so they are not the bands of one image"
        raise DatasetError(path, cause, "Save each page as a file of its own", "unreadable image")
    return [first, *others]


def _is_auxiliary(page: Any, first: Any) -> bool:
    """Whether a page is a thumbnail, a level of a pyramid or a transparency mask."""
    is_smaller = page.imagelength < first.imagelength and page.imagewidth < first.imagewidth
    return bool(is_smaller or page.subfiletype & _OVERVIEW_OR_MASK)


def _written_array(file: Any) -> Any:
    """`tifffile.imwrite` makes pages of an array's first axis, which for [H, W, C] are its rows."""
    if not file.is_shaped or file.pages.first.samplesperpixel > 1 or 'YX"' in file.pages.first.description:
        return None  # the file says what its pages are
    array, *others = file.series
    return array if array.ndim == 3 and array.size > array.keyframe.size and not others else None


def _no_data(page: Any) -> float | None:
    with suppress(ValueError):
        return float(str(page.tags.valueof(_GDAL_NO_DATA)).replace(",", "."))
    return None


def _decode(stream: BinaryIO, pages: list[Any]) -> Array:
    stacks = [_planes(stream, page) for page in pages]
    planes = stacks[0] if len(stacks) == 1 else np.concatenate(stacks)
    return planes.transpose(1, 2, 0)


def _planes(stream: BinaryIO, page: Any) -> Array:
    """A view [C, H, W]."""
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(ends, default=math.inf) > page.parent.filehandle.size or len(page.dataoffsets) < math.prod(page.chunked):
        raise OSError("the TIFF data is truncated or damaged")  # tifffile would fill the rest with zeros
    if page.is_final and isinstance(stream, io.BytesIO):  # the bytes are the pixels, and need no copy
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        values = np.frombuffer(stream.getvalue(), dtype, page.size, page.dataoffsets[0])
    else:
        values = page.asarray(maxworkers=1)
    return np.moveaxis(values.reshape(page.shaped), -1, 0).reshape(-1, page.imagelength, page.imagewidth)
