"""A folder of LabelMe files: which image each one labels, and in which split."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import groupby, islice
from pathlib import Path

from visionfeed.errors import DatasetError, Problem, examples
from visionfeed.formats import folders, stages
from visionfeed.formats.drawings.drawing import Drawing, Drawings
from visionfeed.formats.drawings.labelme import LabelMeFile, looks_like_labelme, read_labelme
from visionfeed.formats.finding import pairing
from visionfeed.formats.finding.image_places import holds_derived_images
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.tables.class_files import MAX_CLASS_LINES, read_class_names

_CLASS_FILES = "labels.txt", "classes.txt", "class_names.txt"
_FILES_OPENED = 5  # in one folder, to recognise the layout

Images = dict[str, str | DatasetError]  # by label file


def has_labelme_files(root: Path) -> bool:
    by_folder = groupby(folders.walk(root, (".json",)), os.path.dirname)
    return any(looks_like_labelme(path) for _, paths in by_folder for path in islice(paths, _FILES_OPENED))


@collector_paused()
def read_drawings(root: Path, named: str | None) -> Drawings:
    """`named` is the folder of the images, if the user gave it."""
    photos = _photos(root, named)
    files, errors = _read_files(root, photos)
    if not files and not errors:
        raise folders.not_found(root, "LabelMe's JSON files, one for each image")

    @cache
    def split_of(folder: str) -> str:
        return stages.split_of(root, folder) if Path(folder).is_relative_to(root) else stages.WHOLE

    splits: dict[str, list[Drawing | Problem]] = defaultdict(list)
    for error in errors:
        splits[split_of(os.path.dirname(error.path))].append(error)
    annotated = set()
    for path, image in _find_images(root, files, photos, by_image_path=not named).items():
        split = split_of(os.path.dirname(path))
        if isinstance(image, DatasetError):
            splits[split].append(image)
            continue
        annotated.add(image)
        split = split_of(os.path.dirname(image)) if split == stages.WHOLE else split
        splits[split].append(Drawing(image, files[path].size, files[path].shapes, path))

    # LabelMe saves nothing for an image that was passed over. Of other folders, only a split's is part of the dataset.
    annotated_folders = {os.path.dirname(image) for image in annotated}
    other_splits = set(stages.STAGE_NAMES) - set(splits)
    unreadable = {os.path.splitext(error.path)[0] for error in errors}
    for image in photos:
        folder = os.path.dirname(image)
        belongs = folder in annotated_folders or split_of(folder) in other_splits
        if belongs and image not in annotated and os.path.splitext(image)[0] not in unreadable:
            splits[split_of(folder)].append(Drawing(image, None, None, image))
    return Drawings(_listed_classes(root, files), dict(splits))


def _photos(root: Path, named: str | None) -> list[str]:
    photos = list(folders.walk(root / os.path.expanduser(named) if named else root))
    if named and not photos:
        cause = f"has no images in {named!r}; it holds {folders.describe(root)}"
        raise DatasetError(root, cause, "Correct images=...", "layout")
    return photos


def _read_files(root: Path, photos: list[str]) -> tuple[dict[str, LabelMeFile], list[DatasetError]]:
    """Another JSON file may be huge or damaged, so it is parsed only if it is named after an image."""
    stems = set(map(folders.stem, photos))
    files, errors = {}, []
    for path in folders.walk(root, (".json",)):
        if folders.stem(path) in stems or looks_like_labelme(path):
            try:
                if file := read_labelme(path):
                    files[path] = file
            except DatasetError as error:
                errors.append(error)
    return files, errors


def _find_images(root: Path, files: dict[str, LabelMeFile], photos: list[str], by_image_path: bool) -> Images:
    """By `imagePath`. That is stale once files were moved or renamed, and then they are paired by their names."""
    by_stem = defaultdict(list)
    for image in photos:
        by_stem[os.path.splitext(image)[0]].append(image)
    known = set(photos)
    images: Images = {}
    for path, file in files.items():
        written = os.path.normpath(os.path.join(os.path.dirname(path), file.image_path))
        namesakes = by_stem.get(os.path.splitext(path)[0], [])
        if by_image_path and (written in known or os.path.isfile(written)):
            images[path] = written
            if namesakes and folders.stem(written) != folders.stem(path):
                cause = f"has the imagePath {file.image_path!r}, and is named after another image, {namesakes[0]}"
                images[path] = DatasetError(path, cause, "Correct its imagePath, or its name", "missing partner")
        elif len(namesakes) == 1:
            images[path] = namesakes[0]

    taken = {image for image in images.values() if isinstance(image, str)}
    unpaired = {path: file for path, file in files.items() if path not in images}
    if unpaired:
        images |= _pair_by_name(root, unpaired, [image for image in photos if image not in taken])
    images |= dict(_double_claims(images))
    return {path: images[path] for path in files}


def _pair_by_name(root: Path, files: dict[str, LabelMeFile], images: list[str]) -> Images:
    is_derived = cache(lambda folder: holds_derived_images(folder, root))
    photos = [image for image in images if not is_derived(os.path.dirname(image))]
    stems = set(map(folders.stem, photos))

    def image_name(path: str) -> str:
        return folders.stem(path if folders.stem(path) in stems else files[path].image_path)

    found: Images = {}
    for items in pairing.pair_by_split(root, photos, files, image_name).values():
        found |= {item[1]: item[0] for item in items if isinstance(item, tuple) and item[1]}
    for path in files.keys() - found.keys():
        if files[path].has_image_data:
            found[path] = path  # the image is read from the label file
            continue
        if image_name(path) in stems:
            cause = f"has the imagePath {files[path].image_path!r}, which does not exist, and its name is not enough"
            remedy = "Correct its imagePath, or name the folder of the images with images=..."
        else:
            cause = f"has the imagePath {files[path].image_path!r}, which does not exist, and no image has its name"
            remedy = "Put the image beside it, or name the folder of the images with images=..."
        found[path] = DatasetError(path, cause, remedy, "missing partner")
    return found


def _double_claims(images: Images) -> Iterator[tuple[str, DatasetError]]:
    claims = defaultdict(list)
    for path, image in images.items():
        if isinstance(image, str):
            claims[image].append(path)
    for image, paths in claims.items():
        if len(paths) > 1:
            cause = f"has several label files: {examples(paths)}"
            remedy = "Correct their imagePath, or give the folder of one set of them as the root"
            yield from ((path, DatasetError(image, cause, remedy, "missing partner")) for path in paths)


def _listed_classes(root: Path, files: dict[str, LabelMeFile]) -> list[str]:
    def highest_id() -> int:
        """A first line such as `label` is a class if a shape has it."""
        names = {shape.name.lower() for file in files.values() for shape in file.shapes}
        return MAX_CLASS_LINES if names & {"label", "name", "category"} else 0

    for file_name in _CLASS_FILES:
        if places := folders.holding(root, file_name):
            lists = [read_class_names(place / file_name, highest_id).values() for place in places]
            return list(dict.fromkeys(name for names in lists for name in names))
    return []
