"""From a path as a user gives it to the dataset's root, which in an archive lies past the folder that wraps it."""

from pathlib import Path

from visionfeed import storage
from visionfeed.errors import StrPath
from visionfeed.formats import stages
from visionfeed.formats.files.names import is_image, is_junk


def dataset_root(given: StrPath) -> Path:
    """`x.zip`, packed from the folder `x`, gives `x.zip/x`, so that its images have the ids that they have in `x`.

    Likewise `x.zip/train` gives `x.zip/x/train`. A damaged archive raises here.
    """
    path = storage.absolute(given)
    storage.look_again()
    for archive in reversed((path, *path.parents)):
        if storage.is_archive(archive) and (wrapper := _wrapper(archive)) and not path.is_relative_to(wrapper):
            return wrapper / path.relative_to(archive)
    return path


def _wrapper(archive: Path) -> Path | None:
    """Its only entry, unless that is a split's folder or a class's."""
    files, folders = _entries(archive)
    if files or len(folders) != 1:
        return None
    inner = archive / folders[0]
    if archive.name.startswith(f"{inner.name}."):
        return inner
    files, folders = _entries(inner)
    return inner if not stages.folder_stage(inner.name) and (folders or not all(map(is_image, files))) else None


def _entries(folder: Path) -> tuple[list[str], list[str]]:
    files, folders = storage.scan(folder)
    return [name for name in files if not is_junk(name)], [name for name in folders if not is_junk(name)]
