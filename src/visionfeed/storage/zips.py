"""Listing a zip file, and unpacking one member from its bytes."""

import bz2
import lzma
import stat
import struct
import zipfile
import zlib
from contextlib import suppress
from operator import attrgetter
from typing import BinaryIO

import imagecodecs

from visionfeed.errors import DatasetError
from visionfeed.storage.members import Member, Members, Packer, require_modest

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its signature, and the lengths of the two fields that follow it
LONGEST_HEADER = _LOCAL_HEADER.size + 2 * 0xFFFF

_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
_ENCRYPTED, _UTF_8 = 0x1, 0x800  # flags
_UNICODE_PATH = 0x7075  # a kind of extra field
_LONGEST_LINK = 4096


def list_zip(stream: BinaryIO, path: str, size: int) -> Members:
    packer = Packer(path)
    with zipfile.ZipFile(stream) as archive:
        entries = sorted(archive.infolist(), key=attrgetter("header_offset"))
        require_modest(sum(entry.file_size for entry in entries), size, path)
        starts = [entry.header_offset for entry in entries] + [size]
        if starts[0] < 0:
            raise ValueError("its beginning is missing")
        for entry, end in zip(entries, starts[1:], strict=True):
            _require_readable(entry, path)
            name = _name(entry)
            if name.endswith(("/", "\\")):
                packer.add_folder(name)
            elif stat.S_ISLNK(entry.external_attr >> 16):
                with archive.open(entry) as link:
                    packer.add_link(name, link.read(_LONGEST_LINK).decode(errors="surrogateescape"))
            else:
                span = max(min(end - entry.header_offset, LONGEST_HEADER + entry.compress_size), 0)
                packer.add(name, Member(entry.compress_type, entry.header_offset, span, entry.file_size, entry.CRC))
    return packer.finish()


def header_length(raw: bytes) -> int:
    """Only the member's own header knows it."""
    signature, name, extra = _LOCAL_HEADER.unpack_from(raw.ljust(_LOCAL_HEADER.size))
    if signature != b"PK\3\4":
        raise ValueError("its header is not in its place")
    return int(_LOCAL_HEADER.size + name + extra)


def unzipped(member: Member, raw: bytes, count: int) -> bytes:
    """The first `count` bytes, from the raw ones that begin at its header. No more are ever unpacked."""
    packed = memoryview(raw)[header_length(raw) :]
    if count < member.size:
        return _decompressed(member.method, packed, count) if count else b""
    data = _whole(member, packed) if count else b""
    if len(data) != count or imagecodecs.deflate_crc32(data) != member.checksum:
        raise ValueError("its checksum is wrong")
    return data


def _whole(member: Member, packed: memoryview) -> bytes:
    """libdeflate takes two thirds of zlib's time, but cannot stop early."""
    if member.method != zipfile.ZIP_DEFLATED:
        return _decompressed(member.method, packed, member.size)
    try:
        return bytes(imagecodecs.deflate_decode(bytes(packed), raw=True, out=member.size))
    except imagecodecs.DeflateError as error:
        raise ValueError(error) from None


def _decompressed(method: int, packed: memoryview, count: int) -> bytes:
    if method == zipfile.ZIP_DEFLATED:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, count)
    if method == zipfile.ZIP_BZIP2:
        return bz2.BZ2Decompressor().decompress(packed, count)
    if method == zipfile.ZIP_LZMA:  # with the header of an .lzma file of unknown size in place of zip's
        return lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(bytes(packed[4:9]) + b"\xff" * 8 + packed[9:], count)
    return bytes(packed[:count])


def _require_readable(entry: zipfile.ZipInfo, path: str) -> None:
    if entry.flag_bits & _ENCRYPTED:
        raise DatasetError(path, "is encrypted", "Unpack it with its password, and give the folder", "archive")
    if entry.compress_type not in _METHODS:
        method = "Deflate64" if entry.compress_type == 9 else f"method {entry.compress_type}"
        cause = f"is compressed with {method}, which is not read"
        raise DatasetError(path, cause, "Unpack it, and give the folder", "archive")


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so. Windows' tools add it in an extra field, if at all."""
    if entry.filename.isascii() or entry.flag_bits & _UTF_8:
        return entry.filename
    extra = entry.extra
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH:
            return extra[9 : 4 + length].decode(errors="surrogateescape")  # after a version and a checksum
        extra = extra[4 + length :]
    with suppress(UnicodeError):
        return entry.filename.encode("cp437").decode()
    return entry.filename
