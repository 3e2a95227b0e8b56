"""Finding datasets, splits and files on disk, past wrapper folders and the litter of operating systems."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from visionfeed.errors import DatasetError, StrPath, examples

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".jfif", ".avif")
STAGE_NAMES = {
    "train": ("train", "training", "trainval"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
WHOLE = "all"  # the one split of a dataset that has none

_SPLIT_FOLDER_WORDS = {
    "", "set", "split", "data", "dataset", "img", "imgs", "image", "images", "frames", "seg", "gt", "label", "labels",
    "mask", "masks", "annot", "annotation", "annotations", "xml", "xmls", "left", "right",
}  # fmt: skip
_WRAPPER_DEPTH = 3
_WRAPPER_ENTRIES = 200  # a folder with more holds data, not other datasets


class Download(NamedTuple):
    """A file of a dataset that can be fetched without an account."""

    url: str
    md5: str
    provides: str  # a path that it brings. If that is under the root, through any wrapper folders, it is not fetched.


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir", "Thumbs.db")


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def posix(path: str) -> str:
    """A path from a list that may have been written on Windows."""
    return path.replace("\\", "/")


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def files(folder: StrPath, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[str]:
    """The sorted paths of the files directly in a folder; none if the folder is absent."""
    return [entry.path for entry in _entries(folder) if entry.name.lower().endswith(suffixes) and not entry.is_dir()]


def walk(folder: StrPath, suffixes: tuple[str, ...] = IMAGE_SUFFIXES, _above: tuple[str, ...] = ()) -> Iterator[str]:
    """The sorted paths of the files at any depth, through symbolic links."""
    if (real := os.path.realpath(folder)) in _above:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from walk(entry.path, suffixes, (*_above, real))
        elif entry.name.lower().endswith(suffixes):
            yield entry.path


def relative_id(path: str, root: StrPath) -> str:
    """A name that is unique in a dataset and survives moving it: its path from the root, without suffix."""
    prefix = os.path.join(root, "")
    return posix(os.path.splitext(path[len(prefix) :] if path.startswith(prefix) else os.path.basename(path))[0])


def images_under(path: Path) -> Iterator[tuple[str, str]]:
    """Each image under a folder, or the one image named, with its id."""
    for image in [str(path)] if path.is_file() else walk(path):
        yield image, relative_id(image, path)


def by_stem(paths: Iterable[str]) -> dict[str, str]:
    """Of `x.jpg` and `x.png`, the later one is taken."""
    return {stem(path): path for path in paths}


def find(root: Path, fits: Callable[[Path], bool]) -> list[Path]:
    """The folders that fit: `root` itself, or else the nearest ones below it."""
    level = [root]
    for depth in range(_WRAPPER_DEPTH + 1):
        if found := [folder for folder in level if fits(folder)]:
            return found
        level = [inner for folder in level if depth == 0 or _is_small(folder) for inner in subfolders(folder)]
    return []


def holding(root: Path, *names: str) -> list[Path]:
    """The nearest folders that hold all of these names."""
    return find(root, lambda folder: all(os.path.exists(folder / name) for name in names))


def locate(root: Path, *names: str) -> Path:
    """The one nearest folder that holds all of these names."""
    return only(holding(root, *names), root, " and ".join(names))


def only(found: list[Path], root: Path, what: str) -> Path:
    if not found:
        raise not_found(root, what)
    if len(found) > 1:
        raise DatasetError(root, f"has {what} in several places: {examples(found)}", "Give one of them", "layout")
    return found[0]


def unwrap(folder: Path) -> Path:
    """Descend while a folder holds one other folder, which has folders, and no image."""
    for _ in range(_WRAPPER_DEPTH):
        if len(inner := subfolders(folder)) != 1 or files(folder) or not subfolders(inner[0]):
            break
        folder = inner[0]
    return folder


def describe(folder: Path) -> str:
    return examples((entry.name + "/" * entry.is_dir() for entry in _entries(folder)), 10) or "nothing"


def stage_of(name: str) -> str | None:
    """The stage that a name such as `valid`, `train2017`, `images_val` or `Test` stands for."""
    words = re.split("[^a-z]+", name.lower())
    return next((stage for stage, names in STAGE_NAMES.items() if any(word in names for word in words)), None)


def folder_stage(name: str) -> str | None:
    """As `stage_of`, but `test_tubes` and `train station` are no splits."""
    words = set(re.split("[^a-z]+", name.lower()))
    return stage_of(name) if len(words - _SPLIT_FOLDER_WORDS) == 1 else None


def splits_for(stage: str, names: Collection[str]) -> list[str]:
    """The usual splits of a stage among those that a dataset has. Failing one named for training, the unnamed train."""
    named = [name for name in names if stage_of(name) == stage]
    if stage == "train" and not named:
        return [name for name in names if not stage_of(name)]
    return [name for name in named if name.lower() in STAGE_NAMES[stage]][:1] or named


def group_by_split(root: Path, paths: Iterable[str]) -> dict[str, list[str]]:
    """Files by their split folder, wherever it is in the path: `train/images/` and `images/train/` are alike."""
    groups = defaultdict(list)
    splits: dict[str, str] = {}
    for path in paths:
        if (folder := os.path.dirname(path)) not in splits:
            splits[folder] = split_of(root, folder)
        groups[splits[folder]].append(path)
    return dict(groups)


def split_of(root: Path, folder: str) -> str:
    stages = [stage for part in Path(os.path.relpath(folder, root)).parts if (stage := folder_stage(part))]
    return stages[-1] if stages else WHOLE


def not_found(root: Path, what: str) -> DatasetError:
    cause = f"expected {what} here or in a folder below, and saw {describe(root)}"
    return DatasetError(root, cause, "Give the folder that the dataset was unpacked into", "layout")


def no_split(root: StrPath, split: str, known: Iterable[str]) -> DatasetError:
    remedy = f"Name one that it has ({examples(known, 12) or 'none was found'}), or fetch the missing part"
    return DatasetError(root, f"has no split {split!r}", remedy, "layout")


def _entries(folder: StrPath) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_litter(entry.name)), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise DatasetError(folder, f"cannot be listed ({error.strerror})", "Check its permissions", "layout") from None


def _is_small(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(islice(entries, _WRAPPER_ENTRIES, None), None) is None
    except OSError:
        return False
