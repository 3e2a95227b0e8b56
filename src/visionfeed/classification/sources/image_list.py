"""Caffe-style lists of paths and labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.listing.classes import union
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.errors import Problem, examples
from visionfeed.formats import folders, lists, stages
from visionfeed.formats.text import read_lines

_NUMBER = re.compile(r"[0-9]{1,5}")
_NO_NAME = re.compile(r'^[-+.\d\s]+$|[,;"\t]')  # other numbers, or several columns


@dataclass(frozen=True, kw_only=True)
class ImageList(ClassificationSource):
    """`train.txt`, `val.txt` and `test.txt`, with a path and a label (a number or a name) on each line.

    Args:
        classes: The class names, by label. Default: those of classes.txt, else the labels themselves.
    """

    classes: list[str] | None = None

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return (
            LayoutMatch.GENERAL
            if any(not lists.cut_path(it)[0] for it in lists.first_labels(root))
            else LayoutMatch.NONE
        )

    def class_names(self) -> Sequence[str]:
        return self._names

    def default_splits(self, stage: str) -> Sequence[str]:
        return lists.default_splits(self.folder, stage)

    def records(self, split: str) -> Iterator[ClassificationRecord | Problem]:
        path, names = self._file(split), self._names
        find_image = lists.PathFinder(self.folder, path)
        # Where the classes are called 1, 2, 3, or the list uses names, a number is a name and not a position.
        words = {name for name in names if not _NUMBER.fullmatch(name)}
        by_name = not words or any(label in words for _, _, label in lists.read_rows(path))
        numbered = {int(name): name for name in names if name not in words} if by_name else dict(enumerate(names))
        for line, image, label in lists.read_rows(path):
            if _NUMBER.fullmatch(label) and int(label) in numbered:
                label = numbered[int(label)]
            elif not image or (label not in words and _NO_NAME.search(label)):
                yield line.error(f"an image's path and one label, such as {examples(numbered or names or [0])}")
                continue
            image = find_image(image)
            yield ClassificationRecord(folders.relative_id(image, self.folder), image, label or None)

    def _file(self, split: str) -> Path:
        return self.list_file(split) or lists.split_file(self.folder, split)

    @cached_property
    def _names(self) -> list[str]:
        if self.classes:
            return self.classes
        if path := folders.nearest(self.folder, "classes.txt"):
            return [line.text for line in read_lines(path)]
        paths = [self._file(split) for stage in stages.STAGE_NAMES for split in self.splits(stage)]
        found = ({label for _, image, label in lists.read_rows(path) if image and _is_label(label)} for path in paths)
        names = sorted(union(map(sorted, found)))
        if names and all(map(_NUMBER.fullmatch, names)):  # each stays its own label, even if a lower one is unused
            return [str(number) for number in range(max(map(int, names)) + 1)]
        return names


def _is_label(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or (text and not _NO_NAME.search(text)))
