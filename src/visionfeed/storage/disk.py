"""The machine's own file system."""

import errno
import os
from pathlib import Path
from typing import BinaryIO

from visionfeed.storage.backend import Backend, Status, failure

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_SMALL_FILE = 1 << 16


class Disk(Backend):
    def read(self, path: str) -> bytes:
        with open(path, "rb", buffering=0) as file:
            return file.read()

    def read_within(self, path: str, limit: int) -> bytes:
        """A small file, such as a label file, takes the fewest calls."""
        descriptor = os.open(path, _READ_ONLY)
        try:
            data = os.read(descriptor, _SMALL_FILE)
            if not os.read(descriptor, 1):
                return data
            if os.fstat(descriptor).st_size > limit:
                raise failure(errno.EFBIG, path)
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                file.seek(0)
                return file.read()
        finally:
            os.close(descriptor)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        """Each call has a descriptor of its own, so forks and threads share no position."""
        descriptor = os.open(path, _READ_ONLY)  # `open` takes twice as long
        try:
            os.lseek(descriptor, start, os.SEEK_SET)
            data = os.read(descriptor, count)
            while count > _SMALL_FILE and len(data) < count and (more := os.read(descriptor, count - len(data))):
                data += more  # one call gives at most 2 GB
            return data
        finally:
            os.close(descriptor)

    def stream(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def status(self, path: str) -> Status:
        found = os.stat(path)
        return Status(found.st_size, found.st_mtime_ns, found.st_ctime_ns)

    def size(self, path: str) -> int:
        return os.stat(path).st_size

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        """Links are followed, except those that lead back up."""
        files, folders = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir():
                    files.append(entry.name)
                elif not (entry.is_symlink() and _leads_up(Path(entry.path))):
                    folders.append(entry.name)
        return files, folders


DISK = Disk()


def _leads_up(link: Path) -> bool:
    target = os.path.realpath(link)
    return any(Path(os.path.realpath(above)).is_relative_to(target) for above in link.parents)
