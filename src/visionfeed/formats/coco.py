"""COCO JSON as the dataset and labelling tools write it. Ids are opaque."""

import gc
import os
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import folders
from visionfeed.formats.text import read_json
from visionfeed.imaging.arrays import Size

Id = int | str
Shape = list["array[float]"] | dict[str, Any]  # polygons, or a run-length encoding

_SITE = "http://images.cocodataset.org"
DOWNLOADS = (
    folders.Download(
        f"{_SITE}/annotations/annotations_trainval2017.zip",
        "f4bbac642086de4f52a3fdda2de5fa2c",
        "annotations/instances_val2017.json",
    ),
    folders.Download(f"{_SITE}/zips/val2017.zip", "442b8da7639aecaf257c1dceb8ba8c80", "val2017"),
    folders.Download(f"{_SITE}/zips/train2017.zip", "cced6f7f71b7629ddf16f17bbcfab6b2", "train2017"),
)

_OTHER_TASKS = re.compile("captions|person_keypoints|panoptic|stuff|image_info_test-dev")
_PEEK_BYTES = 1 << 16


class Annotation(NamedTuple):
    image_id: Id
    category_id: Id
    box: tuple[float, ...]  # corners
    crowd: bool
    area: float
    shape: Shape | None


class Entry(NamedTuple):
    id: Id
    image: str
    size: Size | None
    objects: list[tuple[str, Annotation]] | None  # with class names; None in a file without annotations


class COCOFile(NamedTuple):
    categories: dict[Id, str]
    entries: list[Entry | DatasetError]


def annotation_files(root: Path) -> dict[str, Path]:
    """The COCO files of a dataset by split: `instances_val2017.json` is `val2017`, `valid/x.json` is `valid`."""
    if root.is_file():
        return {folders.WHOLE: root} if root.suffix.lower() == ".json" else {}
    splits: dict[str, Path] = {}
    for folder in folders.find(root, lambda folder: any(_coco_files(folder))):
        for path in _coco_files(folder):
            name = _split_name(path)
            if not folders.stage_of(name) and folder != root:
                name = next((part for part in path.relative_to(root).parts[::-1] if folders.stage_of(part)), name)
            splits[path.relative_to(root).as_posix() if name in splits else name] = path
    return splits


class COCOFiles:
    """The annotation files under a root, each parsed at most once."""

    def __init__(self, root: Path, shapes: bool) -> None:
        self.root, self.shapes = root, shapes
        self.paths = annotation_files(root)
        self._parsed: dict[Path, COCOFile] = {}

    def default_splits(self, stage: str) -> list[str]:
        if not self.paths:
            raise folders.not_found(self.root, "a COCO JSON file, such as annotations/instances_train2017.json")
        names = folders.splits_for(stage, self.paths)
        names = [name for name in names if name.endswith("2017")] or names  # the 2014 files hold the same images
        if len(names) > 1:
            cause = f"has several COCO files that could be for {stage}: {examples(names)}"
            raise DatasetError(self.root, cause, f"Name the ones to use, as in {stage}={names[0]!r}", "layout")
        return names

    def read(self, split: str, named_file: Path | None) -> COCOFile:
        path = named_file or self.paths.get(split)
        if path is None and len(usual := self.default_splits(split) if split in folders.STAGE_NAMES else []) == 1:
            split, path = usual[0], self.paths[usual[0]]
        if path is None:
            raise folders.no_split(self.root, split, self.paths)
        if path not in self._parsed:
            folder = _split_name(path) if named_file else split
            self._parsed[path] = _parse(path, self.root, folder, self.shapes)
        return self._parsed[path]


def _split_name(path: Path) -> str:
    return re.sub("^(instances|image_info)_", "", path.stem)


def _parse(path: Path, root: Path, split: str, shapes: bool) -> COCOFile:
    """Parse a file. Each annotation is shrunk as soon as it is read, and keeps its outline only if `shapes`."""

    def shrink(item: dict[str, Any]) -> Any:
        if "image_id" not in item:
            return item
        try:
            return _annotation(item, shapes)
        except (KeyError, TypeError, ValueError, OverflowError):
            cause = f"annotation {item.get('id')!r} lacks a category_id or a bbox of four numbers, or has a bad value"
            return DatasetError(path, cause, "Correct or remove it")

    with _collector_paused():
        document = read_json(path, shrink)
        try:
            return _join(document, path, _ImageFinder(path, root, split))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            remedy = "It needs `images` with id and file_name, `categories` with id and name, and `annotations`"
            raise DatasetError(path, f"is not in COCO format ({error!r})", remedy) from None


