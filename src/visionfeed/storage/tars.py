"""Listing a tar file, and decompressing one while it is listed."""

import bz2
import gzip
import lzma
import tarfile
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, Self, cast

from visionfeed.errors import DatasetError
from visionfeed.storage.members import IN_TAR, Member, Members, Packer, require_modest

HEADER = tarfile.BLOCKSIZE

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_LONGEST_HELD = 16  # bytes, as of a class's number: reading each from its shard would take a request
_LONGEST_PADDING = 1 << 24
_CHUNK = 1 << 20


def decompressor(head: bytes) -> Callable[[BinaryIO], BinaryIO] | None:
    """By a file's first block, since names such as `.tar` and `.tar.gz` are often wrong."""
    if head[257:262] == b"ustar":
        return None
    return next((opener for signature, opener in _DECOMPRESSORS.items() if head.startswith(signature)), None)


def list_tar(stream: BinaryIO, path: str) -> Members:
    """It only moves forwards in the stream, and ends at its end."""
    packer = Packer(path)
    for entry in _entries(stream):
        if entry.issparse():
            raise DatasetError(path, f"has a sparse file, {entry.name}", "Unpack it, and give the folder", "archive")
        if entry.isdir():
            packer.add_folder(entry.name)
        elif entry.issym():
            packer.add_link(entry.name, entry.linkname)
        elif entry.islnk():
            packer.add_hard_link(entry.name, entry.linkname)
        elif entry.isfile() and entry.size <= _LONGEST_HELD:
            packer.add_held(entry.name, stream.read(entry.size))
        elif entry.isfile():
            start = entry.offset_data - HEADER
            packer.add(entry.name, Member(IN_TAR, start, HEADER + entry.size, entry.size, entry.chksum))
    return packer.finish()


def untarred(member: Member, raw: bytes, count: int) -> bytes:
    """The first `count` bytes, from the raw ones that begin at its header. A tar has no checksum of the contents."""
    if len(raw) < HEADER + count or raw[148:156].strip(b"\0 ").lstrip(b"0") != b"%o" % member.checksum:
        raise ValueError("its header is not in its place")
    return raw[HEADER : HEADER + count]


class Copying:
    """A stream that writes all that it reads or skips. A member past the limit is refused by its header alone."""

    def __init__(self, source: BinaryIO, copy: BinaryIO, path: str, packed: int) -> None:
        self._source, self._copy, self._path, self._packed = source, copy, path, packed
        self.tell = copy.tell

    def read(self, count: int) -> bytes:
        data = self._source.read(min(count, _LONGEST_PADDING))
        require_modest(self.tell() + len(data), self._packed, self._path)
        self._copy.write(data)
        return data

    def seek(self, position: int) -> None:
        require_modest(position, self._packed, self._path)
        while position > self.tell() and self.read(min(position - self.tell(), _CHUNK)):
            pass


class _StrictEntry(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the archive's end, which would lose the rest unnoticed."""

    __slots__ = ()

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            entry = super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the block of zeros that ends it
                raise
            raise tarfile.ReadError(f"{error} at byte {tar.offset:,}") from None
        if entry.size < 0:
            raise tarfile.ReadError(f"a negative size at byte {entry.offset:,}")
        return entry


def _entries(stream: BinaryIO) -> Iterator[tarfile.TarInfo]:
    tar = tarfile.TarFile(fileobj=stream, tarinfo=_StrictEntry, encoding="utf-8")
    for entry in iter(tar.next, None) if cast(Any, tar).members else ():  # opening it has read the first, if any
        yield entry
        cast(Any, tar).members.clear()  # it would keep an object for each
    if stream.read(_LONGEST_PADDING).strip(b"\0") or stream.read(1):
        raise tarfile.ReadError(f"it goes on after its end at byte {tar.offset:,}")
