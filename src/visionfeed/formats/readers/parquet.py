"""Hugging Face's parquet files, which hold the images themselves."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from visionfeed.formats import stages
from visionfeed.formats.files.names import stem
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.rows.base import Rows
from visionfeed.formats.rows.parquet_files import rows_in
from visionfeed.formats.rows.reader import RowReader
from visionfeed.formats.unsupported import HAS_IMAGES

_SUFFIXES = (".parquet",)
_SHARD = re.compile(r"(.+?)-\d+-of-\d+.*")


class Parquet(RowReader):
    """Hugging Face's parquet files, such as `data/train-00000-of-00002.parquet`. It needs the package `datasets`."""

    def match(self) -> LayoutMatch:
        has_images = any(re.search(HAS_IMAGES, self.files.peek(path)) for path in self._paths[:1])
        return LayoutMatch.UNCONVERTED if has_images else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return self._shards.keys()

    def rows(self, split: str) -> Rows:
        self.files.opened.update(self._paths)
        return rows_in(self._shards[split], self.files.root, split)

    @cached_property
    def _paths(self) -> list[str]:
        if self.files.root_is_file:
            return [str(self.files.root)] if self.files.root.suffix.lower() in _SUFFIXES else []
        return list(map(str, self.files.gather(lambda folder: self.files.in_folder(folder, _SUFFIXES))))

    @cached_property
    def _shards(self) -> dict[str, list[str]]:
        """By split. A repository may have several versions of a dataset, each in a folder."""
        folders = {Path(path).parent for path in self._paths}
        versions = {it.parent if stages.folder_stage(it.name) and it != self.files.top else it for it in folders}
        self.only(sorted(versions), "parquet files")
        shards = defaultdict(list)
        for path in self._paths:
            shards[self._split_of(path)].append(path)
        return dict(shards)

    def _split_of(self, path: str) -> str:
        in_folder = stages.split_of(self.files.top, os.path.dirname(path))
        shard = _SHARD.fullmatch(stem(path))
        if in_folder != stages.WHOLE:
            return in_folder
        return shard[1] if shard else stages.stage_of(stem(path)) or stages.WHOLE
