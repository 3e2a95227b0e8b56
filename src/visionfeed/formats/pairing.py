"""Joining images to the files that label them, by name, in folders of any name."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from visionfeed.errors import DatasetError, DatasetWarning, Problem, examples
from visionfeed.formats.folders import IMAGE_SUFFIXES, stem
from visionfeed.formats.stages import WHOLE, choose, group_by_split, split_of
from visionfeed.formats.voc import read_ids

Pair = tuple[str, str | None]  # an image and its label file, if it has one
Splits = dict[str, list[Pair | DatasetError]]
Folders = dict[str, dict[str, list[str]]]  # folder, name, files


def pair_by_split(
    root: Path, images: Iterable[str], labels: Iterable[str], label_name: Callable[[str], str] = stem
) -> Splits:
    """Each split's images with their labels, and an error for each label without an image or with several."""
    image_folders, label_folders = _by_folder(images, stem), _by_folder(labels, label_name)
    splits: Splits = defaultdict(list)
    claims, label_splits = defaultdict(list), {}
    for label, split, partners in _partners(root, image_folders, label_folders):
        if len(partners) == 1:
            claims[partners[0]].append(label)
            label_splits[label] = split
        elif partners:
            cause = f"could label any of {examples(partners)}"
            splits[split].append(DatasetError(label, cause, "Keep one of them", "missing partner"))
        else:
            cause = "has no image of the same name"
            splits[split].append(DatasetError(label, cause, "Add the image, or remove this file", "missing partner"))
    every_image = (image for names in image_folders.values() for paths in names.values() for image in paths)
    for split, paths in group_by_split(root, every_image).items():
        for image in paths:
            if len(claims[image]) > 1:
                cause = f"has several label files: {examples(claims[image])}"
                splits[split].append(DatasetError(image, cause, "Keep one of them", "missing partner"))
            elif claims[image]:
                splits[label_splits[claims[image][0]] if split == WHOLE else split].append((image, claims[image][0]))
            else:
                splits[split].append((image, None))
    return dict(splits)


def select(
    root: Path, splits: Splits, split: str, named_file: Path | None, lists: dict[str, Path]
) -> Iterator[Pair | Problem]:
    """The pairs in the list file that was named, else in one of the dataset's lists, else in a split folder."""
    if named_file or lists:
        yield from _listed(splits, named_file or lists[choose(root, split, lists)])
        return
    name = choose(root, split, splits)
    yield from splits[name]
    for item in splits.get(WHOLE, ()) if name == "train" else ():
        if isinstance(item, tuple) and item[1]:
            yield DatasetWarning(item[0], "is in no split folder and is left out", "Move it into one", "unused file")


def _listed(splits: Splits, list_file: Path) -> Iterator[Pair | Problem]:
    pairs = defaultdict(list)
    for item in (item for items in splits.values() for item in items if isinstance(item, tuple)):
        pairs[stem(item[0])].append(item)
    for name in read_ids(list_file):
        key = os.path.splitext(name)[0] if name.lower().endswith(IMAGE_SUFFIXES) else name
        found = pairs.get(os.path.basename(key), [])
        if len(found) > 1:
            found = [pair for pair in found if os.path.splitext(pair[0])[0].endswith(f"{os.sep}{key}")]
        if len(found) == 1:
            yield found[0]
        else:
            cause = f"lists {name!r}, which fits {len(found)} images"
            yield DatasetError(list_file, cause, "Add the image, or correct the line", "missing file")


def _by_folder(paths: Iterable[str], name: Callable[[str], str]) -> Folders:
    folders: Folders = defaultdict(lambda: defaultdict(list))
    for path in paths:
        folders[os.path.dirname(path)][name(path)].append(path)
    return folders


def _partners(root: Path, images: Folders, labels: Folders) -> Iterator[tuple[str, str, list[str]]]:
    """Each label file, its split and the images that it may belong to.

    Whole folders are matched first, so that `a/1.xml` never goes to `b/1.jpg` just because `a/1.jpg` is missing.
    """
    parts = {folder: set(Path(os.path.relpath(folder, root)).parts) for folder in (*images, *labels)}
    splits = {folder: split_of(root, folder) for folder in parts}

    def kinship(one: str, other: str) -> int:
        return len(parts[one] & parts[other]) + (one == other) + (splits[one] == splits[other])

    closest = {folder: max((kinship(folder, other) for other in labels), default=0) for folder in images}
    for folder, names in labels.items():
        related = [
            other
            for other in images
            if kinship(folder, other) == closest[other]
            and (splits[folder] == splits[other] or WHOLE in (splits[folder], splits[other]))
        ]
        for name, paths in names.items():
            found = [other for other in related if name in images[other]]
            best = max((kinship(folder, other) for other in found), default=0)
            partners = [image for other in found if kinship(folder, other) == best for image in images[other][name]]
            yield from ((label, splits[folder], partners) for label in paths)
