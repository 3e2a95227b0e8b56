"""The `calib.txt` of a Middlebury or ETH3D scene."""

import math
import re
from pathlib import Path

from visionfeed.errors import DatasetError
from visionfeed.formats.text import Line, finite, read_lines
from visionfeed.stereo.camera import Camera

_MOST_LINES = 1000


def read_camera(path: Path) -> Camera:
    """From `key=value` lines. `cam0` and `cam1` are 3x3 matrices, and the baseline is in millimetres."""
    settings = _Settings(path)
    fx, _, cx, _, fy, cy, *_ = settings.numbers("cam0", 9)
    baseline = settings.number("baseline") / 1000
    if min(fx, fy, baseline) <= 0:
        raise DatasetError(path, "gives no positive focal length and baseline", "Restore it from the download")
    size = None
    if "width" in settings or "height" in settings:
        size = settings.side("height"), settings.side("width")
    return Camera(fx, fy, cx, cy, baseline, size, _disparity_offset(settings, cx))


class _Settings:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[str, Line] = {}
        for line in read_lines(path, _MOST_LINES):
            first = self._lines.setdefault(line.text.partition("=")[0].strip(), line)
            if first.text != line.text:
                raise line.error(f"the only line with its key, which line {first.number} has too")

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def numbers(self, key: str, count: int) -> list[float]:
        if key not in self._lines:
            raise DatasetError(self.path, f"has no line {key}=", "Restore it from the download")
        line = self._lines[key]
        words = re.findall(r"[^\s\[\];]+", line.text.partition("=")[2])
        values = line._replace(text=" ".join(words))
        expected = f"{key}= and {'a number' if count == 1 else f'{count} numbers'}"
        return values.fields(*[finite] * count, expected=expected)

    def number(self, key: str) -> float:
        return self.numbers(key, 1)[0]

    def side(self, key: str) -> int:
        pixels = self.number(key)
        if pixels < 1 or not pixels.is_integer():
            raise self._lines[key].error(f"the {key} of the images")
        return int(pixels)


def _disparity_offset(settings: _Settings, left_cx: float) -> float:
    """`doffs` repeats how far apart the two principal points are, so either may be missing."""
    if "cam1" not in settings:
        return settings.number("doffs")
    apart = settings.numbers("cam1", 9)[2] - left_cx
    offset = settings.number("doffs") if "doffs" in settings else apart
    if not math.isclose(offset, apart, abs_tol=1):  # the published numbers are rounded
        cause = f"has doffs={offset:g}, and the principal points of cam0 and cam1 are {apart:g} apart"
        raise DatasetError(settings.path, cause, "Restore it from the download")
    return offset
