"""The CVAT files under a root, joined to their images."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from visionfeed.errors import DatasetError, Problem
from visionfeed.formats import folders, stages
from visionfeed.formats.drawings.cvat import looks_like_cvat, read_cvat
from visionfeed.formats.drawings.drawing import Drawing, Drawings
from visionfeed.formats.finding.image_places import Listing, find_images
from visionfeed.formats.finding.locations import uncontested
from visionfeed.formats.garbage_collection import collector_paused

_FILES_OPENED = 20  # in one folder; one with more has a file for each image


def annotation_files(root: Path) -> list[Path]:
    """The nearest ones. Tasks that were exported one by one give several."""
    if root.is_file():
        return [root] if looks_like_cvat(root) else []

    def files_in(folder: Path) -> list[Path]:
        paths = folders.files(folder, (".xml",))
        if any(map(looks_like_cvat, [*paths[:_FILES_OPENED], str(folder / "annotations.xml")])):
            return [Path(path) for path in paths if looks_like_cvat(path)]
        return []

    return folders.gather(root, files_in)


@collector_paused()
def read_drawings(root: Path, named: str | None) -> Drawings:
    """`named` is the folder of the images, if the user gave it."""
    paths = annotation_files(root)
    if not paths:
        raise folders.not_found(root, "an annotations.xml in the format CVAT for images")
    files = {path: read_cvat(path, _subset_in_path(path, root)) for path in paths}
    listings = []
    for path, file in files.items():
        for subset, items in file.subsets.items():
            listings.append(Listing(path, subset, [item.image for item in items if isinstance(item, Drawing)]))

    def others(listing: Listing) -> list[Listing]:
        return [other for other in listings if other is not listing]

    located = [find_images(listing, root, named, partial(others, listing)) for listing in listings]
    everywhere = [location for locations in located for location in locations]
    splits: dict[str, list[Drawing | Problem]] = defaultdict(list)
    for listing, locations in zip(listings, located, strict=True):
        images = iter(uncontested(locations, listing.file, lambda: everywhere))
        for item in files[listing.file].subsets[listing.split]:
            if isinstance(item, Drawing):
                image = next(images)
                item = item._replace(image=image) if isinstance(image, str) else image
            splits[listing.split].append(item)
    labels = {name: has_area for file in files.values() for name, has_area in file.labels.items()}
    without_area = [name for name, has_area in labels.items() if not has_area]
    return Drawings(list(labels), {split: _each_image_once(items) for split, items in splits.items()}, without_area)


def _subset_in_path(path: Path, root: Path) -> str:
    """As in `train/annotations.xml` or `annotations_val.xml`."""
    in_folder = stages.split_of(root, str(path.parent)) if root.is_dir() else stages.WHOLE
    return stages.stage_of(path.stem) or in_folder


def _each_image_once(items: list[Drawing | Problem]) -> list[Drawing | Problem]:
    first_file: dict[str, str] = {}
    checked: list[Drawing | Problem] = []
    for item in items:
        if isinstance(item, Drawing) and item.image in first_file:
            cause = f"lists {item.image}, which {first_file[item.image]} has listed already"
            item = DatasetError(item.file, cause, "Give one XML file as the root, or export a whole project")
        elif isinstance(item, Drawing):
            first_file[item.image] = item.file
        checked.append(item)
    return checked
