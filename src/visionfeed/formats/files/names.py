"""What a file's name tells, without a look at the storage."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from visionfeed.errors import StrPath
from visionfeed.formats.text import visible
from visionfeed.imaging.image_file import UNREAD_PHOTOS

ARRAY_SUFFIX = ".npy"  # an image only where there are no others: see arrays.py
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".jfif", ".avif", ".mpo", ".jp2",
    ".j2k", ".jpe", ARRAY_SUFFIX,
)  # fmt: skip
ANY_IMAGE_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))  # for regular expressions
UNREAD_SUFFIXES = tuple(UNREAD_PHOTOS)
PICTURE_SUFFIXES = IMAGE_SUFFIXES + UNREAD_SUFFIXES
ANY_SUFFIX = ("",)

_JUNK = {"__MACOSX", "__pycache__", "@eaDir", "Thumbs.db", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
_MASKS = re.compile(
    r"(?<!un)(mask|label|annot)|trimap|^segmentation(class(png)?)?s?$|^segs?$|(^|_)(gt|ann)($|_)|ground.?truth",
    re.IGNORECASE,
)
_DERIVED_IMAGES = re.compile(
    r"((train|val|test)\w*[_-])?(masks?|labels?|trimaps?|panoptic)([_-].*)?"
    r"|Segmentation(Class|Object).*|.*visuali[sz]ation.*",
    re.IGNORECASE,
)


def is_junk(name: str) -> bool:
    """Hidden, or left by an operating system or by Office."""
    return name.startswith((".", "~$")) or name in _JUNK


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_array(name: str) -> bool:
    return name.lower().endswith(ARRAY_SUFFIX)


def is_for_masks(folder_name: str) -> bool:
    """In a dataset that is known to have masks. Elsewhere, `with_mask` and `annotated` may well hold photos."""
    return bool(_MASKS.search(folder_name))


def is_for_derived_images(folder_name: str) -> bool:
    """Masks and previews have the names of their photos."""
    return bool(_DERIVED_IMAGES.fullmatch(folder_name))


def posix(path: str) -> str:
    """A path from a list that may have been written on Windows."""
    return path.replace("\\", "/")


def loosely(name: str) -> str:
    """What a name shares with its other spellings: in another case, in a URL, or in macOS's form of Unicode."""
    return unicodedata.normalize("NFC", visible(unquote(name))).replace("\xa0", " ").casefold()


# These run for each of a dataset's files, and take a fraction of the time of `os.path`'s.


def folder_of(path: str) -> str:
    return path.rpartition(os.sep)[0]


def stem(path: str) -> str:
    name = path.rpartition(os.sep)[2].rpartition("/")[2]
    return name.rpartition(".")[0] or name


def relative_id(path: str, root: StrPath) -> str:
    """A name that is unique in a dataset and survives moving it: its path from the root, without suffix."""
    prefix = os.fspath(root).rstrip(os.sep) + os.sep
    if not path.startswith(prefix):
        return stem(path)
    folder, slash, name = path[len(prefix) :].rpartition(os.sep)
    return posix(folder + slash + (name.rpartition(".")[0] or name))


def by_stem(paths: Iterable[str]) -> dict[str, str]:
    """Of `x.jpg` and `x.png`, the later one is taken."""
    return {stem(path): path for path in paths}


def by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for path in paths:
        groups[folder_of(path)].append(path)
    return groups
