"""Unpacking an archive, and moving its contents into place."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from lightning.pytorch.utilities import rank_zero_info

from visionfeed.errors import DatasetError
from visionfeed.storage.members import DAMAGE, member_name


def unpack(archive: Path, folder: Path, name: str) -> None:
    """A tar or zip file, told by its content. Every member stays inside the folder."""
    rank_zero_info(f"Unpacking {name}")
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                for member in tar:
                    _extract(tar, member, folder)
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
    except DAMAGE as error:
        raise DatasetError(name, f"cannot be unpacked ({error})", "Fetch it from its publisher", "download") from None


def move_into(staged: Path, target: Path, last: Sequence[str] | None = None) -> None:
    """Merge a folder into another without replacing a file. The path with the parts `last` arrives after all else."""
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
    elif staged.is_dir() and target.is_dir():
        if last == () and not any(target.iterdir()):
            staged.replace(target)
            return
        final = last[0] if last else None
        for name in sorted(os.listdir(staged), key=lambda name: name == final):
            move_into(staged / name, target / name, last[1:] if last and name == final else None)


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Writes only folders and plain files, since `extractall` has no safe mode before Python 3.11.4.

    Symbolic links are left out: one that stays inside this folder might not once it has been moved.
    """
    target = folder / member_name(member.name)
    if member.isdir():
        target.mkdir(parents=True, exist_ok=True)
    elif member.isfile():
        target.parent.mkdir(parents=True, exist_ok=True)
        tar.makefile(member, target)
    elif member.islnk():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / member_name(member.linkname), target)
