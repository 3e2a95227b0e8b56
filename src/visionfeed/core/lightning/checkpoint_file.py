"""Reading a checkpoint as data. Nothing that it names is imported."""

import io
import os
import pickle
import urllib.request
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from typing import IO, Any

import torch
from lightning.fabric.utilities.cloud_io import get_filesystem

from visionfeed.errors import DatasetError, StrPath

_WHICH_FILE = "Give a file that `fit` has saved, such as lightning_logs/version_0/checkpoints/best.ckpt"


def load_checkpoint(given: StrPath | IO[bytes], weights_only: bool = True) -> dict[str, Any]:
    """Tensors and plain values only, from a file or a URL."""
    path = name_of(given)
    with opened(path) if isinstance(given, str | os.PathLike) else nullcontext(given) as file:
        if not _is_saved_by_torch(file):
            raise DatasetError(path, "is not a checkpoint, or is cut short", _WHICH_FILE, "checkpoint")
        file.seek(0)
        try:
            contents = torch.load(file, map_location="cpu", weights_only=weights_only)
        except pickle.UnpicklingError:
            cause = "holds Python objects beside its weights, and loading those could run any code"
            remedy = "If you trust the file, load it in Python with weights_only=False"
            raise DatasetError(path, cause, remedy, "checkpoint") from None
        except (RuntimeError, EOFError):
            raise DatasetError(path, "is not a checkpoint, or is damaged", _WHICH_FILE, "checkpoint") from None
    if not isinstance(contents, dict) or "state_dict" not in contents:
        raise DatasetError(path, "is a file of torch, but not a Lightning checkpoint", _WHICH_FILE, "checkpoint")
    return contents


def name_of(given: StrPath | IO[bytes]) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else str(getattr(given, "name", "checkpoint"))


def data_state_of(contents: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """Lightning keeps it under the name of the DataModule's class, which may be a user's. It may be empty."""
    dicts = ((name, value) for name, value in contents.items() if isinstance(value, dict))
    return next(((name, it) for name, it in dicts if it.keys() >= {"version", "classes", "recipe"}), ("", {}))


def opened(path: str) -> IO[bytes]:
    try:
        if path.startswith(("http://", "https://")):  # not by torch.hub, whose cache takes any best.ckpt for another
            with urllib.request.urlopen(path, timeout=60) as response:
                return io.BytesIO(response.read())
        file: IO[bytes] = get_filesystem(path).open(path, "rb")
    except FileNotFoundError:
        raise DatasetError(path, "does not exist", _WHICH_FILE, "checkpoint") from None
    except OSError as error:
        cause = "is a folder, not a checkpoint" if os.path.isdir(path) else f"cannot be read ({error})"
        raise DatasetError(path, cause, _WHICH_FILE, "checkpoint") from None
    return file


def _is_saved_by_torch(file: IO[bytes]) -> bool:
    """A zip archive from its first byte, and no TorchScript. For other files, torch 2.5 ignores `weights_only`."""
    if file.read(4) != b"PK\x03\x04":
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return not any(name.endswith("constants.pkl") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False
