"""Telling masks from images by the names of their files and folders."""

import os
import re
from collections.abc import Container
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from visionfeed.formats import folders, patterns

_MASK_SUFFIX = re.compile(r"([_.-](?i:mask|label|labels|gt|seg|segmentation)|_L)$")
_MASK_FOLDER = re.compile(
    r"(?<!un)(mask|label|annot)|trimap|^segmentation(class(png)?)?s?$|^segs?$|(^|_)(gt|ann)($|_)|ground.?truth", re.I
)
_IMAGE_FOLDER = re.compile(r"^(jpeg)?(images?|imgs?|stills|frames|rgb)$", re.I)
_NEITHER = re.compile(r"visuali[sz]ation|SegmentationObject|SegmentationClassNpy", re.I)

_Role = Literal["image", "mask"] | None


class Files(NamedTuple):
    images: list[str]
    masks: list[str]


def sort_files(root: Path, images: str | None, masks: str | None) -> Files:
    """The image files under a root, by role. `images` and `masks` are the source's arguments."""
    inner = folders.unwrap(root)

    def is_named(folder: Path, argument: str | None) -> bool:
        """An argument names a folder at any depth. With a slash, it may also be a path from above the wrappers."""
        if not argument:
            return False
        name = Path(folders.posix(str(argument))).as_posix()
        if "/" in name and folder.is_relative_to(root / name):
            return True
        return f"/{name}/" in f"/{folder.relative_to(inner).as_posix()}/"

    @cache
    def role_of(folder_path: str) -> _Role:
        folder = Path(folder_path)
        if is_named(folder, masks):
            return "mask"
        if is_named(folder, images):
            return "image"
        usual = _usual_role(folder.relative_to(inner))
        if usual == "mask":
            return None if masks else usual
        return None if images and not patterns.is_pattern(images) else usual

    roles = {path: role_of(os.path.dirname(path)) for path in folders.walk(inner)}
    in_mask_folders = {folders.stem(path) for path, role in roles.items() if role == "mask"}
    files = Files([], [])
    for path, role in roles.items():
        if role == "mask" or (role and not masks and _is_named_as_mask(path, in_mask_folders)):
            files.masks.append(path)
        elif role:
            files.images.append(path)
    return files


def mask_id(mask: str, image_ids: Container[str]) -> str:
    """The name of the image that a mask belongs to."""
    name = folders.stem(mask)
    return name if name in image_ids else _MASK_SUFFIX.sub("", name)


def _usual_role(folder: Path) -> _Role:
    """The innermost name that says anything decides."""
    for part in reversed(folder.parts):
        if _NEITHER.search(part):
            return None
        if _IMAGE_FOLDER.match(part):
            return "image"
        if _MASK_FOLDER.search(part):
            return "mask"
    return "image"


def _is_named_as_mask(path: str, in_mask_folders: Container[str]) -> bool:
    """`face_mask.jpg` is a photo if a mask folder has a file of that name."""
    name = folders.stem(path)
    return bool(_MASK_SUFFIX.search(name)) and name not in in_mask_folders
