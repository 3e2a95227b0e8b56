"""CVAT saves a rotated shape as it was before the rotation, with the angle as an attribute."""

import math

from visionfeed.formats.shapes import Box, Points


def enclosing_box(box: Box, degrees: float) -> Box:
    """The upright box around one that is turned about its centre."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    half_width = ((x2 - x1) * cos + (y2 - y1) * sin) / 2
    half_height = ((x2 - x1) * sin + (y2 - y1) * cos) / 2
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def rotated(points: Points, centre: tuple[float, float], degrees: float) -> list[float]:
    """The points turned clockwise, as seen on the screen."""
    centre_x, centre_y = centre
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    turned = []
    for x, y in zip(points[::2], points[1::2], strict=True):
        right, down = x - centre_x, y - centre_y
        turned += [centre_x + right * cos - down * sin, centre_y + right * sin + down * cos]
    return turned
