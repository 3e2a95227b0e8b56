"""Fetching, verifying and unpacking one file."""

import hashlib
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from lightning.pytorch.utilities import rank_zero_info
from rich.console import Console
from rich.progress import wrap_file

from visionfeed.errors import DatasetError

_PATIENCE = 60  # seconds of silence from a server
_OTHER_WAYS = "Try again, give a mirror, or put the file into the root yourself"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fetch(url: str, path: Path, md5: str) -> None:
    rank_zero_info(f"Fetching {url}")
    console = Console(stderr=True)
    try:
        with urlopen(Request(url, headers={"User-Agent": "visionfeed"}), timeout=_PATIENCE) as response:
            length = int(response.headers.get("Content-Length", 0))
            quiet = not (length and console.is_terminal)
            with wrap_file(response, length, description="", console=console, disable=quiet) as body:  # noqa: SIM117
                with path.open("wb") as file:
                    shutil.copyfileobj(body, file, 1 << 20)
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if type(error) is URLError else error
        raise DatasetError(url, f"could not be fetched ({reason})", _OTHER_WAYS, "download") from None
    if (found := checksum(path)) == md5:
        return
    if (size := path.stat().st_size) < length:
        cause = f"broke off after {size:,} of {length:,} bytes"
    elif _is_web_page(path):
        cause = "answered with a web page in place of the file"
    else:
        cause = f"has the MD5 checksum {found}, not {md5}"
    raise DatasetError(url, cause, _OTHER_WAYS, "download")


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
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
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
    target = _inside(folder, member.name)
    if member.isdir():
        target.mkdir(parents=True, exist_ok=True)
    elif member.isfile():
        target.parent.mkdir(parents=True, exist_ok=True)
        tar.makefile(member, target)
    elif member.islnk():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_inside(folder, member.linkname), target)


def _inside(folder: Path, name: str) -> Path:
    path = folder / name.lstrip("/")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise tarfile.TarError(f"{name!r} lies outside the destination")
    return path


def _is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(512).lstrip().lower().startswith((b"<!doctype html", b"<html"))
