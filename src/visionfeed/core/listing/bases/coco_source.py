"""What COCO's sources share, whatever their task."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from visionfeed.core.listing.bases.list_splits import split_records
from visionfeed.core.listing.source import LayoutMatch, R, Source
from visionfeed.errors import Problem
from visionfeed.formats.coco import official
from visionfeed.formats.coco.dataset import COCOFiles, annotation_files
from visionfeed.formats.folders import Download


@dataclass(frozen=True, kw_only=True)
class COCOSource(Source[R]):
    """Base of the layouts that are COCO JSON files.

    Args:
        images: The folder of the images, or of a folder for each split. Default: the one that has them.
    """

    images: str | None = None

    _reads = "COCO"
    _keeps_outlines: ClassVar[bool]

    @abstractmethod
    def _file_records(self, split: str) -> Iterator[R | Problem]:
        """Those of a split that is one JSON file."""

    @classmethod
    def _match(cls, root: Path) -> LayoutMatch:
        return LayoutMatch.GENERAL if annotation_files(root) else LayoutMatch.NONE

    def downloads(self) -> Sequence[Download]:
        return official.downloads(self.train, self.val, self.test)

    def default_splits(self, stage: str) -> Sequence[str]:
        return self._files.default_splits(stage)

    def records(self, split: str) -> Iterator[R | Problem]:
        parts = self._files.parts(split)
        for part in parts:
            yield from self._files.read(part).errors
        yield from split_records(self, split, parts, self._file_records)

    @cached_property
    def _files(self) -> COCOFiles:
        return COCOFiles(self, shapes=self._keeps_outlines)
