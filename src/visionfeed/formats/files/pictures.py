"""The pictures that records name: listing them for prediction, and making sure that each can be opened."""

import os
from collections.abc import Iterator

from visionfeed import storage
from visionfeed.errors import DatasetError
from visionfeed.formats.files.names import PICTURE_SUFFIXES, UNREAD_SUFFIXES, relative_id
from visionfeed.formats.files.tree import Files
from visionfeed.imaging.decode import read_size
from visionfeed.storage.archive import SUFFIXES


def images_under(files: Files) -> Iterator[tuple[str, str]]:
    """Each picture under the root, or the one that it is, with its id. Loading names one of a type that is not read."""
    pictures = [str(files.root)] if files.root_is_file else list(files.walk(files.root, PICTURE_SUFFIXES))
    if not pictures:  # such as a folder of shards
        pictures = [it for archive in files.walk(files.root, SUFFIXES) for it in files.walk(archive, PICTURE_SUFFIXES)]
    return ((picture, relative_id(picture, files.root)) for picture in pictures)


def require_picture(files: Files, path: str, split: str) -> None:
    """It costs no call to the storage, unless something is wrong."""
    folder, _, name = os.fspath(path).rpartition(os.sep)
    try:
        is_listed = name in files.listing(folder).files
    except DatasetError:  # its files may still be readable
        is_listed = False
    if not is_listed and not storage.is_file(path):
        remedy = f"Restore the file, or correct its name where split {split!r} lists it"
        raise DatasetError(path, "is listed and does not exist", remedy, "missing file")
    if name.lower().endswith(UNREAD_SUFFIXES):
        read_size(path)  # a plug-in of Pillow may read it after all
