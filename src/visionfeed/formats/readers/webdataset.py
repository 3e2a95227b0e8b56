"""WebDataset: tar files in which the files of one sample share a key, as `7.jpg` and `7.cls` do."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Instance, Item, Labels
from visionfeed.formats.entries import BadEntry, attempt
from visionfeed.formats.files.names import ANY_SUFFIX, folder_of, is_array, is_for_masks, is_image, relative_id
from visionfeed.formats.instances import class_name
from visionfeed.formats.reader import LayoutMatch, Reader
from visionfeed.formats.readers.voc.annotation import read_voc
from visionfeed.formats.shapes import finite_numbers
from visionfeed.formats.tables.class_files import read_class_names
from visionfeed.formats.text import parse_json
from visionfeed.formats.views import Truth, Views

Fields = dict[str, str]  # a sample's paths, by what follows its key: `jpg`, `mask.png`

_SHARDS = ".tar", ".tar.gz", ".tgz"
_SHARD_ENDING = re.compile(r"\.(tar|tar\.gz|tgz)(?=/)", re.IGNORECASE)
_NUMBERED = re.compile(r"[-_/\\]0\d*\.\w+(\.gz)?$")  # as the first of a series is
_IMAGE_NAMES = "", "image", "img", "input", "rgb", "left"
_CLASS_FIELDS = "cls", "class", "label", "cls.txt", "class.txt", "label.txt"
_CLASS_KEYS = "label", "cls", "class", "labels"
_CLASS_FILES = "classes.txt", "classnames.txt", "class_names.txt"
_NO_CLASS = "-1"  # in a test split
_MOST_LOOSE_IMAGES = 5  # beside more, a tar is what they were unpacked from
_FILES_TRIED = 40


class WebDataset(Reader[Any]):
    """A folder of WebDataset shards, or one shard. A shard's name or folder tells its split."""

    holds = Labels.CLASSES | Labels.BOXES | Labels.MASKS | Labels.VIEWS

    def match(self) -> LayoutMatch:
        """A lone tar may be a packed folder, so any other reader that knows its labels comes first."""
        root = self.files.root
        is_sure = bool(self._shards) or "cls" in self.files.listing(root).suffixes
        try:
            if (is_sure or root.name.lower().endswith(_SHARDS)) and any(map(_is_labelled, self._first_items())):
                return LayoutMatch.UNCONVERTED if is_sure else LayoutMatch.UNUSABLE
        except DatasetError:  # a damaged shard, which reading reports
            return LayoutMatch.UNUSABLE
        return LayoutMatch.UNUSABLE if any(map(_NUMBERED.search, self._shards)) else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return self._items.keys()

    def labelled_splits(self) -> Iterable[str]:
        return [split for split, items in self._items.items() if any(map(_is_labelled, items))]

    def items(self, split: str) -> Iterable[Item]:
        return self._items[split]

    def listed_classes(self) -> Sequence[str]:
        return list(self._names.values())

    @cached_property
    def found_classes(self) -> list[str]:
        """Numbers in their own order, so that a sample's label is its number if all are there."""
        names = super().found_classes
        return sorted(names, key=int) if all(name.isdecimal() for name in names) else names

    @cached_property
    def _shards(self) -> list[str]:
        files, images = self.files, 0
        shards: list[str] = []
        for folder in () if files.root_is_file else files.nearest_first():
            images += len(files.in_folder(folder))
            if images > _MOST_LOOSE_IMAGES:
                return []
            shards += files.in_folder(folder, _SHARDS)
        return sorted(shards)

    def _first_items(self) -> Iterator[Item]:
        """Of each split's first shard, since a test split may have no labels."""
        firsts = {self._split_of(shard, shard): shard for shard in reversed(self._shards)}
        for shard in firsts.values() or [str(self.files.root)]:
            for key, fields in _samples(islice(self.files.walk(shard, ANY_SUFFIX), _FILES_TRIED)).items():
                yield self._item(key, fields)

    @cached_property
    def _items(self) -> dict[str, list[Item]]:
        items = defaultdict(list)
        for shard in self._shards or [str(self.files.root)]:
            splits: dict[str, str] = {}
            for key, fields in _samples(self.files.walk(shard, ANY_SUFFIX)).items():
                if (folder := folder_of(key)) not in splits:
                    splits[folder] = self._split_of(shard, folder)
                items[splits[folder]].append(self._item(key, fields))
        if not items:
            raise self.not_found("tar files with images")
        return dict(items)

    def _split_of(self, shard: str, folder: str) -> str:
        name = os.path.basename(shard).lower() if self._shards else ""
        usual = stages.STAGE_NAMES.get(stages.stage_of(name) or "", ())
        named = (word for word in re.split("[^a-z]+", name) if word in usual)
        return next(named, None) or stages.split_of(self.files.root, folder)

    def _item(self, key: str, fields: Fields) -> Item:
        blamed = fields.get("json") or next(iter(fields.values()))
        try:
            return attempt(partial(self._annotated, key), fields, blamed, "its sample")
        except DatasetError as error:
            return error

    def _annotated(self, key: str, fields: Fields) -> Annotated:
        image, mask = _image_and_mask(fields)
        item = Annotated()
        if Labels.CLASSES in self.wanted:
            item = self._with_classes(fields)
        elif Labels.BOXES in self.wanted:
            item = self._with_objects(fields)
        elif Labels.MASKS in self.wanted:
            item.mask = mask
        elif right := _named(fields, "right"):
            item.views = Views(right, truth=_truth(fields))
        item.id, item.image = _SHARD_ENDING.sub("", relative_id(f"{key}.", self.files.root)), image
        return item

    def _with_classes(self, fields: Fields) -> Annotated:
        if file := next((fields[name] for name in _CLASS_FIELDS if name in fields), None):
            labels: Any = self.files.text(file)
        else:
            file, document = fields.get("json", ""), self._document(fields)
            labels = None if "boxes" in document else next((document[it] for it in _CLASS_KEYS if it in document), None)
        if labels is None or str(labels).strip() == _NO_CLASS:
            return Annotated()
        names = list(map(self._name, labels if isinstance(labels, list) else [labels]))
        if len(set(names)) < len(names):
            raise BadEntry("its classes repeat, as in a one-hot list", "List the number or name of each class once")
        return Annotated(file=file, classes=names)

    def _with_objects(self, fields: Fields) -> Annotated:
        document = self._document(fields)
        if "boxes" in document:
            objects = [self._object(*pair) for pair in zip(document["labels"], document["boxes"], strict=True)]
            return Annotated(file=fields["json"], objects=objects)
        if "annotations" in document:
            return Annotated(file=fields["json"], objects=list(map(self._coco_object, document["annotations"])))
        item = read_voc(self.files, fields["xml"]) if "xml" in fields else Annotated()
        item.file = fields.get("xml", "")
        return item

    def _object(self, label: object, corners: Sequence[float]) -> Instance:
        left, top, right, bottom = finite_numbers(corners)
        return Instance(self._name(label), (left, top, right, bottom))

    def _coco_object(self, entry: Mapping[str, Any]) -> Instance:
        left, top, width, height = finite_numbers(entry["bbox"])
        box = left, top, left + width, top + height
        return Instance(self._name(entry["category_id"]), box, difficult=bool(entry.get("iscrowd")))

    def _document(self, fields: Fields) -> Mapping[str, Any]:
        document = parse_json(self.files.text(fields["json"]), fields["json"]) if "json" in fields else None
        return document if isinstance(document, dict) else {}

    def _name(self, label: object) -> str:
        name = class_name(int(label) if isinstance(label, float) and label.is_integer() else label)
        if not name.isdecimal() or not self._names:
            return name
        if int(name) not in self._names:
            raise BadEntry(f"class {name} has no name", "List a name for each number, counting from 0")
        return self._names[int(name)]

    @cached_property
    def _names(self) -> Mapping[int, str]:
        """By the numbers in the samples. Given `classes` only reorder those that the dataset lists."""
        file = next(filter(None, map(self.files.nearest, _CLASS_FILES)), None)
        listed = read_class_names(self.files, file) if file else {}
        given = self.options.classes
        return dict(enumerate(given)) if given and set(given).isdisjoint(listed.values()) else listed


