"""A zip or tar file as a folder. It is read in place, by ranges of the file, wherever that lies."""

import errno
import io
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, cast

from visionfeed import progress
from visionfeed.errors import DatasetError
from visionfeed.storage import tars, zips
from visionfeed.storage.archive_cache import Kept, writing
from visionfeed.storage.backend import Backend, Status, failure, ranged_stream
from visionfeed.storage.disk import DISK
from visionfeed.storage.fetched import Fetched
from visionfeed.storage.members import DAMAGE, DANGLING, FOLDER, HELD, IN_TAR, Member, Members

SUFFIXES = ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tbz2", ".tar.xz", ".txz"
ENDING = re.compile(rf"\.(?i:{'|'.join(re.escape(suffix[1:]) for suffix in SUFFIXES)})(?=[/\\]|$)")

_SMALL = 1 << 17  # the bytes at either end of a member that are read for any part of them
_MOST_TAILS = 16
_LISTING_BUFFER = 1 << 22  # a tar's headers lie all over it, and a request for each would be slower than reading it all
_BZIP2_BLOCK = 1 << 20  # which gives nothing until it is whole


class Archive(Backend):
    """Its own path is a folder's, which can still be read as the file that it is. It is listed when first needed."""

    def __init__(self, outer: Backend, path: str) -> None:
        self.outer, self.path = outer, path
        self.state = outer.status(path)
        self._kept = Kept(outer.real_path(path), self.state)
        self._members: Members | None = None
        self._has_copy = False
        self._tails: dict[Member, bytes] = {}

    def read(self, path: str) -> bytes:
        if path == self.path:
            return self.outer.read(path)
        member = self._file(path)
        return self._beginning(member, member.size)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        if path == self.path:
            return self.outer.read_part(path, start, count)
        member = self._file(path)
        end = min(start + count, member.size)
        if end <= _SMALL:
            return self._beginning(member, end)[start:]
        if not _is_compressed(member):
            header = tars.HEADER if member.method == IN_TAR else self._zip_header_length(member)
            return self._raw(member.start + header + start, max(end - start, 0))
        tail_start = max(member.size - _SMALL, 0)
        if start < tail_start:
            return self._beginning(member, end)[start:]
        tail = self._tails.get(member)  # each reader looks at the end of a large annotation file
        if tail is None:
            tail = self.read(path)[tail_start:]
            self._tails = (self._tails if len(self._tails) < _MOST_TAILS else {}) | {member: tail}
        return tail[start - tail_start : end - tail_start]

    def stream(self, path: str) -> BinaryIO:
        member = self._file(path)
        is_read_whole = member.size <= _SMALL or _is_compressed(member)
        return io.BytesIO(self.read(path)) if is_read_whole else ranged_stream(self, path)

    def status(self, path: str) -> Status:
        return self.state if path == self.path else self.state._replace(size=self._file(path).size)

    def is_file(self, path: str) -> bool:
        member = None if path == self.path else self._find(path)
        return member is not None and member.method not in (FOLDER, DANGLING)

    def is_folder(self, path: str) -> bool:
        return path == self.path or ((member := self._find(path)) is not None and member.method == FOLDER)

    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        member = self._find(folder)
        if member is None or member.method != FOLDER:
            raise failure(errno.ENOENT if member is None else errno.ENOTDIR, folder)
        return self.members.children(member)

    def real_path(self, path: str) -> str:
        return self.outer.real_path(self.path) + path[len(self.path) :]

    def has_listed(self, folder: str) -> bool:
        return folder.startswith(self.path)

    @property
    def fetched(self) -> Fetched | None:
        return None if self._has_copy else self.outer.fetched

    # Reading a member.

    def _find(self, path: str) -> Member | None:
        name = path[len(self.path) + 1 :]
        return self.members.find(name) or self.members.find(os.path.normpath(os.sep + name).lstrip(os.sep))

    def _file(self, path: str) -> Member:
        member = self._find(path)
        if member is None or member.method in (FOLDER, DANGLING):
            raise failure(errno.EISDIR if member and member.method == FOLDER else errno.ENOENT, path)
        return member

    def _beginning(self, member: Member, count: int) -> bytes:
        """With one read of the archive."""
        if member.method == HELD:
            return self.members.contents(member)[:count]
        slack = _BZIP2_BLOCK if member.method == zipfile.ZIP_BZIP2 else 0
        enough = member.span if count == member.size else min(member.span, zips.LONGEST_HEADER + 2 * count + slack)
        raw = self._raw(member.start, enough)
        try:
            return (tars.untarred if member.method == IN_TAR else zips.unzipped)(member, raw, count)
        except (*DAMAGE, OSError) as error:
            raise _damaged_member(error) from None

    def _zip_header_length(self, member: Member) -> int:
        try:
            return zips.header_length(self._raw(member.start, 64))
        except ValueError as error:
            raise _damaged_member(error) from None

    def _raw(self, start: int, count: int) -> bytes:
        if not self._has_copy:
            return self.outer.read_part(self.path, start, count)
        with suppress(FileNotFoundError):
            return DISK.read_part(str(self._kept.copy), start, count)
        self._open()  # the cache was cleared, or this is another machine
        return DISK.read_part(str(self._kept.copy), start, count)

    # Listing it.

    @property
    def members(self) -> Members:
        return self._members or self._open()

    def _open(self) -> Members:
        with ExitStack() as stack:
            if not (found := self._kept.load()):
                with suppress(OSError):  # only a compressed archive cannot do without the cache
                    stack.enter_context(self._kept.lock())  # other processes wait, and then find it done
                found = self._kept.load()
            if not found:
                found = self._list()
                with suppress(OSError):
                    self._kept.save(*found)
        members, self._has_copy = found
        self._members = members
        return members

    def _list(self) -> tuple[Members, bool]:
        """The members, and whether a copy had to be made."""
        try:
            decompress = tars.decompressor(self.outer.read_part(self.path, 0, tars.HEADER))
            if decompress:
                with self._unpacking() as (stream, copy):
                    copying = tars.Copying(decompress(stream), copy, self.path, self.state.size)
                    return tars.list_tar(cast(BinaryIO, copying), self.path), True
            has_copy = self._is_compressed_member()
            if has_copy:
                with self._unpacking() as (stream, copy):
                    shutil.copyfileobj(stream, copy)
            with DISK.stream(str(self._kept.copy)) if has_copy else self._stream() as stream:
                if self.path.lower().endswith(".zip"):
                    return zips.list_zip(stream, self.path, self.state.size), has_copy
                return tars.list_tar(stream, self.path), has_copy
        except (*DAMAGE, OverflowError, NotImplementedError, OSError) as error:
            raise self._not_listed(error) from None

    def _not_listed(self, error: Exception) -> DatasetError:
        if isinstance(error, OSError) and error.errno:  # a decompressor's has none
            remedy = f"Check its permissions. A compressed tar needs room in {self._kept.cache}, or another `cache`"
            return DatasetError(self.path, f"cannot be opened ({error})", remedy, "archive")
        cause = f"is damaged or incomplete ({error})"
        return DatasetError(self.path, cause, "Fetch it again, or pack it again", "archive")

    def _is_compressed_member(self) -> bool:
        return isinstance(self.outer, Archive) and _is_compressed(self.outer._file(self.path))

    def _stream(self) -> BinaryIO:
        is_near = self.outer is DISK or self._is_compressed_member()
        return self.outer.stream(self.path) if is_near else ranged_stream(self.outer, self.path, _LISTING_BUFFER)

    @contextmanager
    def _unpacking(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The archive's bytes, with a progress bar on a terminal, and the copy to write."""
        description = f"Unpacking {os.path.basename(self.path)}"
        with (
            self._stream() as stream,
            writing(self._kept.copy) as copy,
            progress.reading(stream, self.state.size, description) as tracked,
        ):
            yield tracked, copy


def _is_compressed(member: Member) -> bool:
    return member.method > zipfile.ZIP_STORED


def _damaged_member(error: Exception) -> OSError:
    return OSError(f"its archive is damaged, or was changed during the run ({error})")
