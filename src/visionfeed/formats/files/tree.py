"""`Files`, the view through which set-up sees a dataset."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from visionfeed import storage
from visionfeed.errors import DatasetError, StrPath, examples
from visionfeed.formats.files.arrays import arrays_are_images
from visionfeed.formats.files.folder import EMPTY, Folder, number_key, scan
from visionfeed.formats.files.names import (
    ANY_SUFFIX,
    IMAGE_SUFFIXES,
    PICTURE_SUFFIXES,
    UNREAD_SUFFIXES,
    is_array,
    is_junk,
    loosely,
    stem,
)
from visionfeed.formats.text import MAX_TEXT_BYTES, decode, peek, read_bytes

_WRAPPER_DEPTH = 3
_WRAPPER_ENTRIES = 200  # a folder with more holds data, not other datasets
_PICTURE_ENDINGS = {suffix.removeprefix(".") for suffix in PICTURE_SUFFIXES}


class Files:
    """A read-only view of one dataset's tree. Each folder is listed once, so only a new view sees later changes.

    Paths are absolute: a file's is text, as in records, and a folder's is a `Path`. Listings are sorted and have no
    junk. An absent folder is empty, and suffixes fit in any case.

    Attributes:
        root: The dataset's folder, or a file that describes the dataset.
        top: That folder, or the one that this file is in.
        opened: The files that were read, as opposed to peeked at.
    """

    def __init__(self, root: Path) -> None:
        storage.look_again()
        self.root = root
        self.root_is_file = storage.is_file(root)
        self.top = root.parent if self.root_is_file else root
        self.opened: set[str] = set()
        self._prefix = os.path.join(self.top, "")
        self._folders: dict[str, Folder] = {}
        self._subfolders: dict[str, list[Path]] = {}
        self._paths: dict[tuple[str, tuple[str, ...]], Sequence[str]] = {}
        self._spellings: dict[str, dict[str, list[str]]] = {}

    # Listing.

    def listing(self, folder: StrPath) -> Folder:
        folder = os.fspath(folder)
        if folder not in self._folders:
            self._folders[folder] = scan(folder)
        return self._folders[folder]

    def subfolders(self, folder: StrPath) -> list[Path]:
        folder = os.fspath(folder)
        if folder not in self._subfolders:  # every reader looks through them, and a Path is slow to make
            self._subfolders[folder] = [Path(folder, name) for name in self.listing(folder).folders]
        return self._subfolders[folder].copy()

    def in_folder(self, folder: StrPath, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Sequence[str]:
        """The files directly in a folder.

        Photos of an unread type count among its images, so that none is lost. Only `PICTURE_SUFFIXES` also gives
        those of a folder without any image.
        """
        key = os.fspath(folder), suffixes
        if key not in self._paths:
            names = self.listing(folder).ending_with(IMAGE_SUFFIXES if suffixes == PICTURE_SUFFIXES else suffixes)
            if suffixes in (IMAGE_SUFFIXES, PICTURE_SUFFIXES) and self._has_other_arrays(folder):
                names = [name for name in names if not is_array(name)]
            has_photos = suffixes == PICTURE_SUFFIXES or (names and suffixes == IMAGE_SUFFIXES)
            if has_photos and (photos := self.listing(folder).ending_with(UNREAD_SUFFIXES)):
                converted = {loosely(stem(name)) for name in names}  # `a.heic` is no loss beside `a.jpg`
                names = sorted([*names, *(name for name in photos if loosely(stem(name)) not in converted)])
            if suffixes != ANY_SUFFIX and len(names) == len(self.listing(folder).files):
                self._paths[key] = self.in_folder(folder, ANY_SUFFIX)  # the same paths, kept once
            else:
                prefix = os.path.join(folder, "")
                self._paths[key] = [prefix + name for name in names]
        return self._paths[key]

    def walk(self, folder: StrPath, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Iterator[str]:
        """The files at any depth, each folder's contents in the place of its name."""
        inner = {os.path.join(folder, name) for name in self.listing(folder).folders}
        paths = self.in_folder(folder, suffixes)
        for path in sorted([*paths, *inner]) if inner else paths:
            if path in inner:
                yield from self.walk(path, suffixes)
            else:
                yield path

    def each_folder(self, folder: Path) -> Iterator[Path]:
        """This folder and all below it."""
        yield folder
        for inner in self.subfolders(folder):
            yield from self.each_folder(inner)

    def nearest_first(self) -> Iterator[Path]:
        """Every folder that can be listed, from the top downwards."""
        waiting = deque([self.top])
        while waiting:
            folder = waiting.popleft()
            with suppress(DatasetError):
                waiting.extend(self.subfolders(folder))
                yield folder

    def has_images(self, folder: Path) -> bool:
        """At any depth, and of any type."""
        endings = ((self.listing(inner).suffixes & _PICTURE_ENDINGS, inner) for inner in self.each_folder(folder))
        return any(found - {"npy"} or (found and not self._has_other_arrays(inner)) for found, inner in endings)

    def describe(self, folder: StrPath) -> str:
        """What a folder holds, for a message."""
        files, folders, _ = self.listing(folder)
        return examples((name + "/" * (name in folders) for name in sorted([*files, *folders])), 10) or "nothing"

    # Asking for one path. Inside the dataset, the listings answer: a network disk is slow to ask for each file.

    def is_file(self, path: StrPath) -> bool:
        around = self._listing_around(path)
        return storage.is_file(path) if around is None else os.path.basename(path) in around.files

    def is_folder(self, path: StrPath) -> bool:
        around = self._listing_around(path)
        return storage.is_folder(path) if around is None else os.path.basename(path) in around.folders

    def exists(self, path: StrPath) -> bool:
        return self.is_file(path) or self.is_folder(path)

    def called(self, folder: Path, names: Sequence[str]) -> list[Path]:
        """The files of these names that a folder has. Windows may have put a suffix in capitals."""
        paths = [folder / name for name in names]
        spellings = [(path, path.with_suffix(path.suffix.upper())) for path in paths]
        return [found for both in spellings if (found := next(filter(self.is_file, both), None))]

    def named(self, split: str) -> Path | None:
        """The file that a split names, if it names one: under the root, or as a path of its own."""
        is_word = split.isidentifier()  # `test` may well be a script in the working folder
        own = [] if is_word else [storage.absolute(split)]
        return next(filter(storage.is_file, [self.root / split, *own]), None)

    def file_and_part(self, split: str) -> tuple[Path | None, str]:
        """As `named`, with the `val` of `splits.csv:val`."""
        name, _, part = split.rpartition(":")
        file = self.named(split)
        return (self.named(name), part) if name and not file else (file, "")

    def spelt_like(self, folder: StrPath, name: str) -> Sequence[str]:
        """The names in a folder that are other spellings of this one. An image's may lack its suffix."""
        folder = os.fspath(folder)
        if folder not in self._spellings:
            self._spellings[folder] = self.listing(folder).spellings(self._has_other_arrays(folder))
        spellings = self._spellings[folder]
        return spellings.get(loosely(name)) or spellings.get(number_key(name), ())

    # Finding a dataset past the folders that wrap it.

    def find(self, fits: Callable[[Path], object], start: Path | None = None) -> list[Path]:
        """The folders that fit: the root itself, or else the nearest ones below it."""
        level = [start or self.root]
        for depth in range(_WRAPPER_DEPTH + 1):
            if found := [folder for folder in level if fits(folder)]:
                return found
            wrappers = [folder for folder in level if depth == 0 or self._is_small(folder)]
            level = [inner for folder in wrappers for inner in self.subfolders(folder)]
        return []

    def gather(self, paths_in: Callable[[Path], Sequence[StrPath]]) -> list[Path]:
        """What `paths_in` finds in the nearest folders where it finds anything."""
        return [Path(path) for folder in self.find(paths_in) for path in paths_in(folder)]

    def holding(self, *names: str) -> list[Path]:
        """The nearest folders that hold all of these names."""
        return self.find(lambda folder: all(self.exists(folder / name) for name in names))

    def nearest(self, name: str) -> Path | None:
        """The nearest file or folder of this name."""
        return next((self.undoubled(folder / name) for folder in self.holding(name)), None)

    def undoubled(self, folder: Path) -> Path:
        """Unpacking `x.zip` often gives `x/x/`."""
        inner = folder / folder.name
        return inner if self.subfolders(folder) == [inner] else folder

    def unwrapped(self, folder: Path) -> Path:
        """Descend while all images are in one inner folder, which has folders of its own."""
        for _ in range(_WRAPPER_DEPTH):
            inner = list(islice(filter(self.has_images, self.subfolders(folder)), 2))
            if len(inner) != 1 or self.in_folder(folder) or not self.subfolders(inner[0]):
                break
            folder = inner[0]
        return folder

    # Reading.

    def read(self, path: StrPath, limit: int = MAX_TEXT_BYTES) -> bytes:
        """For the parsers in `formats.text`."""
        self.opened.add(os.fspath(path))
        return read_bytes(path, limit)

    def text(self, path: StrPath, limit: int = MAX_TEXT_BYTES) -> str:
        return decode(self.read(path, limit), path)

    def peek(self, path: StrPath, size: int = 1 << 16) -> str:
        """The ASCII at both ends of a file. Enough to tell a format; reading the file reports what is wrong with it."""
        return peek(path, size)

    def is_blank(self, path: StrPath) -> bool:
        return not self.peek(path, 256).strip()

    def size(self, path: StrPath) -> int:
        """In bytes; 0 if the file cannot be reached."""
        with suppress(OSError):
            return storage.size(path)
        return 0

    def for_trial(self) -> "Files":
        """A view with the same listings, whose reading does not count as this one's."""
        view = copy.copy(self)
        view.opened = set()
        return view

    def _has_other_arrays(self, folder: StrPath) -> bool:
        """Whether it has .npy files that are no images."""
        return "npy" in self.listing(folder).suffixes and not self._has_arrays_as_images

    @cached_property
    def _has_arrays_as_images(self) -> bool:
        return arrays_are_images((it.relative_to(self.top), self.listing(it).files) for it in self.nearest_first())

    def _listing_around(self, path: StrPath) -> Folder | None:
        """That of the folder that a path is in. None if listings cannot tell, as for a hidden path or an archive."""
        path = os.fspath(path)
        if not path.startswith(self._prefix):
            return None
        *above, name = path[len(self._prefix) :].split(os.sep)
        if not name or any(map(is_junk, (*above, name))) or storage.is_archive_name(name):
            return None
        folder = os.fspath(self.top)
        for part in above:
            if part not in self.listing(folder).folders:
                return None if storage.is_archive_name(part) else EMPTY
            folder = os.path.join(folder, part)
        return self.listing(folder)

    def _is_small(self, folder: Path) -> bool:
        with suppress(DatasetError):
            files, folders, _ = self.listing(folder)
            return len(files) + len(folders) <= _WRAPPER_ENTRIES
        return False