def _samples(paths: Iterable[str]) -> dict[str, Fields]:
    """By key, which ends at the first dot of a file's name. Files without any picture are no sample."""
    samples: dict[str, Fields] = defaultdict(dict)
    for path in paths:
        dot = path.find(".", path.rfind(os.sep))
        if dot > 0:
            samples[path[:dot]][path[dot + 1 :].lower()] = path
    return {key: fields for key, fields in samples.items() if any(map(is_image, fields.values()))}


def _image_and_mask(fields: Fields) -> tuple[str, str | None]:
    pictures = {field: field.rpartition(".")[0] for field, path in fields.items() if is_image(path)}
    masks = [field for field, name in pictures.items() if name and (name == "target" or is_for_masks(name))]
    images = [field for field, name in pictures.items() if name in _IMAGE_NAMES] or list(pictures.keys() - masks)
    images = [field for field in images if not is_array(fields[field])] or images  # beside a photo, it holds features
    if len(images) == 2 and "png" in images and not masks:
        masks = [images.pop(images.index("png"))]
    if len(images) != 1 or len(masks) > 1:
        remedy = "Name the image KEY.jpg or KEY.left.jpg, and its mask KEY.mask.png"
        raise BadEntry(f"it has the pictures {examples(pictures)}", remedy)
    return fields[images[0]], fields[masks[0]] if masks else None


def _named(fields: Fields, *names: str) -> str | None:
    return next((path for field, path in fields.items() if field.rpartition(".")[0] in names), None)


def _truth(fields: Fields) -> Truth | None:
    if path := _named(fields, "disparity", "disp"):
        return Truth("disparity", path)
    return Truth("depth", path) if (path := _named(fields, "depth")) else None


def _is_labelled(item: Item) -> bool:
    return isinstance(item, Annotated) and bool(item.file or item.mask or item.views)
