"""PFM files, in which stereo datasets keep their disparity.

OpenCV divides the values by the header's scale, which Middlebury does not mean, and refuses the trailing blanks
in SceneFlow's headers.
"""

import re

import numpy as np

from visionfeed.errors import DatasetError, StrPath
from visionfeed.imaging.arrays import Array

SIGNATURES = b"Pf", b"PF"  # one channel, three channels

_HEADER = re.compile(
    rb"(?P<signature>P[fF])\s+(?P<width>\d{1,9})\s+(?P<height>\d{1,9})\s+(?P<scale>[-+]?[\d.]+([eE][-+]?\d+)?)"
)
_LINE_END = re.compile(rb"[ \t\r]*\n| ")


def parse_pfm(data: bytes, path: StrPath) -> Array:
    """float32 [H, W] or [H, W, 3], top row first."""
    header = _HEADER.match(data)
    if header is None:
        raise _damaged(path, "has no PFM header with a width, a height and a scale")
    height, width = int(header["height"]), int(header["width"])
    shape = (height, width) if header["signature"] == b"Pf" else (height, width, 3)
    count = height * width * (1 if len(shape) == 2 else 3)
    line_end = _LINE_END.match(data, header.end())
    start = line_end.end() if line_end else len(data)
    end = start + 4 * count
    if not count or len(data) < end or data[end:].strip():
        cause = f"is a PFM file of {width}x{height}, which takes {4 * count:,} bytes, and has {len(data) - start:,}"
        raise _damaged(path, cause)
    byte_order = "<" if header["scale"].startswith(b"-") else ">"
    bottom_first = np.frombuffer(data, f"{byte_order}f4", count, start).reshape(shape)
    return bottom_first[::-1].astype(np.float32)


def _damaged(path: StrPath, cause: str) -> DatasetError:
    return DatasetError(path, cause, "Fetch the file again, or export it again", "unreadable image")
