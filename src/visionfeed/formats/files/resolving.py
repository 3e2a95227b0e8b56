"""From a path as an annotation file or a list spells it, to the file that it means.

The literal path comes first. Then come its other spellings, and then the path without more and more of its leading
folders, since many are written on another machine. A guess never lands on an image that another listed path means, and
each listed folder stands for one real folder, so a missing image is never replaced by its namesake.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from visionfeed.errors import DatasetError, StrPath, examples
from visionfeed.formats import stages
from visionfeed.formats.files.names import is_for_derived_images, posix, stem
from visionfeed.formats.files.roots import past_lone_folder
from visionfeed.formats.files.tree import Files

_MOST_PARTS = 16  # of a path that is shortened
_SERVED_FILE = re.compile(r".*\?d=")  # Label Studio's address of a local file


class ListedImages(NamedTuple):
    """The images that one file lists for one split."""

    file: Path
    split: str
    names: Sequence[str]
    bases: Sequence[Path] = ()  # what they are relative to. Default: a usual folder, or the one that has them.
    images: str | None = None  # their folder, if the user has named it


class _Located(NamedTuple):
    paths: list[str]  # of each name; where it should be, if it is absent
    guessed: set[str]  # the names that did not fit as they are written
    any_found: bool


class _Home(NamedTuple):
    folder: str | None  # the real one for a listed one
    dropped: tuple[str, ...]  # the leading folders that it was found without
    is_guess: bool


def resolve(
    files: Files, listing: ListedImages, others: Callable[[], Iterable[ListedImages]] = tuple
) -> Sequence[str | DatasetError]:
    """The path of each listed image. `others` gives the dataset's other listings, and is called only for a guess."""
    located = _locate(files, listing, others)
    if not located.guessed:
        return located.paths

    claims = defaultdict(set)
    for claimant in (listing, *others()):
        with suppress(DatasetError):  # reported when its split is listed
            paths = located.paths if claimant is listing else _locate(files, claimant, tuple).paths
            for name, path in zip(claimant.names, paths, strict=True):
                claims[path].add(_normal(name))

    resolved: list[str | DatasetError] = []
    for name, path in zip(listing.names, located.paths, strict=True):
        rivals = claims[path] - {_normal(name)} if name in located.guessed else None
        if rivals:
            cause = f"lists {name!r}, which does not exist; {path} has its name, but is also listed as {min(rivals)!r}"
            resolved.append(DatasetError(listing.file, cause, "Restore the image, or correct its path", "missing file"))
        else:
            resolved.append(path)
    return resolved


def follow(files: Files, base: StrPath, written: str) -> str | None:
    """The file or folder that a path leads to from a folder, in whichever spelling. It is not shortened."""
    relative = os.path.expanduser(posix(written))
    literal = os.path.normpath(os.path.join(base, relative))
    if files.exists(literal):
        return past_lone_folder(literal)
    path = os.fspath(base)
    for part in os.path.normpath(relative).split(os.sep):
        if not files.is_folder(path):
            return None
        names = [part] if files.exists(os.path.join(path, part)) else files.spelt_like(path, part)
        if not part or len(names) != 1:
            return None
        path = os.path.normpath(os.path.join(path, names[0]))
    return path


def ever_shorter(written: str, fewest_parts: int = 0) -> Iterator[str]:
    """`/a/b` gives `a/b`, `b` and the empty path."""
    parts = _parts(written)[-_MOST_PARTS:]
    for start in range(len(parts) - fewest_parts + 1):
        shorter = "/".join(parts[start:])
        if shorter != written:
            yield shorter


def _locate(files: Files, listing: ListedImages, others: Callable[[], Iterable[ListedImages]]) -> _Located:
    located = _from_bases(files, listing.names, listing.bases or _usual_bases(files, listing))
    if located.any_found or listing.bases or listing.images:
        return located
    holder = _only_holder(files, listing, others)
    return _from_bases(files, listing.names, [holder]) if holder else located


def _from_bases(files: Files, listed: Sequence[str], bases: Sequence[Path]) -> _Located:
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)  # from a listed path to its file name
    for written in listed:
        folder, _, name = as_path(written).rpartition("/")
        by_folder[folder][written] = name

    paths: dict[str, str] = {}
    guessed: set[str] = set()
    homes = {folder: _home(files, folder, names.values(), bases) for folder, names in by_folder.items()}
    dropped_starts = {home.dropped for folder, home in homes.items() if home.dropped != _parts(folder)}
    any_found = False
    for folder, names in by_folder.items():
        home, dropped, is_guess = homes[folder]
        if any(dropped[:length] in dropped_starts for length in range(1, len(dropped))):
            home, is_guess = None, False  # the folders below that start were kept, so this one is missing
        any_found = any_found or home is not None
        present = files.listing(home).files if home else {}
        prefix = os.path.join(home or os.path.normpath(bases[0] / folder), "")
        for written, name in names.items():
            if home and name not in present and (meant := _image_called(files, home, name)):
                name = meant
                guessed.add(written)
            paths[written] = prefix + name
        if is_guess:
            guessed.update(names)
    return _Located([paths[written] for written in listed], guessed, any_found)


