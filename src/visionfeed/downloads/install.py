"""Bringing the missing parts of a dataset into its root.

Each part is fetched, verified and unpacked in a hidden folder, and then moved into place. The path that it `provides`
moves last and in one step, so whenever that path exists the part is whole.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from visionfeed import storage
from visionfeed.downloads.archives import move_into, unpack
from visionfeed.downloads.fetching import checksum, fetch
from visionfeed.errors import DatasetError, DatasetWarning, summarize, warn
from visionfeed.formats.files import Files
from visionfeed.formats.reader import Download
from visionfeed.formats.unsupported import refuse_unsupported_root


def download(root: Path, parts: Sequence[Download], mirror: str | None = None) -> list[Download]:
    """Fetch what is missing, and return what that was. With nothing missing, nothing is written.

    Args:
        root: The dataset's folder, which is made if need be.
        parts: All of its files.
        mirror: In place of the publisher: an address or a folder with the files under their own names, or one archive.
    """
    if storage.is_url(root) and parts:
        raise DatasetError(root, "is a URL, which cannot take a download", "Download into a folder", "download")
    refuse_unsupported_root(root)
    if any(map(storage.is_archive, (root, *root.parents))) or all(_is_present(root, part) for part in parts):
        return []
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".visionfeed-download.lock"):  # other ranks and jobs wait, then find nothing missing
            return _install_missing(root, parts, mirror)
    except OSError as error:
        remedy = "Check the free space and the permissions, or choose another root"
        raise DatasetError(root, f"cannot take the download ({error})", remedy, "download") from None


def _install_missing(root: Path, parts: Sequence[Download], mirror: str | None) -> list[Download]:
    missing, errors = [part for part in parts if not _is_present(root, part)], []
    for part in missing:
        partial = root / f".visionfeed-download-{part.md5}"  # what has arrived so far, also in earlier runs
        work = root / ".visionfeed-download"
        shutil.rmtree(work, ignore_errors=True)  # what a killed run left
        work.mkdir()
        try:
            _install(part, _obtain(part, root, mirror, partial, work), root, parts, work)
            partial.unlink(missing_ok=True)  # if the file came from elsewhere after all
        except DatasetError as error:
            errors.append(error)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    if errors:
        raise summarize(errors)
    return missing


def _obtain(part: Download, root: Path, mirror: str | None, partial: Path, work: Path) -> Path:
    """A file with the part's checksum."""
    name = _name(part)
    if (lying := root / name).is_file():
        if checksum(lying) == part.md5:
            return lying
        warn([DatasetWarning(lying, "has the wrong checksum and is passed over", "Delete it", "download")])
    if mirror is None or "://" in mirror:
        fetch(part.url if mirror is None else f"{mirror.rstrip('/')}/{name}", partial, part.md5)
        return partial.replace(work / "fetched")
    local = Path(mirror).expanduser().absolute()
    if local.is_dir():
        local /= name
    if not local.is_file():
        raise DatasetError(local, "does not exist", f"Put {part.url} there, or leave out the mirror", "download")
    if (found := checksum(local)) != part.md5:
        cause = f"is not {name}: its MD5 is {found}, not {part.md5}"
        raise DatasetError(local, cause, f"Give a folder that has the file from {part.url}", "download")
    return local


def _install(part: Download, file: Path, root: Path, parts: Sequence[Download], work: Path) -> None:
    staged = work / "staged"
    if _is_plain(part):
        (staged / part.provides).parent.mkdir(parents=True)
        shutil.copyfile(file, staged / part.provides)
    else:
        unpack(file, staged, _name(part))
    if not (found := Files(staged).holding(part.provides)):
        cause = f"holds {Files(staged).describe(staged)}, and no {part.provides}"
        raise DatasetError(_name(part), cause, "Unpack it into the root yourself", "download")
    inner = found[0]  # the archive's own wrapper, such as VOCdevkit
    home = _home_of_others(root, part, parts) or (root if inner.name == root.name else root / inner.relative_to(staged))
    inner = inner.rename(work / "inner")
    if staged.exists():
        move_into(staged, root)
    move_into(inner, home, last=Path(part.provides).parts)


def _home_of_others(root: Path, part: Download, parts: Sequence[Download]) -> Path | None:
    """Where the same publisher's other archives were unpacked. A folder's name, such as `images`, proves too little."""
    others = [other for other in parts if urlsplit(other.url).netloc == urlsplit(part.url).netloc]
    files = Files(root)
    homes = (home for other in others for home in files.holding(other.provides) if (home / other.provides).is_file())
    return next(homes, None)


def _is_present(root: Path, part: Download) -> bool:
    homes = Files(root).holding(part.provides)
    if part.provides.startswith(f"{root.name}/"):  # the root is VOC2007 itself, say
        homes.append(root.parent)
    return any(_has_content(home / part.provides) for home in homes)


def _has_content(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file()
    with os.scandir(path) as entries:
        return any(entries)


def _is_plain(part: Download) -> bool:
    return part.url.endswith(f"/{part.provides}")


def _name(part: Download) -> str:
    """Plain files keep their folders, since several may share a name."""
    return part.provides if _is_plain(part) else part.url.rpartition("/")[2]
