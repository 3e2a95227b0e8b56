"""An archive's table of contents, packed into three arrays that forked workers share."""

import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from array import array
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from visionfeed.errors import DatasetError

# What a member can be besides one of zip's compression methods. The bytes of the last two lie in the table itself.
IN_TAR, DANGLING, FOLDER, HELD = -1, -2, -3, -4

DAMAGE = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError

_MOST_RATIO = 200
_ALWAYS_ALLOWED = 1 << 30
_MOST_LINKS = 40  # in a chain


class Member(NamedTuple):
    method: int
    start: int = 0  # of its header
    span: int = 0  # the bytes from there that hold it
    size: int = 0  # unpacked
    checksum: int = 0


class Members(NamedTuple):
    """A row for each file and folder, in the order of their names' hashes. The top folder's name is empty."""

    hashes: NDArray[np.uint64]
    rows: NDArray[np.int64]
    held: NDArray[np.uint8]

    def find(self, name: str) -> Member | None:
        wanted = np.uint64(_hash(name))
        row = self.hashes.searchsorted(wanted, "right") - 1  # of a name that was added twice, the later
        return Member(*self.rows[row].tolist()) if self.hashes[row] == wanted else None

    def contents(self, member: Member) -> bytes:
        return self.held[member.start : member.start + member.span].tobytes()

    def children(self, folder: Member) -> tuple[list[str], list[str]]:
        """The names of its files, and of its folders."""
        names = self.contents(folder).decode(errors="surrogateescape").split("\0")
        return [name for name in names if name and name[-1] != "/"], [name[:-1] for name in names if name[-1:] == "/"]


class Packer:
    """Makes the `Members` of the archive at `path`, from names as it spells them."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._hashes, self._rows, self._held = array("Q"), array("q"), bytearray()
        self._children: defaultdict[str, dict[str, None]] = defaultdict(dict, {"": {}})
        self._links: dict[str, str] = {}

    def add(self, written: str, member: Member) -> None:
        name = member_name(written)
        self._enter(name)
        self._append(name, member)

    def add_held(self, written: str, contents: bytes) -> None:
        self.add(written, self._hold(HELD, contents))

    def add_folder(self, written: str) -> None:
        self._add_folder(member_name(written))

    def add_link(self, written: str, target: str) -> None:
        """`target` is from the link's folder. As on a disk, a link to nowhere is listed and cannot be read."""
        name = member_name(written)
        self._links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
        self.add(written, Member(DANGLING))

    def add_hard_link(self, written: str, target: str) -> None:
        self._links[member_name(written)] = member_name(target)
        self.add(written, Member(DANGLING))

    def finish(self) -> Members:
        for folder, names in self._children.items():
            self._append(folder, self._hold(FOLDER, "\0".join(names).encode(errors="surrogateescape")))
        without_links = self._packed()
        for link in self._links:
            if (target := without_links.find(self._end_of(link))) and target.method == FOLDER:
                cause = f"has a link to a folder, {link}"
                raise DatasetError(self._path, cause, "Pack the folder in its place, as `tar -h` does", "archive")
            self._append(link, target or Member(DANGLING))
        return self._packed() if self._links else without_links

    def _end_of(self, link: str) -> str:
        for _ in range(_MOST_LINKS):
            if link in self._links:
                link = self._links[link]
        return link

    def _enter(self, name: str, ending: str = "") -> None:
        folder, _, own = name.rpartition("/")
        self._add_folder(folder)
        self._children[folder][own + ending] = None

    def _add_folder(self, name: str) -> None:
        if name not in self._children:  # an archive need not list its folders
            self._children[name] = {}
            self._enter(name, "/")

    def _append(self, name: str, member: Member) -> None:
        self._hashes.append(_hash(name))
        self._rows.extend(member)

    def _hold(self, method: int, contents: bytes) -> Member:
        self._held += contents
        return Member(method, len(self._held) - len(contents), len(contents), len(contents))

    def _packed(self) -> Members:
        hashes = np.array(self._hashes, np.uint64)
        order = hashes.argsort(kind="stable")
        rows = np.array(self._rows, np.int64).reshape(len(hashes), -1)
        return Members(hashes[order], rows[order], np.array(self._held, np.uint8))


def member_name(written: str) -> str:
    """A path from the archive's top. Raises ValueError for one that leads out of it."""
    name = posixpath.normpath(written.replace("\\", "/").lstrip("/"))
    if name.partition("/")[0] == ".." or os.path.splitdrive(name)[0]:
        raise ValueError(f"{written!r} lies outside the archive's folder")
    if name.count("/") > 200:
        raise ValueError("it has a path of more than 200 folders")
    return "" if name == "." else name


def require_modest(unpacked: int, packed: int, path: str) -> None:
    """Photos hardly shrink in an archive, and text to about a tenth."""
    if unpacked > max(_ALWAYS_ALLOWED, _MOST_RATIO * packed):
        cause = f"unpacks to more than {_ALWAYS_ALLOWED >> 30} GB, and to more than {_MOST_RATIO} times its size"
        raise DatasetError(path, cause, "If it is the file you meant, unpack it and give the folder", "over a limit")


def _hash(name: str) -> int:
    return xxh3_64_intdigest(name.replace(os.sep, "/").encode(errors="surrogateescape"))
