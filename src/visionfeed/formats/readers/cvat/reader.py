"""CVAT for images: one XML file with the labels of a task or a project, and all its images with their shapes."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from visionfeed.errors import DatasetError
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Instance, Item, Labels, declared_size
from visionfeed.formats.arrangements import FileOfImages
from visionfeed.formats.classes import union
from visionfeed.formats.entries import reason_of
from visionfeed.formats.loose_points import with_keypoints
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.readers.cvat.shapes import read_shape
from visionfeed.formats.text import MAX_NESTING, over_limit, refuse_xml_entities, xml_errors, xml_text

MAX_BYTES = 1 << 30

_WITHOUT_AREA = "polyline", "points", "skeleton"  # types of label


class CVAT(FileOfImages):
    """The XML of "CVAT for images", of a task or a project. Its subsets are the splits, and its tags label images."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.LINES | Labels.CORNERS | Labels.KEYPOINTS | Labels.CLASSES
    suffixes = (".xml",)
    signature = r"(?s)<annotations[\s>].*<(meta|image|track)[\s>]"
    any_region = r"<(box|polygon|mask|ellipse|cuboid|polyline|points)\s"
    rank = LayoutMatch.WORKING_FILES
    layered = True

    def match(self) -> LayoutMatch:
        lacks_tags = Labels.CLASSES in self.wanted and "<tag " not in "".join(map(self.files.peek, self.label_files))
        return LayoutMatch.NONE if lacks_tags else super().match()

    def listed_classes(self) -> Sequence[str]:
        """A label that is only for lines or points counts if those are wanted and it is used."""
        self.splits()  # reads the files
        if Labels.CLASSES in self.wanted:
            return [name for name, kind in self._label_types.items() if kind == "tag" or name in self.found_classes]
        names = [name for name, kind in self._label_types.items() if kind != "tag"]
        unused = {name for name in names if self._label_types[name] in _WITHOUT_AREA and name not in self.found_classes}
        return union([[name for name in names if name not in unused]])

    def keypoint_names(self) -> Sequence[str]:
        """In the order of their skeletons' definitions."""
        used = super().keypoint_names()
        return list(dict.fromkeys([*self._point_names, *used])) if used else ()

    def read(self, path: Path) -> Iterator[tuple[str | None, Item]]:
        task_subset = None
        has_images = False
        for element in _top_elements(self.files.read(path, MAX_BYTES), path):
            if element.tag == "meta":
                self._label_types.update(_label_types(element))
                self._point_names.extend(_point_names(element))
                named = element.findtext("task/subset") or element.findtext("job/subset") or ""
                task_subset = named if stages.stage_of(named) and self.split_in_path(path) == stages.WHOLE else None
            elif element.tag == "track":
                raise DatasetError(path, "has tracks, as CVAT for video does", "Export it as CVAT for images", "layout")
            elif element.tag == "image":
                has_images = True
                subset = element.get("subset") or "default"
                yield task_subset if subset == "default" else subset, _image(element, path, self.wanted)
        if not has_images:
            raise DatasetError(path, "has no <image> elements", "Export it as CVAT for images", "layout")

    @cached_property
    def _label_types(self) -> dict[str, str | None]:
        return {}

    @cached_property
    def _point_names(self) -> list[str]:
        return []


def _top_elements(data: bytes, path: Path) -> Iterator[Element]:
    """The children of the root, each freed after use: the tree of a large project would take gigabytes."""
    refuse_xml_entities(data, path)
    depth = 0
    with xml_errors(path):
        stream = io.BytesIO(xml_text(data, path).encode())
        for event, element in ElementTree.iterparse(stream, ("start", "end"), ElementTree.XMLParser(encoding="utf-8")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise over_limit(path, f"{MAX_NESTING} levels of nesting")
            if event == "end" and depth == 1:
                yield element
                element.clear()


def _label_types(meta: Element) -> Iterator[tuple[str, str | None]]:
    """A label with a parent is one point of a skeleton."""
    for label in meta.findall("*/labels/label"):
        name = label.findtext("name", "").strip()
        if name and not label.findtext("parent"):
            yield name, label.findtext("type")


def _point_names(meta: Element) -> list[str]:
    return [label.findtext("name", "").strip() for label in meta.findall("*/labels/label") if label.findtext("parent")]


def _image(image: Element, path: Path, wanted: Labels) -> Item:
    name = image.get("name", "")
    layers: list[tuple[int, Instance]] = []
    tags = []
    part = "its name or size"
    try:
        size = declared_size(image.get("height"), image.get("width"))
        if not name:
            raise KeyError("name")
        for element in image:
            part = f"a <{element.tag}>"
            if element.tag == "tag":
                tags.append(element.attrib["label"].strip())
            elif element.get("outside") != "1":
                layers.append((int(element.get("z_order", 0)), read_shape(element)))
    except (KeyError, ValueError, OverflowError) as error:
        cause = f"{part} of the image {name!r} cannot be read ({reason_of(error)})"
        return DatasetError(path, cause, "Write it as CVAT does, with decimal points")
    layers.sort(key=lambda layer: layer[0])  # within a layer, the later shape is on top
    item = Annotated(image=name, size=size, objects=[shape for _, shape in layers], classes=tags)
    return with_keypoints(item, path) if Labels.KEYPOINTS in wanted else item
