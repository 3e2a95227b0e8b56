"""CVAT for images: one XML file with the labels of a task or a project, and all its images with their shapes."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats import folders, stages
from visionfeed.formats.drawings.cvat_shapes import read_shape
from visionfeed.formats.drawings.drawing import Drawing, NamedShape, declared_size
from visionfeed.formats.text import MAX_NESTING, MAX_OBJECTS, over_limit, peek, read_bytes

MAX_BYTES = 1 << 30

_FIRST_ELEMENT = re.compile(r"<(\w+)")
_CONTENT = re.compile(r"<(meta|image|track)[\s>]")
_WITHOUT_AREA = "polyline", "points", "skeleton"  # types of label


class CVATFile(NamedTuple):
    labels: dict[str, bool]  # whether each can have an area
    subsets: dict[str, list[Drawing | DatasetError]]  # whose images are still the names in the file


def looks_like_cvat(path: StrPath) -> bool:
    ends = peek(path, 4096)
    root = _FIRST_ELEMENT.search(ends)
    return bool(root and root[1] == "annotations" and _CONTENT.search(ends))


def read_cvat(path: Path, default_subset: str) -> CVATFile:
    """`default_subset` takes the images that the file puts in no subset of their own."""
    labels: dict[str, bool] = {}
    subsets = defaultdict(list)
    for element in _top_elements(path):
        if element.tag == "meta":
            labels = _labels(element)
            named = element.findtext("task/subset") or element.findtext("job/subset") or ""
            default_subset = named if stages.stage_of(named) and default_subset == stages.WHOLE else default_subset
        elif element.tag == "track":
            raise DatasetError(path, "has tracks, as CVAT for video does", "Export it as CVAT for images", "layout")
        elif element.tag == "image":
            subset = element.get("subset") or "default"
            subsets[default_subset if subset == "default" else subset].append(_drawing(element, str(path)))
    if not subsets:
        raise DatasetError(path, "has no <image> elements", "Export it as CVAT for images", "layout")
    return CVATFile(labels, dict(subsets))


def _top_elements(path: Path) -> Iterator[Element]:
    """The children of the root, each freed after use: the tree of a large project would take gigabytes."""
    data = read_bytes(path, MAX_BYTES)
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise DatasetError(path, "declares XML entities, which are not allowed", "Write them out", "over a limit")
    depth = 0
    try:
        for event, element in ElementTree.iterparse(io.BytesIO(data.lstrip()), ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise over_limit(path, f"{MAX_NESTING} levels of nesting")
            if event == "end" and depth == 1:
                yield element
                element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(path, f"is not valid XML ({error})", "Correct it, or save it again as UTF-8") from None


def _labels(meta: Element) -> dict[str, bool]:
    """A tag labels a whole image, and a label with a parent is one point of a skeleton."""
    labels = {}
    for label in meta.findall("*/labels/label"):
        name, kind = label.findtext("name", "").strip(), label.findtext("type")
        if name and kind != "tag" and not label.findtext("parent"):
            labels[name] = kind not in _WITHOUT_AREA
    return labels


def _drawing(image: Element, path: str) -> Drawing | DatasetError:
    name = folders.posix(image.get("name", ""))
    if len(image) > MAX_OBJECTS:
        return over_limit(path, f"{MAX_OBJECTS:,} objects in {name!r}")
    layers: list[tuple[int, NamedShape]] = []
    part = "its name or size"
    try:
        size = declared_size(image.get("height"), image.get("width"))
        if not name:
            raise KeyError("name")
        for element in image:
            if element.tag != "tag" and element.get("outside") != "1":
                part = f"a <{element.tag}>"
                layers.append((int(element.get("z_order", 0)), read_shape(element)))
    except (KeyError, ValueError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        cause = f"{part} of the image {name!r} cannot be read ({reason})"
        return DatasetError(path, cause, "Write it as CVAT does, with decimal points")
    layers.sort(key=lambda layer: layer[0])  # within a layer, the later shape is on top
    return Drawing(name, size, [shape for _, shape in layers], path)
