"""Whether a dataset's .npy files are its images. Beside photos, they are depth maps, features or a tool's cache."""

from collections.abc import Iterable
from pathlib import Path

from visionfeed.formats.files.names import is_array, is_for_masks, is_image, stem

_ARRAYS_PER_PHOTO = 10  # in a dataset of arrays, which may come with a figure or two


def arrays_are_images(folders: Iterable[tuple[Path, Iterable[str]]]) -> bool:
    """From each folder's path below the root, and the names of its files. Masks may be of either type."""
    arrays = photos = masks = 0
    for folder, names in folders:
        holds_masks = any(map(is_for_masks, folder.parts))
        for name in filter(is_image, names):
            if holds_masks or is_for_masks(stem(name)):
                masks += 1
            elif is_array(name):
                arrays += 1
            else:
                photos += 1
    return arrays > _ARRAYS_PER_PHOTO * photos and _ARRAYS_PER_PHOTO * arrays > masks
