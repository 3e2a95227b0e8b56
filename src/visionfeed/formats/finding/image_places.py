"""Where the images of a COCO or CVAT file are. Both formats leave open what a listed name is relative to."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import folders, stages
from visionfeed.formats.finding.locations import Location, locate

_DERIVED_IMAGES = re.compile(r"(^|_)(masks?|labels?|panoptic)($|_)|visuali[sz]ation|Segmentation(Class|Object)", re.I)


class Listing(NamedTuple):
    """The images that one annotation file lists for one split."""

    file: Path
    split: str
    names: Sequence[str]
    folder: str | None = None  # the usual name of its images' folder, where that is not the split's


def find_images(listing: Listing, root: Path, named: str | None, others: Callable[[], list[Listing]]) -> list[Location]:
    """In the folder that was `named`; else in a usual place; else in the one folder under the root that has them.

    `others` gives the dataset's other listings, and is called only for that last search.
    """
    located = locate(listing.names, _usual_places(listing, root, named))
    if named or any(os.path.isfile(location.path) for location in located):
        return located
    top = root if root.is_dir() else _dataset_folder(root)
    holders = _holders(listing.names, top)
    own = [place for place in holders if stages.split_of(top, place) == stages.stage_of(listing.split)]
    if holders and not own:
        rivals = [other for other in others() if not set(listing.names).isdisjoint(other.names)]
        holders = [place for place in holders if not any(_is_theirs(place, it, listing, top) for it in rivals)]
    holders = own or holders
    if len(holders) > 1:
        names = [os.path.relpath(place, top) for place in holders]
        cause = f"lists images whose names are in several folders: {examples(names)}"
        raise DatasetError(listing.file, cause, f"Name the right one, as in images={names[0]!r}", "layout")
    return locate(listing.names, holders) if holders else located


def _usual_places(listing: Listing, root: Path, named: str | None) -> list[str]:
    """The folders that the listed names may be relative to, the likeliest first."""
    path, split = listing.file, listing.split
    bases = [path.parent] if path.parent == root else [path.parent, path.parent.parent, root]
    own_names = [split, listing.folder or split, *stages.STAGE_NAMES.get(stages.stage_of(split) or "", ())]
    if named:
        bases = [base / os.path.expanduser(named) for base in bases]
        inner = [*own_names, ""]
    else:
        forms = "{0}", "{0}/{0}", "images/{0}", "{0}/images"
        inner = [form.format(name) for name in own_names for form in forms] + ["images", "JPEGImages", "data", ""]
    places = dict.fromkeys(str(base / name) for base in bases for name in inner)
    existing = [place for place in places if os.path.isdir(place)]
    if not existing:
        folder = root if root.is_dir() else path.parent
        cause = f"has no folder {named!r}; it holds {folders.describe(folder)}"
        raise DatasetError(folder, cause, "Correct images=...", "layout")
    return existing


def _is_theirs(place: str, rival: Listing, listing: Listing, top: Path) -> bool:
    """Whether a folder belongs to another listing, whose images have the same names."""
    if stages.split_of(top, place) != stages.WHOLE:
        return True
    theirs = _dataset_folder(rival.file)
    return Path(place).is_relative_to(theirs) and not listing.file.is_relative_to(theirs)


def _dataset_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name.lower() == "annotations" else file.parent


def _holders(file_names: Sequence[str], root: Path) -> list[str]:
    """The folders from which some of the names lead to an image."""
    listed_as = {os.path.basename(name): name for name in file_names}
    places = set()
    for image in folders.walk(root):
        if name := listed_as.get(os.path.basename(image)):
            ending = os.sep + os.path.normpath(name)
            places.add(image.removesuffix(ending) if image.endswith(ending) else os.path.dirname(image))
    return sorted(place for place in places if not holds_derived_images(place, root))


def holds_derived_images(folder: str, root: Path) -> bool:
    """Masks and previews have the names of their photos."""
    return any(map(_DERIVED_IMAGES.search, Path(os.path.relpath(folder, root)).parts))
