"""The shapes of CVAT's XML. They are filled as CVAT's own export of masks fills them."""

import math
from array import array
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from msgspec.structs import replace

from visionfeed.formats.annotated import Instance
from visionfeed.formats.instances import class_name, outlined
from visionfeed.formats.keypoints import Keypoints
from visionfeed.formats.shapes import Figure, RowRuns, ellipse, finite_numbers, rotated_corners

_CUBOID_CORNERS = [f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"]


def read_shape(element: Element) -> Instance:
    """Raises KeyError for an attribute that is missing, and ValueError for a bad one."""
    instance = _instance(class_name(element.attrib["label"]), element)
    if (group := element.get("group_id", "0")) not in ("", "0"):
        instance.part_of = group
    return instance


def _instance(name: str, element: Element) -> Instance:
    match element.tag:
        case "box":
            corners = rotated_corners(tuple(_numbers(element, "xtl", "ytl", "xbr", "ybr")), _rotation(element))
            return replace(outlined(name, corners), corners=corners)
        case "ellipse":
            return _ellipse(name, element)
        case "polygon":
            return outlined(name, _points(element))
        case "cuboid":
            return outlined(name, _silhouette(_numbers(element, *_CUBOID_CORNERS)))
        case "mask":
            left, top, width, height = map(int, _numbers(element, "left", "top", "width", "height"))
            runs = RowRuns(left, top, width, height, element.attrib["rle"])
            return Instance(name, (left, top, left + width, top + height), runs)
        case "polyline":
            return Instance(name, None, Figure("line", array("d", _points(element))))
        case "points":
            return Instance(name, None, _dots(element))
        case "skeleton":
            parts = element.findall("points")
            names = [part.get("label", str(number)).strip() for number, part in enumerate(parts)]
            keypoints = Keypoints(names, [value for part in parts for value in _keypoint(part)])
            return Instance(name, None, _dots(element), keypoints=keypoints)
    raise ValueError("its type is unknown")


def _ellipse(name: str, element: Element) -> Instance:
    """With its exact box, which that of its polygon falls short of."""
    x, y, radius_x, radius_y = _numbers(element, "cx", "cy", "rx", "ry")
    degrees = _rotation(element)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_width = math.hypot(radius_x * cos, radius_y * sin)
    half_height = math.hypot(radius_x * sin, radius_y * cos)
    box = x - half_width, y - half_height, x + half_width, y + half_height
    return replace(outlined(name, ellipse(x, y, radius_x, radius_y, degrees)), box=box)


def _silhouette(points: list[float]) -> list[float]:
    pairs = np.reshape(points, (-1, 2))
    outer = cv2.convexHull(pairs.clip(-1e9, 1e9).astype(np.float32), returnPoints=False).ravel().astype(int)
    return [value for place in outer for value in points[2 * place : 2 * place + 2]]


def _dots(element: Element) -> Figure:
    """Points, or the visible points of a skeleton."""
    visible = [part for part in element.iter("points") if part.get("outside") != "1"]
    return Figure("points", array("d", [value for part in visible for value in _points(part)]))


def _keypoint(point: Element) -> list[float]:
    if point.get("outside") == "1":
        return [0, 0, 0]
    return [*_points(point)[:2], 1 if point.get("occluded") == "1" else 2]


def _numbers(element: Element, *names: str) -> list[float]:
    return finite_numbers([element.attrib[name] for name in names])


def _rotation(element: Element) -> float:
    return finite_numbers([element.get("rotation", 0)])[0]


def _points(element: Element) -> list[float]:
    """From `x,y;x,y`."""
    text = element.attrib["points"].strip("; ")
    numbers = finite_numbers(text.replace(";", ",").split(","))
    if len(numbers) != 2 * (text.count(";") + 1):
        raise ValueError("its points are not x,y;x,y")
    return numbers