def _annotation(item: dict[str, Any], shapes: bool) -> Annotation:
    shape = item.get("segmentation") or None
    if box := item.get("bbox"):
        x, y, width, height = map(float, box)
    elif isinstance(shape, list):
        xs, ys = ([float(value) for polygon in shape for value in polygon[axis::2]] for axis in (0, 1))
        x, y, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    elif shapes and shape:
        x = y = width = height = 0.0
    else:
        raise ValueError
    if shapes and isinstance(shape, list):
        shape = [array("d", polygon) for polygon in shape]
    crowd, area = bool(int(item.get("iscrowd") or 0)), float(item.get("area") or width * height)
    corners = x, y, x + width, y + height
    return Annotation(item["image_id"], item["category_id"], corners, crowd, area, shape if shapes else None)


def _join(document: dict[str, Any], path: Path, find_image: "_ImageFinder") -> COCOFile:
    # Ids are compared as text, since some tools write 7 in one place and "7" in another.
    names = {str(category["id"]): str(category["name"]) for category in document["categories"]}
    objects: dict[str, list[tuple[str, Annotation]]] = {str(image["id"]): [] for image in document["images"]}
    if len(objects) < len(document["images"]) or len(names) < len(document["categories"]):
        raise DatasetError(path, "gives two images or two categories the same id", "Make the ids unique")
    entries: list[Entry | DatasetError] = []
    for item in document.get("annotations", ()):
        if isinstance(item, DatasetError):
            entries.append(item)
        elif (siblings := objects.get(str(item.image_id))) is None:
            cause = f"has an annotation for image {item.image_id!r}, which is not among its images"
            entries.append(DatasetError(path, cause, "Add the image, or remove the annotation", "missing partner"))
        elif (name := names.get(str(item.category_id))) is None:
            cause = f"image {item.image_id!r} has category {item.category_id!r}, which is not among its categories"
            entries.append(DatasetError(path, cause, "Add the category", "unknown class"))
        else:
            siblings.append((name, item))
    for image in document["images"]:
        size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
        found = objects[str(image["id"])] if "annotations" in document else None
        name = image.get("file_name") or image["coco_url"]
        entries.append(Entry(_id(image), find_image(folders.posix(name)), size, found))
    categories = {_id(category): str(category["name"]) for category in document["categories"]}
    if (parent := _roboflow_parent(document)) is not None:
        del categories[parent]
    return COCOFile(categories, entries)


def _id(item: dict[str, Any]) -> Id:
    return item["id"] if isinstance(item["id"], int) else str(item["id"])


def _roboflow_parent(document: dict[str, Any]) -> Id | None:
    """Roboflow's first category is no class: it is the supercategory of all others, and nothing is labelled with it."""
    if len(document["categories"]) < 2:
        return None
    first, *others = document["categories"]
    if any(other.get("supercategory") != first["name"] for other in others):
        return None
    used = (str(getattr(item, "category_id", None)) == str(first["id"]) for item in document.get("annotations", ()))
    return None if first.get("supercategory") == first["name"] or any(used) else _id(first)


class _ImageFinder:
    """Turns a `file_name` into a path. The format leaves open what it is relative to, so usual places are tried."""

    def __init__(self, path: Path, root: Path, split: str) -> None:
        bases = [path.parent, path.parent.parent] if root == path or path.parent != root else [path.parent]
        inner = (split, f"{split}/{split}", f"images/{split}", f"{split}/images", "images", "JPEGImages", "data", "")
        places = dict.fromkeys(str(base / name) for base in [*bases, root] for name in inner)
        self.places = [place for place in places if os.path.isdir(place)]
        self.found: dict[str, tuple[str, bool]] = {}

    def __call__(self, name: str) -> str:
        folder, _, base = name.rpartition("/")
        if folder not in self.found:
            options = [(place, whole) for whole in (True, False) for place in self.places]
            existing = (it for it in options if os.path.isfile(os.path.join(it[0], name if it[1] else base)))
            if (option := next(existing, None)) is None:
                return os.path.join(self.places[0], name)
            self.found[folder] = option
        place, whole = self.found[folder]
        return os.path.join(place, name if whole else base)


def _coco_files(folder: Path) -> Iterator[Path]:
    for path in map(Path, folders.files(folder, (".json",))):
        if not _OTHER_TASKS.match(path.name) and path.is_file():
            with path.open("rb") as file:  # the ends of a file tell COCO from other JSON, without parsing gigabytes
                ends = file.read(_PEEK_BYTES)
                file.seek(max(0, path.stat().st_size - _PEEK_BYTES))
                ends += file.read()
            if re.search(rb'"(images|categories)"\s*:\s*\[', ends.replace(b"\0", b"")):
                yield path


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Millions of new objects would trigger the cycle collector again and again, doubling the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
