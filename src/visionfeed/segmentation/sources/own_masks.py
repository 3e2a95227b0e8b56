"""What the values or colours in a user's own masks mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from visionfeed.core.listing.classes import fold
from visionfeed.errors import DatasetError, require
from visionfeed.formats.legend import Legend, find_legend
from visionfeed.imaging.arrays import IGNORE
from visionfeed.segmentation.record import SegmentationSource


@dataclass(frozen=True, kw_only=True)
class OwnMasks(SegmentationSource):
    """Base of the layouts whose classes are the user's.

    Args:
        classes: The class names, by label. Default: from a file such as class_names.txt or label_colors.txt.
        values: From each value in the mask files to its label, or to 255 to ignore it.
        colors: For colour masks, the RGB colour of each class, by label.
        ignore_color: The RGB colour of pixels to ignore.
    """

    classes: list[str] | None = None
    values: dict[int, int] | None = None
    colors: list[tuple[int, int, int]] | None = None
    ignore_color: tuple[int, int, int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        by_color = self.colors or self.ignore_color
        require(not (self.values and by_color), "values", self.values, "left out where colours are given")

    def class_names(self) -> Sequence[str]:
        if not (names := self.classes or (self._legend and self._legend.names)):
            line = f"{type(self).__name__}({str(self.root)!r}, classes=['background', ...])"
            remedy = f"Write {line}, or add class_names.txt"
            raise DatasetError(self.folder, "has no file that names its classes", remedy, "layout")
        return names

    @cached_property
    def _labels(self) -> dict[Any, int] | None:
        """From a value or colour to its label; None if the values are the labels."""
        count = len(self.class_names())
        if self.values:
            known = set(self.values.values()) <= {*range(count), IGNORE}
            require(known, "values", self.values, f"a map to labels below {count}, or to 255")
            return self.values
        keys: list[Any] = [tuple(color) for color in self.colors] if self.colors else self._listed_keys()
        if self.colors:
            require(len(keys) == len(set(keys)) == count, "colors", self.colors, "one for each class")
        if keys == list(range(len(keys))):
            return None
        labels = {key: label for label, key in enumerate(keys)}
        if isinstance(keys[0], int):
            return {IGNORE: IGNORE} | labels
        return labels | {tuple(self.ignore_color): IGNORE} if self.ignore_color else labels

    def _listed_keys(self) -> list[Any]:
        """Given `classes` may rename the listed ones or put them in another order."""
        if not self._legend:
            return []
        names, keys = self._legend
        by_name = dict(zip(map(fold, names), keys, strict=True))
        if not self.classes:
            return keys
        if sorted(map(fold, self.classes)) == sorted(by_name) and len(by_name) == len(keys):
            return [by_name[fold(name)] for name in self.classes]
        plain = keys == list(range(len(keys)))
        require(plain or len(self.classes) == len(keys), "classes", self.classes, f"as many as are listed: {names}")
        return keys

    @cached_property
    def _legend(self) -> Legend | None:
        return find_legend(self.folder)