def _home(files: Files, folder: str, names: Collection[str], bases: Sequence[Path]) -> _Home:
    """The first folder that has any of a listed folder's images."""
    for form in (folder, *ever_shorter(folder)):
        homes = [home for base in bases if (home := follow(files, base, form))]
        parts = _parts(folder)
        dropped = parts[: len(parts) - len(_parts(form))]
        for home in homes:
            if not files.listing(home).files.keys().isdisjoint(names):
                return _Home(home, dropped, is_guess=form != folder)
        for home in filter(files.in_folder, homes):
            if any(_image_called(files, home, name) for name in names):
                return _Home(home, dropped, is_guess=True)
    return _Home(None, (), is_guess=False)


def _parts(written: str) -> tuple[str, ...]:
    return tuple(filter(None, written.split("/")))


def _image_called(files: Files, folder: str, name: str) -> str | None:
    """For a name that no file has as it is. CVAT, for one, lists the frames of a video without a suffix."""
    found = [other for other in files.spelt_like(folder, name) if other in files.listing(folder).files]
    found = [other for other in found if stem(other) == name] or found
    if len(found) > 1:
        cause = f"has several files for {name!r}: {examples(found)}"
        raise DatasetError(folder, cause, "List the file's whole name", "layout")
    return found[0] if found else None


def _usual_bases(files: Files, listing: ListedImages) -> list[Path]:
    """The folders that the listed names may be relative to, the likeliest first."""
    beside = listing.file.parent
    starts = [beside] if beside == files.root else [beside, beside.parent, files.root]
    split_names = [listing.split, *stages.STAGE_NAMES.get(stages.stage_of(listing.split) or "", ())]
    if listing.images:
        starts = [Path(named) for start in starts if (named := follow(files, start, listing.images))]
        inner = [*split_names, ""]
    else:
        forms = "{0}", "{0}/{0}", "images/{0}", "{0}/images"
        inner = [form.format(name) for name in split_names for form in forms] + ["images", "JPEGImages", "data", ""]
    bases = list(filter(files.is_folder, dict.fromkeys(start / name for start in starts for name in inner)))
    if not bases:
        cause = f"has no folder {listing.images!r}; it holds {files.describe(files.top)}"
        raise DatasetError(files.top, cause, "Correct images=...", "layout")
    return bases


def _only_holder(files: Files, listing: ListedImages, others: Callable[[], Iterable[ListedImages]]) -> Path | None:
    """The one folder of the dataset that has the listed images. One of the listing's own split comes first."""
    top = _dataset_folder(files.root) if files.root_is_file else files.root
    holders = _holders(files, top, listing.names)
    own = [folder for folder in holders if stages.split_of(top, str(folder)) == stages.stage_of(listing.split)]
    if holders and not own:
        rivals = [other for other in others() if not set(listing.names).isdisjoint(other.names)]
        holders = [folder for folder in holders if not any(_is_theirs(folder, it, listing, top) for it in rivals)]
    holders = own or holders
    if len(holders) > 1:
        names = [os.path.relpath(folder, top) for folder in holders]
        cause = f"lists images whose names are in several folders: {examples(names)}"
        raise DatasetError(listing.file, cause, f"Name the right one, as in images={names[0]!r}", "layout")
    return holders[0] if holders else None


def _holders(files: Files, top: Path, listed: Sequence[str]) -> list[Path]:
    """The folders from which some of the names lead to a photo."""
    folder_by_name = {name: folder for folder, _, name in (as_path(written).rpartition("/") for written in listed)}
    holders = set()
    for folder in files.each_folder(top):
        for name in files.listing(folder).files.keys() & folder_by_name.keys():
            ending = os.sep + os.path.normpath(folder_by_name[name])
            holders.add(str(folder).removesuffix(ending))
    inside = [path for path in map(Path, sorted(holders)) if path.is_relative_to(top)]
    return [path for path in inside if not any(map(is_for_derived_images, path.relative_to(top).parts))]


def _is_theirs(folder: Path, rival: ListedImages, listing: ListedImages, top: Path) -> bool:
    """Whether a folder belongs to another listing, whose images have the same names."""
    if stages.split_of(top, str(folder)) != stages.WHOLE:
        return True
    theirs = _dataset_folder(rival.file)
    return folder.is_relative_to(theirs) and not listing.file.is_relative_to(theirs)


def _dataset_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name.lower() == "annotations" else file.parent


def as_path(written: str) -> str:
    return posix(_SERVED_FILE.sub("", written) if "?" in written else written)


def _normal(written: str) -> str:
    return os.path.normpath(posix(written))
