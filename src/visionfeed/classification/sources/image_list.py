"""Caffe-style lists of paths and labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.classes import distinct
from visionfeed.core.source import Fit
from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import folders, lists
from visionfeed.formats.text import read_lines

_LINE = re.compile(rf'({lists.IMAGE_PATH})"?(?:[\s,;]+"?([^,;"]+?)"?)?')
_NUMBER = re.compile(r"[0-9]{1,6}")
_NUMERIC = re.compile(r"[-+.\d\s]+")


@dataclass(frozen=True, kw_only=True)
class ImageList(ClassificationSource):
    """`train.txt`, `val.txt` and `test.txt`, with a path and a label (a number or a name) on each line.

    Args:
        classes: The class names, by label. Default: those of classes.txt, else the labels themselves.
    """

    classes: list[str] | None = None

    @classmethod
    def fit(cls, root: Path) -> Fit:
        return Fit.GENERAL if any(match[2] for match in lists.first_lines(root, _LINE)) else Fit.NONE

    def class_names(self) -> Sequence[str]:
        return self._names

    def default_splits(self, stage: str) -> Sequence[str]:
        return folders.splits_for(stage, lists.split_files(self.folder))

    def records(self, split: str) -> Iterator[ClassificationRecord | Problem]:
        path, names = self._file(split), self._names
        find_image = lists.PathFinder(self.folder, path)
        for line in read_lines(path):
            match = _LINE.fullmatch(line.text)
            label = match and match[2]
            if match and label and _NUMBER.fullmatch(label) and int(label) < len(names):
                label = names[int(label)]
            elif not match or (label and _NUMERIC.fullmatch(label) and label not in names):
                yield line.error(f"an image's path and one label: a name, or a number from 0 to {len(names) - 1}")
                continue
            image = find_image(match[1])
            yield ClassificationRecord(folders.relative_id(image, self.folder), image, label)

    def _file(self, split: str) -> Path:
        return self.list_file(split) or lists.split_file(self.folder, split)

    @cached_property
    def _names(self) -> list[str]:
        if self.classes:
            return self.classes
        for place in folders.holding(self.folder, "classes.txt")[:1]:
            names = [line.text for line in read_lines(place / "classes.txt")]
            if len(distinct(names)) < len(names):
                raise DatasetError(place / "classes.txt", "has a name twice", "Give each class a name of its own")
            return names
        paths = [self._file(split) for stage in folders.STAGE_NAMES for split in self.splits(stage)]
        if not paths:
            raise folders.not_found(self.folder, "train.txt with a path and a label on each line")
        matches = (_LINE.fullmatch(line.text) for path in paths for line in read_lines(path))
        labels = {match[2] for match in matches if match and match[2]}
        numbers = [int(label) for label in labels if _NUMBER.fullmatch(label)]
        if numbers:  # each number stays its own label, even if a lower one is unused
            return [str(number) for number in range(max(numbers) + 1)]
        return distinct(sorted(label for label in labels if not _NUMERIC.fullmatch(label)))
