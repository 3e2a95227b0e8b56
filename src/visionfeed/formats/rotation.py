"""CVAT saves a rotated box as it was before the rotation, with the angle as an attribute."""

import math


def enclosing_box(box: tuple[float, ...], degrees: float) -> tuple[float, ...]:
    """The corners of the upright box around one that is turned about its centre."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    cos, sin = (abs(function(math.radians(degrees))) for function in (math.cos, math.sin))
    dx, dy = ((x2 - x1) * cos + (y2 - y1) * sin) / 2, ((x2 - x1) * sin + (y2 - y1) * cos) / 2
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return x - dx, y - dy, x + dx, y + dy
