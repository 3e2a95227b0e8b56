"""YOLO's descriptions of a dataset, and its label files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from visionfeed.errors import DatasetError
from visionfeed.formats import folders, lists
from visionfeed.formats.text import Line, read_lines, read_yaml

_IMAGE_FOLDER = re.compile(r"(.*/)(images|JPEGImages)(/.*)", re.DOTALL)
_LARGEST_SHARE = 2  # a little over 1 is a box that overhangs; more is pixels


class Config(NamedTuple):
    folder: Path
    names: list[str]
    splits: dict[str, list[str]]  # folders or list files, as written
    base: str = ""  # data.yaml's `path`
    keypoints: bool = False


def config_files(root: Path) -> list[Path]:
    """The nearest files that describe a dataset, of the most telling kind."""
    if root.is_file():
        return [root] if root.suffix in (".yaml", ".yml", ".data") else []

    def described(folder: Path) -> list[Path]:
        yamls = [path for path in map(Path, folders.files(folder, (".yaml", ".yml"))) if _has_names(path)]
        others = (folders.files(folder, (suffix,)) for suffix in (".data", ".names", "_darknet.labels"))
        plain = [
            path for path in [folder / "classes.txt"] if path.is_file() and len(folders.files(folder, (".txt",))) > 1
        ]
        plain = plain or [path for path in [folder / "classes.txt"] if path.is_file() and (folder / "labels").is_dir()]
        return (
            [path for path in yamls if path.stem == "data"]
            or yamls
            or [Path(it) for it in next(filter(None, others), [])]
            or plain
        )

    return [path for folder in folders.find(root, lambda it: bool(described(it))) for path in described(folder)]


def read_config(root: Path) -> Config:
    paths = config_files(root)
    if paths and paths[0].suffix in (".yaml", ".yml"):
        return _read_data_yaml(folders.only(paths, root, "a data.yaml"))
    if paths and paths[0].suffix == ".data":
        return _read_darknet_data(folders.only(paths, root, "a Darknet .data file"))
    names = [_read_names(path) for path in paths]
    if any(other != names[0] for other in names):
        raise DatasetError(
            paths[0], "lists other classes than another folder's file", "Make them equal", "unknown class"
        )
    listed = {name: [str(path)] for name, path in lists.split_files(root).items() if _lists_images(path)}
    return Config(root, names[0] if names else [], listed)


def listed_images(config: Config, written: str) -> list[str]:
    """The images of a folder or list file that a description names."""
    place = _resolve(config.folder, written, config.base)
    if place.is_dir():
        return list(folders.walk(place))
    found: dict[str, Path] = {}
    images = []
    for line in read_lines(place):
        folder, name = os.path.split(folders.posix(line.text))
        if folder not in found or not found[folder].is_dir():
            beside = place.parent / folder / name
            found[folder] = (beside if beside.is_file() else _resolve(config.folder, line.text, config.base)).parent
        images.append(os.path.normpath(found[folder] / name))
    return images


def label_file(image: str) -> str | None:
    """In `labels/` where the image is in `images/`, or else beside it."""
    beside = os.path.splitext(image)[0] + ".txt"
    return next((path for path in (_IMAGE_FOLDER.sub(r"\1labels\3", beside), beside) if os.path.isfile(path)), None)


def read_labels(path: str, names: Sequence[str], keypoints: bool) -> tuple[list[tuple[float, ...]], list[str]]:
    """Corners as shares of the image's sides, and class names. A polygon gives its box."""
    rows = [_read_row(line, len(names), keypoints) for line in read_lines(path)]
    return [box for _, box in rows], [names[number] for number, _ in rows]


def _read_row(line: Line, num_classes: int, keypoints: bool) -> tuple[int, tuple[float, ...]]:
    try:
        number, *values = map(float, line.text.split()[: 5 if keypoints else None])
    except ValueError:
        raise line.error("numbers with decimal points, between spaces") from None
    if len(values) < 4 or len(values) % 2:
        raise line.error("a class with x, y, width and height, or with a polygon's points, and no score")
    if not number.is_integer() or not 0 <= number < num_classes:
        cause = f"line {line.number} has class {number:g}, and the dataset names {num_classes} classes"
        raise DatasetError(line.path, cause, "Correct it, or add the class's name", "unknown class")
    if any(value > _LARGEST_SHARE for value in values):
        raise line.error("shares of the image's sides, from 0 to 1, not pixels")
    if len(values) == 4:
        x, y, width, height = values
        return int(number), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    unknown = 0 * sum(values)  # min and max would hide a NaN
    return int(number), (min(values[::2]) + unknown, min(values[1::2]), max(values[::2]), max(values[1::2]))


def _read_data_yaml(path: Path) -> Config:
    data: Any = read_yaml(path, yaml.BaseLoader)  # all text, so that the classes `no` and `010` stay as written
    try:
        names = data["names"]
        if isinstance(names, dict):
            names = [names[str(number)] for number in range(len(names))]
        places = {stage: data.get(stage) or (stage == "val" and data.get("valid")) for stage in folders.STAGE_NAMES}
        splits = {
            stage: it if isinstance(it, list) else [it]
            for stage, it in places.items()
            if it and it not in ("null", "~")
        }
        texts = [*names, *(place for written in splits.values() for place in written), data.get("path", "")]
        if not isinstance(names, list) or not all(isinstance(text, str) for text in texts):
            raise TypeError
        if int(data.get("nc", len(names))) != len(names):
            raise DatasetError(path, f"has nc: {data['nc']} and {len(names)} names", "Make them agree")
    except (KeyError, TypeError, ValueError):
        remedy = "Give `names` as a list or numbered from 0, and `train`, `val` and `test` as paths"
        raise DatasetError(path, "is not a YOLO dataset description", remedy) from None
    config = Config(path.parent, names, splits, data.get("path", ""), "kpt_shape" in data)
    # Roboflow names a test folder whether or not it exported one.
    if not all(_resolve(config.folder, place, config.base).exists() for place in splits.get("test", ())):
        del splits["test"]
    return config


def _read_darknet_data(path: Path) -> Config:
    pairs = (line.text.partition("=") for line in read_lines(path))
    data = {key.strip(): value.strip() for key, _, value in pairs}
    if "names" not in data:
        raise DatasetError(path, "has no line `names = ...`", "Add one that names the file of class names")
    splits = {stage: [value] for key, value in data.items() if key.isalpha() and (stage := folders.stage_of(key))}
    return Config(path.parent, _read_names(_resolve(path.parent, data["names"], "")), splits)


def _read_names(path: Path) -> list[str]:
    return [line.text for line in read_lines(path)]


def _resolve(folder: Path, written: str, base: str) -> Path:
    """Paths are often written for another machine or working folder, so leading parts are dropped until one exists."""
    parts = list(PurePosixPath(folders.posix(written)).parts)
    literal = [folder / folders.posix(base) / Path(*parts), folder / Path(*parts)]
    shortened = []
    while len(parts) > 1 and not folders.folder_stage(parts.pop(0)):  # never from `train/images` to `images`
        shortened.append(folder / Path(*parts))
    options = shortened + literal if written.startswith("..") else literal + shortened
    return Path(os.path.normpath(next(filter(os.path.exists, options), literal[1])))


def _has_names(path: Path) -> bool:
    with path.open("rb") as file:
        return b"names" in file.read(1 << 16).replace(b"\0", b"")


def _lists_images(path: Path) -> bool:
    return next((line.text.lower().endswith(folders.IMAGE_SUFFIXES) for line in read_lines(path)), False)
