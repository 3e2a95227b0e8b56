"""A dataset at a URL. One listing of all that lies below its root answers every question but for the bytes."""

import errno
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from visionfeed.errors import as_typed
from visionfeed.storage.archive import SUFFIXES
from visionfeed.storage.backend import Backend, Status, failure
from visionfeed.storage.client import Client, Entry, Refused, Span
from visionfeed.storage.fetched import Fetched, Shelf
from visionfeed.storage.members import FOLDER, Member, Members, Packer, member_name
from visionfeed.storage.s3 import S3Client
from visionfeed.storage.web import WebClient

_CLIENTS: dict[str, type[Client]] = {"s3": S3Client, "s3a": S3Client, "http": WebClient, "https": WebClient}
_OBJECT = 0  # a member's method. Its checksum is the object's version.


@dataclass
class Known:
    """What the server has said so far. It holds no secret."""

    top: str = ""  # the root, or the folder of a root that is a file
    listings: dict[str, Members] = field(default_factory=dict)  # by folder
    singles: dict[str, Member | None] = field(default_factory=dict)  # what was asked for outside those
    odd_names: dict[str, str] = field(default_factory=dict)  # by path: keys that it does not spell, such as `a//b`


class Remote(Backend):
    """It also serves the paths around its root, whose folders are listed one by one, since a bucket may be huge."""

    def __init__(self, url: str, options: Mapping[str, Any] | None = None, shelf: Shelf | None = None) -> None:
        url = re.sub(r"^/?([^/]+):/+", r"\1://", url)  # as a Path has left it
        self._client = _CLIENTS.get(url.partition("://")[0], Client)(url, options or {})
        self.root = self._client.root
        self._fetched = Fetched(shelf)
        self.known = Known()

    def __repr__(self) -> str:
        return f"Remote({as_typed(self.root)!r})"

    @property
    def fetched(self) -> Fetched:
        return self._fetched

    def read(self, path: str) -> bytes:
        return self._get(path, None)

    def read_part(self, path: str, start: int, count: int) -> bytes:
        end = min(start + count, self.size(path))
        return self._get(path, (start, end)) if start < end else b""

    def status(self, path: str) -> Status:
        member = self._find(path)
        if member is None:
            raise failure(errno.ENOENT, path)
        return Status(member.size, member.checksum, 0)

    def is_file(self, path: str) -> bool:
        return (member := self._find(path)) is not None and member.method != FOLDER

    def is_folder(self, path: str) -> bool:
        return (member := self._find(path)) is not None and member.method == FOLDER

    def scan(self, folder: str) -> tuple[list[str], list[str]]:
        folder = os.path.normpath(folder)
        base = self._top_folder() if _is_within(folder, self._top_folder()) else folder
        members = self._listing(base)
        member = members.find(folder[len(base) + 1 :])
        if member is None or member.method != FOLDER:
            raise failure(errno.ENOTDIR if member else errno.ENOENT, folder)
        files, folders = members.children(member)
        return list(set(files).difference(folders)), folders  # some programs mark a folder with an empty file

    def has_listed(self, folder: str) -> bool:
        top = self.known.top
        return top in self.known.listings and _is_within(folder, top)

    def _get(self, path: str, span: Span) -> bytes:
        path = os.path.normpath(path)
        least = span[1] - span[0] if span else 0
        if base := self._listed_folder_of(path):
            member = self.known.listings[base].find(path[len(base) + 1 :])
            if member is None or member.method == FOLDER:
                raise failure(errno.EISDIR if member else errno.ENOENT, path)
            least = least or member.size
        return self._client.get(path, self._name_of(path), span, least)

    def _name_of(self, path: str) -> str:
        return self.known.odd_names.get(path) or self._client.name_of(path)

    def _find(self, path: str) -> Member | None:
        path = os.path.normpath(path)
        base = self._listed_folder_of(path)
        if not base and path.startswith(f"{self.root}/"):
            if not self.is_folder(self.root):
                return None
            base = self._top_folder()
        return self._listing(base).find(path[len(base) + 1 :]) if base else self._single(path)

    def _listed_folder_of(self, path: str) -> str | None:
        """The folder whose listing has it."""
        folder = os.path.dirname(path)
        if self.has_listed(folder):
            return self.known.top
        return folder if folder in self.known.listings and path != self.root else None

    def _single(self, path: str) -> Member | None:
        """What lies around the root may well be closed to us."""
        singles = self.known.singles
        if path not in singles:
            member = None
            with suppress(FileNotFoundError, *([] if path == self.root else [Refused])):
                member = _member(self._client.info(path, self._name_of(path))) if path.count("/") > 1 else None
            singles[path] = member
        return singles[path]

    def _top_folder(self) -> str:
        if not self.known.top:
            describes_folder = not self.root.lower().endswith(SUFFIXES) and self.is_file(self.root)
            self.known.top = os.path.dirname(self.root) if describes_folder else self.root
        return self.known.top

    def _listing(self, folder: str) -> Members:
        listings = self.known.listings
        if folder not in listings:
            if folder.count("/") < 2 or (folder == self.root and not self.is_folder(folder)):  # a scheme is no folder
                raise failure(errno.ENOENT, folder)
            try:
                listings[folder] = self._packed(folder)
            except Refused:
                if folder == self.known.top:
                    raise
                raise failure(errno.EACCES, folder) from None
        return listings[folder]

    def _packed(self, folder: str) -> Members:
        packer = Packer(folder)
        own_name = self._name_of(folder)
        for entry in self._client.entries(folder, own_name, deep=folder == self.known.top):
            written = entry.name.lstrip("/").removeprefix(own_name.lstrip("/")).removeprefix("/")
            with suppress(ValueError):  # a key such as `../a`, which no path can name
                name = member_name(self._client.shown(written))
                if entry.size is None:
                    packer.add_folder(name)
                elif name:
                    packer.add(name, _member(entry))
                if name != written and entry.size is not None:
                    self.known.odd_names[f"{folder}/{name}"] = entry.name
        return packer.finish()


def _member(entry: Entry) -> Member:
    return Member(FOLDER) if entry.size is None else Member(_OBJECT, size=entry.size, checksum=entry.version)


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
