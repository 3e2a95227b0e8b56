"""The header of a plain JPEG, which Pillow takes a tenth as long to parse as OpenCV does to decode the image."""

import struct

from visionfeed.imaging.arrays import Size

_START = b"\xff\xd8"
_SEGMENT = struct.Struct(">HH4s")  # its marker, its length without the marker, and its first bytes
_FRAME = struct.Struct(">4xBHHB")  # bits, height, width, channels

_FRAME_MARKERS = 0xFFC0, 0xFFC2  # baseline, progressive
_START_OF_SCAN = 0xFFDA
_SKIPPED_MARKERS = {0xFFC4, 0xFFDB, 0xFFDD, *range(0xFFE0, 0xFFF0), 0xFFFE}  # tables, metadata and comments
_MOST_PIXELS = 1 << 24  # well below Pillow's limits and ours


def plain_jpeg_size(data: bytes) -> Size | None:
    """The size of a grey or colour JPEG of 8 bits that has no EXIF data. Anything else is left to Pillow."""
    if not data.startswith(_START):
        return None
    size = None
    position = len(_START)
    while position + _FRAME.size <= len(data):
        marker, length, first_bytes = _SEGMENT.unpack_from(data, position)
        if marker == _START_OF_SCAN:
            return size
        if marker in _FRAME_MARKERS and size is None:
            bits, height, width, channels = _FRAME.unpack_from(data, position)
            if bits != 8 or channels not in (1, 3) or not 0 < height * width <= _MOST_PIXELS:
                return None
            size = height, width
        elif marker not in _SKIPPED_MARKERS or first_bytes == b"Exif":
            return None
        position += 2 + length
    return None
