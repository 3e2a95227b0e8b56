"""LabelMe's JSON: a file for each image, as LabelMe and its forks, such as AnyLabeling, save it."""

import base64
import math
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Instance, Labels, declared_size
from visionfeed.formats.arrangements import FilePerImage
from visionfeed.formats.classes import union
from visionfeed.formats.entries import MALFORMED, reason_of
from visionfeed.formats.files import pairing
from visionfeed.formats.files.names import folder_of, posix, stem
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.instances import class_name
from visionfeed.formats.loose_points import points_on_objects
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.shapes import Bitmap, Box, Figure, Shape, bounds, finite_numbers
from visionfeed.formats.tables.class_files import MAX_CLASS_LINES, read_class_names
from visionfeed.formats.text import parse_json

_CLASS_FILES = "labels.txt", "classes.txt", "class_names.txt"
_ORIENTED = "oriented_rectangle", "rotation", "quadrilateral"
_POLYGONS = "polygon", *_ORIENTED
_ONLY_FLAGS = re.compile(r'(?s)\A(?=.*"shapes"\s*:\s*\[\s*\]).*"flags"\s*:\s*\{[^}]*\btrue\b')

Images = dict[str, str | DatasetError]  # by label file


class LabelMe(FilePerImage):
    """LabelMe's JSON files, one for each image. `labels.txt` may list the classes, and flags label whole images."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.LINES | Labels.CORNERS | Labels.KEYPOINTS | Labels.CLASSES
    suffixes = (".json",)
    signature = r'(?s)\A(?=.*"shapes"\s*:\s*\[).*"(imagePath|imageHeight|points)"\s*:'
    rank = LayoutMatch.WORKING_FILES
    layered = True

    def match(self) -> LayoutMatch:
        """Beside shapes, flags are mostly remarks, and no classes."""
        have_only_flags = (_ONLY_FLAGS.search(self.files.peek(path, 4096)) for path in self.first_files())
        return LayoutMatch.NONE if Labels.CLASSES in self.wanted and not all(have_only_flags) else super().match()

    def read(self, path: str) -> Annotated:
        """`image` is the imagePath."""
        document = parse_json(self.files.text(path), path)
        if not isinstance(document, dict) or "shapes" not in document:
            return Annotated()  # a JSON file of another kind
        try:
            listed = list(document["shapes"])
            image_path = posix(document.get("imagePath") or "")
            size = declared_size(document.get("imageHeight"), document.get("imageWidth"))
        except MALFORMED:
            remedy = "It needs `shapes` as a list, `imagePath` as text, and `imageHeight` and `imageWidth` as numbers"
            raise DatasetError(path, "is not in LabelMe's format", remedy) from None
        if document.get("imageData"):
            self._with_image_data.add(path)
        flags = document.get("flags")
        classes = [name for name, is_set in flags.items() if is_set] if isinstance(flags, dict) else None
        objects = list(_instances(listed, path))
        objects = points_on_objects(objects, path) if Labels.KEYPOINTS in self.wanted else objects
        for instance in objects:  # LabelMe's converters join the polygons of a group, and keep each rectangle
            if isinstance(instance.shape, Figure) and instance.shape.kind == "rectangle":
                instance.part_of = None
        return Annotated(image=image_path, size=size, objects=objects, classes=classes)

    def keypoint_names(self) -> Sequence[str]:
        """As labels.txt lists them, or else sorted, with 2 before 10."""
        listed = {name: place for place, name in enumerate(self.listed_classes())}
        return sorted(super().keypoint_names(), key=lambda name: (listed.get(name, len(listed)), _padded(name)))

    def listed_classes(self) -> Sequence[str]:
        def highest_id() -> int:
            """A first line such as `label` is a class if a shape has it."""
            names = {name.lower() for name in self.found_classes}
            return MAX_CLASS_LINES if names & {"label", "name", "category"} else 0

        for name in () if Labels.CLASSES in self.wanted else _CLASS_FILES:
            if paths := self.files.gather(partial(self.files.called, names=[name])):
                lists = [read_class_names(self.files, path, highest_id).values() for path in paths]
                return union([chain.from_iterable(lists)])
        return ()

    @cached_property
    @collector_paused()
    def pairs(self) -> pairing.Splits:
        """In the order of the label files. One that is in no split's folder goes by its image's."""
        split_of = partial(stages.split_within, self.files.root)
        read = {path: self.read_ahead(path) for path in self.label_files}
        unreadable = [item for item in read.values() if isinstance(item, DatasetError)]
        written = {path: it.image for path, it in read.items() if isinstance(it, Annotated) and it.objects is not None}
        if not written and not unreadable:
            raise self._missing()

        splits: pairing.Splits = defaultdict(list)
        for error in unreadable:
            splits[split_of(folder_of(error.path))].append(error)
        annotated = set()
        for path, image in self._images_of(written).items():
            split = split_of(folder_of(path))
            if isinstance(image, DatasetError):
                splits[split].append(image)
            else:
                annotated.add(image)
                splits[split_of(folder_of(image)) if split == stages.WHOLE else split].append((image, path))

        # Of the folders without any label file, only a split's is part of the dataset.
        annotated_folders = set(map(folder_of, annotated))
        other_splits = set(stages.STAGE_NAMES) - set(splits)
        reported = {os.path.splitext(error.path)[0] for error in unreadable}
        for image in self.images:
            folder = folder_of(image)
            belongs = folder in annotated_folders or split_of(folder) in other_splits
            if belongs and image not in annotated and os.path.splitext(image)[0] not in reported:
                splits[split_of(folder)].append((image, None))
        return dict(splits)

    def _images_of(self, image_paths: dict[str, str]) -> Images:
        """By `imagePath`. That is stale once files were moved or renamed, and then they are paired by their names."""
        beside = defaultdict(list)
        for image in self.images:
            beside[image.rpartition(".")[0]].append(image)
        images: Images = {}
        for path, image_path in image_paths.items():
            written = os.path.normpath(os.path.join(folder_of(path), image_path))
            namesakes = beside.get(path.rpartition(".")[0], [])
            if not self.options.images and (written in namesakes or self.files.is_file(written)):
                images[path] = written
                if namesakes and stem(written) != stem(path):
                    cause = f"has the imagePath {image_path!r}, and is named after another image, {namesakes[0]}"
                    images[path] = DatasetError(path, cause, "Correct its imagePath, or its name", "missing partner")
            elif len(namesakes) == 1:
                images[path] = namesakes[0]
        if stale := {path: image_path for path, image_path in image_paths.items() if path not in images}:
            taken = set(images.values())
            images |= self._by_name(stale, [image for image in self.photos(stale) if image not in taken])
        images |= dict(_double_claims(images))
        return {path: images[path] for path in image_paths}

    def _by_name(self, image_paths: dict[str, str], photos: list[str]) -> Images:
        stems = set(map(stem, photos))

        def image_name(path: str) -> str:
            return stem(path if stem(path) in stems else image_paths[path])

        found: Images = {}
        for items in pairing.pair_by_split(self.files.root, photos, image_paths, image_name).values():
            found |= {item[1]: item[0] for item in items if isinstance(item, tuple) and item[1]}
        for path in image_paths.keys() - found.keys():
            if path in self._with_image_data:
                found[path] = path  # the image is read from the label file
                continue
            reason = "its name is not enough" if image_name(path) in stems else "no image has its name"
            cause = f"has the imagePath {image_paths[path]!r}, which does not exist, and {reason}"
            remedy = "Put the image beside it, or name the folder of the images with images=..."
            found[path] = DatasetError(path, cause, remedy, "missing partner")
        return found

    @cached_property
    def _with_image_data(self) -> set[str]:
        return set()


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def _double_claims(images: Images) -> Iterator[tuple[str, DatasetError]]:
    claims = defaultdict(list)
    for path, image in images.items():
        if isinstance(image, str):
            claims[image].append(path)
    for image, paths in claims.items():
        if len(paths) > 1:
            cause = f"has several label files: {examples(paths)}"
            remedy = "Correct their imagePath, or give the folder of one set of them as the root"
            yield from ((path, DatasetError(image, cause, remedy, "missing partner")) for path in paths)


def _instances(shapes: list[Any], path: str) -> Iterator[Instance]:
    for number, shape in enumerate(shapes, 1):
        try:
            yield _instance(shape)
        except MALFORMED as error:
            remedy = "Give it a label, a shape_type, and that type's points as [x, y] with decimal points"
            raise DatasetError(path, f"shape {number} cannot be read ({reason_of(error)})", remedy) from None


def _instance(item: dict[str, Any]) -> Instance:
    if not item["points"] or not all(isinstance(point, list) and len(point) == 2 for point in item["points"]):
        raise ValueError("its points are no pairs")
    kind, points = item.get("shape_type") or "polygon", finite_numbers(chain.from_iterable(item["points"]))
    shape, box = _shape_and_box(kind, points, item.get("mask"))
    instance = Instance(class_name(item["label"]), box, shape, difficult=item.get("difficult") is True)
    if kind in _ORIENTED and len(points) == 8:
        instance.corners = points
    if item.get("group_id") not in (None, ""):
        instance.part_of = str(item["group_id"])
    return instance


def _shape_and_box(kind: str, points: list[float], mask: str | None) -> tuple[Shape, Box | None]:
    count = len(points) // 2
    if kind in _POLYGONS and count >= 3:
        return Figure("polygon", array("d", points)), bounds(points)
    if kind in ("line", "linestrip", *_POLYGONS):
        return Figure("line", array("d", points)), None
    if kind in ("point", "points"):
        return Figure("points", array("d", points)), None
    if kind == "rectangle" and count in (2, 4):  # X-AnyLabeling saves all four corners
        box = bounds(points)
        return Figure("rectangle", box), box
    if kind == "circle" and count == 2:
        x, y = points[:2]
        radius = math.dist(points[:2], points[2:])
        box = x - radius, y - radius, x + radius, y + radius
        return Figure("ellipse", box), box
    if kind == "mask" and count == 2 and mask:
        left, top, last_column, last_row = map(round, bounds(points))
        return Bitmap(left, top, base64.b64decode(mask)), (left, top, last_column + 1, last_row + 1)
    raise ValueError(f"it is a {kind!r} of {count} points" + " without a mask" * (kind == "mask" and not mask))
