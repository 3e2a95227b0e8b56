"""YOLO's descriptions of a dataset: data.yaml, Darknet's .data file, or just a file of class names."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import is_image, stem
from visionfeed.formats.readers.yolo.split_paths import SplitPaths
from visionfeed.formats.tables import lists
from visionfeed.formats.tables.class_files import MAX_CLASS_LINES
from visionfeed.formats.text import MAX_YAML_BYTES, parse_json, parse_lines, parse_yaml

_YAML = ".yaml", ".yml"
_KEY = r"""(^|[\r\n{{,])[ \t]*["']?{}["']?\s*:"""
_NOTHING: tuple[object, ...] = "", "null", "~", []

Names = dict[int, str]  # by the number in the label files


class Pose(NamedTuple):
    """What a description says of keypoints. Whatever it leaves out, or gives in another form, is empty."""

    shape: list[int]  # their number, and 2 or 3 values for each
    names: list[str]
    flip_order: list[int]


class Config(NamedTuple):
    path: Path  # the description, or the root if there is none
    folder: Path
    names: Names
    split_paths: SplitPaths
    pose: Pose | None = None
    names_file: Path | None = None


def config_files(files: Files) -> list[Path]:
    """The nearest files that name a dataset's classes, of the most telling kind."""
    if files.root_is_file:
        return [files.root] if files.root.suffix.lower() in (*_YAML, ".data") else []
    return files.gather(partial(_descriptions, files))


def read_config(files: Files, read_names: Callable[[Path], Names]) -> Config:
    """`read_names` reads a file of class names, which may take a look at the labels."""
    root, paths = files.root, config_files(files)
    if paths and paths[0].suffix.lower() in _YAML:
        return _read_data_yaml(files, _only(paths, root))
    if paths and paths[0].suffix.lower() == ".data":
        return _read_darknet_data(files, _only(paths, root), read_names)

    names_file = paths[0] if paths else None
    names = read_names(names_file) if names_file else {}
    for path in paths[1:]:
        if read_names(path) != names:
            raise DatasetError(path, f"lists other classes than {names_file}", "Make them equal", "unknown class")
    if names_file:
        names = _with_label_studios_ids(files, names_file.with_name("notes.json"), names)
    if nameless := files.gather(partial(_yamls_with, files, keys=("nc", "train"))):  # a model's YAML has only `nc`
        config = _read_data_yaml(files, _only(nameless, root))
        return config._replace(names=names or config.names, names_file=names_file)
    listed = {name: [str(path)] for name, path in lists.split_files(files).items() if _lists_images(files, path)}
    return Config(root, root, names, SplitPaths(files, root, [root], listed), names_file=names_file)


def _descriptions(files: Files, folder: Path) -> Sequence[str]:
    if yamls := _yamls_with(files, folder, keys=("names",)):
        return yamls
    for suffix in (".data", ".names", "_darknet.labels"):
        if paths := files.in_folder(folder, (suffix,)):
            return paths
    # Many layouts have one, so it counts only near label files.
    has_label_folder = any(files.is_folder(folder / name) for name in ("labels", "Labels"))
    is_near_labels = has_label_folder or len(files.in_folder(folder, (".txt",))) > 1
    return [str(path) for path in files.called(folder, ["classes.txt"])] if is_near_labels else []


def _yamls_with(files: Files, folder: Path, keys: tuple[str, ...]) -> list[str]:
    ends = {path: files.peek(path) for path in files.in_folder(folder, _YAML)}
    yamls = [path for path in ends if all(re.search(_KEY.format(key), ends[path]) for key in keys)]
    return [path for path in yamls if stem(path) == "data"] or yamls


def _only(paths: list[Path], root: Path) -> Path:
    if len(paths) > 1:
        raise DatasetError(root, f"has several YOLO descriptions: {examples(paths)}", "Give one of them", "layout")
    return paths[0]


def _with_label_studios_ids(files: Files, notes: Path, names: Names) -> Names:
    """Its classes.txt has no gaps, although the ids that a project gives its labels may."""
    if files.is_file(notes):
        with suppress(DatasetError, KeyError, TypeError, ValueError, AttributeError):  # notes of another kind
            categories = parse_json(files.text(notes), notes)["categories"]
            by_id = {int(category["id"]): category["name"].strip() for category in categories}
            if sorted(by_id.values()) == sorted(names.values()):
                return dict(sorted(by_id.items()))
    return names


def _read_data_yaml(files: Files, path: Path) -> Config:
    data = parse_yaml(files.text(path, MAX_YAML_BYTES), path)
    try:
        names = _yaml_names(data, path)
        splits = {stage: _texts(value) for stage, value in _by_stage(data).items()}
        (base,) = _texts(data.get("path", ""))
    except (KeyError, TypeError, ValueError, AttributeError):
        remedy = "Give `names` as a list or numbered from 0, and `train`, `val` and `test` as paths"
        raise DatasetError(path, "is not a YOLO dataset description", remedy) from None

    is_roboflows = "roboflow" in data
    if is_roboflows:
        splits = {
            stage: [_as_roboflow_means(files, it, path.parent) for it in paths] for stage, paths in splits.items()
        }
    # A test set is often not unpacked, and Roboflow names all three folders, whichever it exported.
    optional = ("val", "test") if is_roboflows else ("test",)
    split_paths = SplitPaths(files, path, [path.parent, files.root], splits, base).without_absent(optional)
    return Config(path, path.parent, dict(enumerate(names)), split_paths, _pose(data))


def _pose(data: dict[str, object]) -> Pose | None:
    if "kpt_shape" not in data:
        return None
    names = data.get("kpt_names", [])
    if isinstance(names, dict):  # by class
        names = next(iter(names.values())) if len({repr(it) for it in names.values()}) == 1 else []
    names = [str(name) for name in names] if isinstance(names, list) else []
    return Pose(_whole_numbers(data["kpt_shape"]), names, _whole_numbers(data.get("flip_idx")))


def _whole_numbers(value: object) -> list[int]:
    are_numbers = isinstance(value, list) and all(re.fullmatch("[0-9]{1,4}", str(it)) for it in value)
    return list(map(int, value)) if are_numbers and isinstance(value, list) else []


def _yaml_names(data: dict[str, object], path: Path) -> list[str]:
    given = data.get("names", "")
    if given in _NOTHING:
        count = int(str(data["nc"]))
        if not 0 < count <= MAX_CLASS_LINES:
            raise ValueError
        return [str(number) for number in range(count)]
    if isinstance(given, dict):
        given = [given[str(number)] for number in range(len(given))]
    if not isinstance(given, list):
        raise TypeError
    if int(str(data.get("nc", len(given)))) != len(given):
        raise DatasetError(path, f"has nc: {data['nc']} and {len(given)} names", "Make them agree")
    return _texts(given)


def _texts(value: object) -> list[str]:
    """One text, or a list of them."""
    values = value if isinstance(value, list) else [value]
    texts = [item for item in values if isinstance(item, str)]
    if len(texts) < len(values):
        raise TypeError
    return texts


def _as_roboflow_means(files: Files, written: str, folder: Path) -> str:
    """Its `../train/images` lies beside data.yaml, whatever the parent folder holds."""
    inside = written.removeprefix("../")
    return inside if files.exists(folder / inside) else written


def _by_stage(data: dict[str, object] | dict[str, str]) -> dict[str, object]:
    """The entries that name a split. CVAT writes its subsets' names, such as `Validation`."""
    given = [key for key, value in data.items() if key.isalpha() and stages.stage_of(key) and value not in _NOTHING]
    return {stage: data[key] for stage in stages.STAGE_NAMES for key in stages.splits_for(stage, given)}


def _read_darknet_data(files: Files, path: Path, read_names: Callable[[Path], Names]) -> Config:
    pairs = (line.text.partition("=") for line in parse_lines(files.text(path), path))
    data = {key.strip(): value.strip() for key, _, value in pairs}
    if "names" not in data:
        raise DatasetError(path, "has no line `names = ...`", "Add one that names the file of class names")
    splits = {stage: _texts(value) for stage, value in _by_stage(data).items()}
    split_paths = SplitPaths(files, path, [path.parent], splits)
    names_file = split_paths.resolve(data["names"]).path
    return Config(path, path.parent, read_names(names_file), split_paths, names_file=names_file)


def _lists_images(files: Files, path: Path) -> bool:
    """A label file, too, may be called `train_001.txt`."""
    first_lines = files.peek(path, 4096).strip().splitlines()[:5]
    return any(is_image(line.strip('" \t')) for line in first_lines)
