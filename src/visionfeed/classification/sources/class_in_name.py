"""Images whose names start with their class, such as `cat.0.jpg` and `Abyssinian_12.jpg`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from visionfeed.classification.projection import ClassificationFormat
from visionfeed.errors import DatasetError, examples, require
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Labels
from visionfeed.formats.classes import fold
from visionfeed.formats.files.names import PICTURE_SUFFIXES, relative_id, stem
from visionfeed.formats.files.resolving import follow
from visionfeed.formats.reader import ImageOptions, LayoutMatch, Reader

_CLASS_AND_NUMBER = re.compile(  # `test_1` and `img_1` have no class
    r"^(?!(?:test|val|valid|img|image)[\W\d_]*$)([^\W\d_].*?)[\s._(-]*\d+\)?$", re.IGNORECASE
)
_NO_CLASS = re.compile(  # what cameras, scripts and labelling tools call their files
    r".*(\d|screen.?shot|whatsapp).*|(.*[\W_])?(_?dsc\w?|dji|pxl|gopr|mvimg|vid|img|images?|photos?|pics?|pictures?"
    r"|frames?|scans?|pages?|slices?|tiles?|patch|samples?|files?|copy|download|untitled"
    r"|left|right|rgb|depth|disp|masks?|labels?|gt)",
    re.IGNORECASE,
)


class ClassAndNumber(Reader["ClassInName"]):
    """In one folder, or in one for each split. An image whose name does not fit has no label."""

    holds = Labels.CLASSES
    multi_label = False

    def match(self) -> LayoutMatch:
        """Only if the names can hardly mean anything else."""
        folders = [folder for folder in self.files.each_folder(self.files.root) if self.files.in_folder(folder)]
        splits = {stages.split_of(self.files.root, str(folder)) for folder in folders}
        is_flat = 0 < len(folders) == len(splits) and (len(splits) == 1 or stages.WHOLE not in splits)
        if not is_flat or any(self.files.in_folder(folder, (".json", ".xml")) for folder in folders):
            return LayoutMatch.NONE
        trained = (image for split in self.default_splits("train") for image in self._images[split])
        return LayoutMatch.UNCONVERTED if _are_classes(map(self._class_of, trained)) else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return self._images.keys()

    def labelled_splits(self) -> Iterable[str]:
        return (split for split, images in self._images.items() if any(map(self._class_of, images)))

    def items(self, split: str) -> Iterator[Annotated]:
        for image in self._images[split]:
            name = self._class_of(image)
            yield Annotated(id=relative_id(image, self.files.root), image=image, classes=[name] if name else None)

    @cached_property
    def found_classes(self) -> list[str]:
        if not any(item.classes for item in self.every_item()):
            shown = examples((stem(image) for images in self._images.values() for image in images), 3)
            remedy = f"Say which part of a name is the class, as in {self.source_line(pattern='^([^_]+)_')}"
            raise DatasetError(self.files.root, f"has no class in names such as {shown}", remedy, "layout")
        return super().found_classes

    def _class_of(self, image: str) -> str | None:
        found = re.search(self.options.pattern or _CLASS_AND_NUMBER, stem(image))
        return found[1] if found else None

    @cached_property
    def _images(self) -> dict[str, list[str]]:
        root = self.files.root
        folder = follow(self.files, root, self.options.images or "")
        if images := list(self.files.walk(folder, PICTURE_SUFFIXES)) if folder else []:
            return stages.group_by_split(root, images)
        raise self.not_found(f"images in {self.options.images!r}" if self.options.images else "images")


@dataclass(frozen=True, kw_only=True)
class ClassInName(ImageOptions, ClassificationFormat, reader=ClassAndNumber):
    """Images whose names start with their class, such as `cat.0.jpg`; with or without split folders.

    Args:
        pattern: A regular expression whose first group is the class. It is searched in the file's name without its
            suffix. Default: all that comes before the number at the end.
    """

    pattern: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            has_group = self.pattern is None or re.compile(self.pattern).groups > 0
        except re.error:
            has_group = False
        expected = "a regular expression with a group for the class, such as '^([a-z]+)_'"
        require(has_group, "pattern", self.pattern, expected)


def _are_classes(names: Iterable[str | None]) -> bool:
    """Each of several names recurs, and none is one that a camera or a script would give."""
    counts: Counter[str] = Counter()
    for name in names:
        if name is None:
            return False
        counts[fold(name)] += 1
    are_words = not any(_NO_CLASS.fullmatch(name) for name in counts)
    return are_words and len(counts) > 1 and min(counts.values()) > 1
