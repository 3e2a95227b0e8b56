"""Where a cache's files are. Whatever does not have one of these names is someone else's, and is never removed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from visionfeed.core.samples.cache.entry import VERSION
from visionfeed.storage import absolute
from visionfeed.storage.archive_cache import default_folder as default_folder

SHARDS = 256  # subfolders, among which entries are divided by the first byte of their names
PRIVATE = 0o700  # the mode of its folders

_ENTRY = re.compile(r"[0-9a-f]{32}\.pixels")
_PARTIAL = re.compile(r"[0-9a-f]{32}\.partial")
_FORMAT_1 = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16}\.v1\.(pixels|damaged)|\.partial|\.lock)")


class File(NamedTuple):
    path: str
    size: int
    last_used: float  # its time of modification, which reading renews


def cache_folder(cache: bool | str | Path | None) -> Path | None:
    """The folder that a DataModule's `cache` stands for."""
    if cache is None or cache is False:
        return None
    return default_folder() if cache is True else absolute(cache)


def shard_of(name: str) -> int:
    return int(name[:2], 16)


class Layout:
    """Paths are strings, since making a Path takes as long as opening its file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = _own_folder(os.path.join(folder, f"visionfeed-v{VERSION}"))
        self.ledger = os.path.join(self.root, "sizes")
        self.partial_folder = os.path.join(self.root, "partial")

    def entry(self, name: str) -> str:
        return f"{self.root}/{name[:2]}/{name}.pixels"

    def has(self, name: str) -> bool:
        return os.access(self.entry(name), os.F_OK)

    def new_partial(self) -> str:
        return f"{self.partial_folder}/{os.urandom(16).hex()}.partial"

    def shard_folder(self, shard: int) -> str:
        return f"{self.root}/{shard:02x}"

    def entries(self, shard: int) -> Iterator[File]:
        return _files(self.shard_folder(shard), _ENTRY)

    def partials(self) -> Iterator[File]:
        """Entries that are being written, or whose writer was killed."""
        return _files(self.partial_folder, _PARTIAL)

    def format_1_files(self) -> Iterator[File]:
        """What release 0.1.0 wrote. Other programs have locks and partial files too, so one alone does not count."""
        files_by_set: dict[str, list[File]] = {}
        for file in _files(str(self.folder), _FORMAT_1):
            set_name = os.path.basename(file.path)[:16]
            files_by_set.setdefault(set_name, []).append(file)
        for files in files_by_set.values():
            if len(files) > 1 or files[0].path.endswith((".pixels", ".damaged")):
                yield from files


def remove(path: str) -> None:
    """Another process may have been quicker."""
    with suppress(FileNotFoundError):
        os.unlink(path)


def _own_folder(usual: str) -> str:
    """Each user has a cache of their own, since the pixels may be of images that no other can read."""
    with suppress(OSError, AttributeError):  # it is not there yet, or this is Windows
        if os.stat(usual).st_uid != os.getuid():
            return f"{usual}-user{os.getuid()}"
    return usual


def _files(folder: str, names: re.Pattern[str]) -> Iterator[File]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as found:
        for file in found:
            if names.fullmatch(file.name) and file.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    yield File(file.path, status.st_size, status.st_mtime)
