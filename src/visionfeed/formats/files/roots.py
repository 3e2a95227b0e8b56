"""From a path as a user gives it to the dataset's root, which in an archive lies past the folder that wraps it."""

import os
from pathlib import Path

from visionfeed import storage
from visionfeed.errors import StrPath
from visionfeed.formats import stages
from visionfeed.formats.files.folder import scan
from visionfeed.formats.files.names import is_image


def dataset_root(given: StrPath) -> Path:
    """`x.zip`, packed from the folder `x`, gives `x.zip/x`, so that its images have the ids that they have in `x`.

    Likewise `x.zip/train` gives `x.zip/x/train`. A damaged archive raises here.
    """
    path = storage.absolute(given)
    storage.reach(given)
    storage.look_again()
    for archive in reversed((path, *path.parents)):
        if storage.is_archive(archive) and (wrapper := _wrapper(archive)) and not path.is_relative_to(wrapper):
            return wrapper / path.relative_to(archive)
    return path


def past_lone_folder(path: str) -> str:
    """An archive's only entry, if that is a folder. Any other path stays as it is."""
    if not storage.is_archive(path):
        return path
    files, folders, _ = scan(path)
    return os.path.join(path, *folders) if len(folders) == 1 and not files else path


def _wrapper(archive: Path) -> Path | None:
    """A lone folder with another name than the archive's may be a split's or a class's."""
    inner = Path(past_lone_folder(str(archive)))
    if inner == archive:
        return None
    files, folders, _ = scan(str(inner))
    is_part = stages.folder_stage(inner.name) or (not folders and all(map(is_image, files)))
    return None if is_part and not archive.name.startswith(f"{inner.name}.") else inner
