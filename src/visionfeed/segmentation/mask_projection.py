"""The projection for a user's own mask files, which says what their values or colours mean."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from visionfeed.core.listing.remedy_lines import raising_whole_lines
from visionfeed.errors import DatasetError, Problem, examples, require
from visionfeed.formats.annotated import Annotated
from visionfeed.formats.classes import fold
from visionfeed.formats.tables.class_files import moved_names
from visionfeed.formats.tables.legend import Legend, find_legend
from visionfeed.imaging.arrays import IGNORE, Array, Color
from visionfeed.imaging.decode import read_values
from visionfeed.segmentation.masks import Values, distinct_colors
from visionfeed.segmentation.palettes import PaletteValues, usual_palette
from visionfeed.segmentation.projection import SegmentationFormat
from visionfeed.segmentation.record import SegmentationRecord

_SAMPLED_MASKS = 20
_MOST_SUGGESTED = 40  # classes in a remedy
_BLACK_AND_WHITE = {0: 0, 255: 1}


@dataclass(frozen=True, kw_only=True)
class MaskFormat(SegmentationFormat):
    """For the formats whose masks are files, with classes of the user's own.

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
        for color in self.colors or ():
            require(_is_color(color), "colors", self.colors, "(red, green, blue) in 0..255 for each class")
        if self.ignore_color:
            require(_is_color(self.ignore_color), "ignore_color", self.ignore_color, "(red, green, blue) in 0..255")

    def class_names(self) -> Sequence[str]:
        if self.classes:
            return self.classes
        with raising_whole_lines(self):
            if self._legend and self._legend.names:
                return self._legend.names
            line = self._reader.source_line(**self._arguments_for_masks())
        remedy = f"Write {line} with your classes' names, or add class_names.txt"
        raise DatasetError(self.folder, "has no file that names its classes", remedy, "layout")

    def _records(self, split: str) -> Iterator[SegmentationRecord | Problem]:
        _ = self._labels  # its errors are the whole split's
        yield from super()._records(split)

    def _project(self, item: Annotated) -> Iterator[SegmentationRecord]:
        yield SegmentationRecord(item.id, item.image, item.mask, self._labels, item.group)

    @cached_property
    def _labels(self) -> Values | None:
        """The `values` of every record: from a value or colour to its label. None if the values are the labels."""
        count = len(self.class_names())
        if self.values:
            known = set(self.values.values()) <= {*range(count), IGNORE}
            require(known, "values", self.values, f"a map to labels below {count}, or to 255")
            return self.values
        if self.colors:
            distinct = set(map(tuple, self.colors))
            require(len(self.colors) == len(distinct) == count, "colors", self.colors, "one for each class")
            return self._by_color(self.colors)
        keys = self._listed_keys()
        if keys and isinstance(keys[0], tuple):
            return self._by_color(keys)
        values = cast(list[int], keys) or list(range(count))
        if count > 1 and IGNORE not in values and self._has_only_black_and_white():
            if sorted(values) != [0, 1]:
                cause = f"has {count} classes, and its masks have only the values 0 and 255, which would be ignored"
                remedy = f"Say which class 255 is, as in {self._reader.source_line(values=_BLACK_AND_WHITE)}"
                raise DatasetError(self.folder, cause, remedy, "unknown mask value")
            values = [255 * value for value in values]
        return self._by_value(values)

    def _by_color(self, colors: Sequence[Color]) -> dict[Color, int]:
        labels = {(red, green, blue): label for label, (red, green, blue) in enumerate(colors)}
        if self.ignore_color:
            red, green, blue = self.ignore_color
            labels[red, green, blue] = IGNORE
        return labels

    def _by_value(self, values: Sequence[int]) -> Values | None:
        """From the value that each class has in the masks."""
        labels = {}
        if list(values) != list(range(len(values))):
            labels = {IGNORE: IGNORE} | {value: label for label, value in enumerate(values)}
        palette = usual_palette(self._mask_files)
        if self.ignore_color:
            color_of_ignored = palette.color(IGNORE) if palette else (IGNORE,) * 3
            is_ignored = tuple(self.ignore_color) == color_of_ignored
            require(is_ignored, "ignore_color", self.ignore_color, "given together with the classes' colours")
        if palette is None:
            return labels or None
        highest = max(*values, len(self.class_names()) - 1)
        return PaletteValues(labels, palette.up_to(highest))  # every record holds a copy

    def _listed_keys(self) -> list[int] | list[Color]:
        """Each class's value or colour in the legend. Given `classes` may rename or reorder the legend's."""
        if not self._legend:
            return []
        names, keys = self._legend
        if not self.classes:
            return keys
        listed = [fold(name) for name in names]
        given = [fold(name) for name in self.classes]
        if sorted(given) == sorted(set(listed)) == sorted(listed):
            return [keys[listed.index(name)] for name in given]
        if keys == list(range(1, len(given))) and given[1:] == listed:  # the legend leaves the background out
            return [0, *keys]
        is_plain_list = keys == list(range(len(keys)))
        require(is_plain_list or len(given) == len(keys), "classes", self.classes, f"as many as are listed: {names}")
        self._refuse_moved_names(given, listed)
        return keys

    def _refuse_moved_names(self, given: list[str], listed: list[str]) -> None:
        moved = moved_names(given, dict(enumerate(listed)))
        if moved:
            cause = f"lists its classes as {examples(listed, 10)}, and `classes` both differs and moves {moved[0]!r}"
            remedy = "Keep the listed order, or say what each value is with values={...} or colors=[...]"
            raise DatasetError(self.folder, cause, remedy, "unknown class")

    @cached_property
    def _legend(self) -> Legend | None:
        return find_legend(self._file_tree, self._highest_value)

    def _highest_value(self) -> int:
        """In a few of the masks."""
        if self.classes:
            return len(self.classes) - 1
        return max((int(values[values < IGNORE].max(initial=0)) for values in self._sampled_masks()), default=0)

    def _has_only_black_and_white(self) -> bool:
        has_white = False
        for values in self._sampled_masks():
            if ((values != 0) & (values != IGNORE)).any():
                return False
            has_white = has_white or bool(values.any())
        return has_white

    def _arguments_for_masks(self) -> dict[str, object]:
        """All that the masks need, as far as a few of them show it, with made-up names for the classes."""
        if self.values or self.colors:
            labels = set((self.values or {}).values()) - {IGNORE}
            return {"classes": _made_up_names(len(self.colors or ()) or max(labels, default=0) + 1)}
        if self._has_only_black_and_white():
            return {"classes": _made_up_names(2), "values": _BLACK_AND_WHITE}
        colors = sorted({color for mask in self._sampled_masks() for color in _colors_in(mask)})
        levels = [red for red, green, blue in colors if red == green == blue]
        labels = {level for level in levels if level != IGNORE}
        if not 0 < len(colors) <= _MOST_SUGGESTED:
            return {"classes": ["background", ...]}
        if len(levels) < len(colors):
            return {"classes": _made_up_names(len(colors)), "colors": colors}
        if min(levels) < 0:  # as rasters mark the pixels without a label
            known = [level for level in levels if level >= 0]
            values = {level: known.index(level) if level >= 0 else IGNORE for level in levels}
            return {"classes": _made_up_names(len(known)), "values": values}
        if max(labels, default=0) < _MOST_SUGGESTED:
            return {"classes": _made_up_names(max(labels, default=0) + 1)}
        return {"classes": _made_up_names(len(levels)), "values": {level: n for n, level in enumerate(levels)}}

    def _sampled_masks(self) -> Iterator[Array]:
        for path in self._mask_files[:: max(1, len(self._mask_files) // _SAMPLED_MASKS)]:
            with suppress(DatasetError):  # reported when it is loaded
                values = read_values(path)
                yield _without_noise(values) if path.lower().endswith((".jpg", ".jpeg")) else values

    @cached_property
    def _mask_files(self) -> list[str]:
        return [item.mask for item in self._reader.every_item() if item.mask]


def _without_noise(values: Array) -> Array:
    """A JPEG mask, with nearly black and nearly white made exact. Loading makes sure that it has only two levels."""
    is_clear = (values < 32) | (values > 223)
    return np.where(values > 127, 255, 0) if is_clear.mean() > 0.9 else values


def _colors_in(mask: Array) -> list[Color]:
    """A grey value counts as a colour with three equal channels."""
    return distinct_colors(mask.reshape(-1, 3)) if mask.ndim == 3 else [(it,) * 3 for it in np.unique(mask).tolist()]


def _made_up_names(count: int) -> list[str]:
    return ["background", *(f"class {label}" for label in range(1, count))]


def _is_color(color: Sequence[int]) -> bool:
    return len(color) == 3 and all(0 <= channel <= 255 for channel in color)
