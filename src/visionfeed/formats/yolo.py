"""YOLO's descriptions of a dataset: its class names, and the images of each split."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from visionfeed.errors import DatasetError
from visionfeed.formats import folders, lists, stages
from visionfeed.formats.text import peek, read_lines, read_yaml

_YAML = ".yaml", ".yml"
_MOST_PARTS = 16
_NOTHING: tuple[object, ...] = "", "null", "~", []


class Config(NamedTuple):
    folder: Path
    names: list[str]
    splits: dict[str, list[str]]  # folders or list files, as written
    base: str = ""  # data.yaml's `path`
    keypoints: bool = False


def config_files(root: Path) -> list[Path]:
    """The nearest files that describe a dataset, of the most telling kind."""
    if root.is_file():
        return [root] if root.suffix in (*_YAML, ".data") else []

    places = folders.find(root, lambda folder: bool(_descriptions(folder)))
    return [path for place in places for path in _descriptions(place)]


def read_config(root: Path) -> Config:
    paths = config_files(root)
    if paths and paths[0].suffix in _YAML:
        return _read_data_yaml(folders.only(paths, root, "a data.yaml"))
    if paths and paths[0].suffix == ".data":
        return _read_darknet_data(folders.only(paths, root, "a Darknet .data file"))
    names = [_read_names(path) for path in paths]
    for path, theirs in zip(paths, names, strict=True):
        if theirs != names[0]:
            raise DatasetError(path, f"lists other classes than {paths[0]}", "Make them equal", "unknown class")
    listed = {name: [str(path)] for name, path in lists.split_files(root).items() if _lists_images(path)}
    return Config(root, names[0] if names else [], listed)


def listed_images(config: Config, written: str) -> list[str]:
    """The images of a folder or list file that a description names."""
    place = _resolve(config.folder, written, config.base)
    if os.path.isdir(place):
        return list(folders.walk(place))
    found: dict[str, Path] = {}
    images = []
    for line in read_lines(place):
        folder, name = os.path.split(folders.posix(line.text))
        if folder not in found or not os.path.isdir(found[folder]):
            beside = place.parent / folder / name
            image = beside if os.path.isfile(beside) else _resolve(config.folder, line.text, config.base)
            found[folder] = image.parent
        images.append(os.path.normpath(found[folder] / name))
    return images


def _descriptions(folder: Path) -> list[Path]:
    yamls = [Path(path) for path in folders.files(folder, _YAML) if re.search(r'names"?\s*:', peek(path))]
    if yamls:
        return [path for path in yamls if path.stem == "data"] or yamls
    for suffix in (".data", ".names", "_darknet.labels"):
        if paths := folders.files(folder, (suffix,)):
            return list(map(Path, paths))
    if os.path.isfile(names := folder / "classes.txt"):  # many layouts have one, so it counts only near label files
        return [names] if os.path.isdir(folder / "labels") or len(folders.files(folder, (".txt",))) > 1 else []
    return []


def _read_data_yaml(path: Path) -> Config:
    data: Any = read_yaml(path, yaml.BaseLoader)  # all text, so that the classes `no` and `010` stay as written
    try:
        names = data["names"]
        names = _texts([names[str(number)] for number in range(len(names))] if isinstance(names, dict) else names)
        if int(data.get("nc", len(names))) != len(names):
            raise DatasetError(path, f"has nc: {data['nc']} and {len(names)} names", "Make them agree")
        splits = {stage: _texts([it] if isinstance(it, str) else it) for stage, it in _by_stage(data).items()}
        (base,) = _texts([data.get("path", "")])
    except (KeyError, TypeError, ValueError):
        remedy = "Give `names` as a list or numbered from 0, and `train`, `val` and `test` as paths"
        raise DatasetError(path, "is not a YOLO dataset description", remedy) from None
    # Roboflow names all three folders, whichever it exported.
    for stage in ("val", "test") if "roboflow" in data else ("test",):
        if not all(os.path.exists(_resolve(path.parent, place, base)) for place in splits.get(stage, ())):
            del splits[stage]
    return Config(path.parent, names, splits, base, "kpt_shape" in data)


def _texts(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise TypeError
    return value


def _by_stage(data: dict[str, Any]) -> dict[str, Any]:
    """The entries that name a split. CVAT writes its subsets' names, such as `Validation`."""
    given = [key for key, value in data.items() if key.isalpha() and stages.stage_of(key) and value not in _NOTHING]
    return {stage: data[key] for stage in stages.STAGE_NAMES for key in stages.splits_for(stage, given)}


def _read_darknet_data(path: Path) -> Config:
    pairs = (line.text.partition("=") for line in read_lines(path))
    data = {key.strip(): value.strip() for key, _, value in pairs}
    if "names" not in data:
        raise DatasetError(path, "has no line `names = ...`", "Add one that names the file of class names")
    splits = {stage: [place] for stage, place in _by_stage(data).items()}
    return Config(path.parent, _read_names(_resolve(path.parent, data["names"], "")), splits)


def _read_names(path: Path) -> list[str]:
    return [line.text for line in read_lines(path)]


def _resolve(folder: Path, written: str, base: str) -> Path:
    """Paths are often written for another machine or working folder, so leading parts are dropped until one exists."""
    parts = list(PurePosixPath(folders.posix(written)).parts)
    literal = [folder / folders.posix(base) / Path(*parts), folder / Path(*parts)]
    shortened = []
    del parts[:-_MOST_PARTS]
    while len(parts) > 1 and not stages.folder_stage(parts.pop(0)):  # never from `train/images` to `images`
        shortened.append(folder / Path(*parts))
    options = shortened + literal if written.startswith("..") else literal + shortened
    return Path(os.path.normpath(next(filter(os.path.exists, options), literal[1])))


def _lists_images(path: Path) -> bool:
    """A label file, too, may be called `train_001.txt`."""
    return peek(path, 4096).strip().partition("\n")[0].strip().lower().endswith(folders.IMAGE_SUFFIXES)
