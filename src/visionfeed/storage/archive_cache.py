"""What is kept of an archive in the cache folder: its table of contents, and the plain copy of a compressed one.

No member is ever written under its own name.
"""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from xxhash import xxh3_64_hexdigest

from visionfeed.storage.backend import Status
from visionfeed.storage.members import Members
from visionfeed.storage.paths import absolute

_VERSION = 1
_OWN_FILE = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.(members|unpacked)(\.partial)?")

_chosen: Path | None = None


def default_folder() -> Path:
    return absolute(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "visionfeed"


def keep_archives_in(folder: Path | None) -> None:
    """The cache folder for the archives that are opened from now on. None stands for the default one."""
    global _chosen
    _chosen = folder


def kept_files(cache: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in _own_folder(cache).glob("*"):
        with suppress(FileNotFoundError):
            if _OWN_FILE.fullmatch(path.name):
                yield path, path.stat()


def remove_kept(cache: Path, used_before: float) -> None:
    """A running job makes its copy again."""
    for path, status in kept_files(cache):
        with suppress(Timeout), FileLock(path.with_name(f"{path.name.partition('-')[0]}.lock"), timeout=0):
            if status.st_mtime < used_before:
                path.unlink(missing_ok=True)


class Kept:
    """The files of one archive, as it is now."""

    def __init__(self, real_path: str, status: Status) -> None:
        self.cache = _chosen or default_folder()
        self._archive = xxh3_64_hexdigest(os.fsencode(real_path))
        state = xxh3_64_hexdigest(f"{_VERSION} {tuple(status)}".encode())
        self._members = _own_folder(self.cache) / f"{self._archive}-{state}.members"
        self.copy = self._members.with_suffix(".unpacked")

    def load(self) -> tuple[Members, bool] | None:
        """The members, and whether they are read from the copy. None unless all that they need is here, and whole."""
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), self._members.open("rb") as file:
            stored = np.load(file)
            copy_size = int(stored["copy_size"])
            if not copy_size or self.copy.stat().st_size == copy_size:
                with suppress(OSError):  # for `cache clear --unused`
                    os.utime(self._members)
                    os.utime(self.copy)
                return Members(*(stored[name] for name in Members._fields)), bool(copy_size)
        return None

    def save(self, members: Members, has_copy: bool) -> None:
        """In place of those of the archive's earlier states."""
        with writing(self._members) as file:
            np.savez(file, copy_size=self.copy.stat().st_size if has_copy else 0, **members._asdict())
        self.remove_earlier()

    def remove_earlier(self) -> None:
        for path in self._members.parent.glob(f"{self._archive}-*"):
            if path not in (self._members, self.copy):
                path.unlink(missing_ok=True)

    def lock(self) -> FileLock:
        self._members.parent.mkdir(0o700, parents=True, exist_ok=True)
        return FileLock(self._members.with_name(f"{self._archive}.lock"))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. It is for the holder of the lock."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _own_folder(cache: Path) -> Path:
    """Each user has one, since an archive may be one that no other can read."""
    return cache / f"visionfeed-archives-{os.getuid() if hasattr(os, 'getuid') else 0}"
