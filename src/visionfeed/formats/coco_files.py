"""Where a COCO dataset keeps its annotation files and its images."""

import os
import re
from collections import Counter
from pathlib import Path

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import folders, stages
from visionfeed.formats.coco import COCOFile, read_coco
from visionfeed.formats.text import peek

_SITE = "http://images.cocodataset.org"
DOWNLOADS = (
    folders.Download(
        f"{_SITE}/annotations/annotations_trainval2017.zip",
        "f4bbac642086de4f52a3fdda2de5fa2c",
        "annotations/instances_val2017.json",
    ),
    folders.Download(f"{_SITE}/zips/val2017.zip", "442b8da7639aecaf257c1dceb8ba8c80", "val2017"),
    folders.Download(f"{_SITE}/zips/train2017.zip", "cced6f7f71b7629ddf16f17bbcfab6b2", "train2017"),
)

_OTHER_TASKS = re.compile("captions|person_keypoints|panoptic|stuff|image_info_test-dev")
_TELLTALE = re.compile(r'"images"\s*:\s*\[|"category_id"\s*:')
_MOST_FILES = 50  # a folder with more has one for each image


def annotation_files(root: Path) -> dict[str, Path]:
    """The COCO files of a dataset by split: `instances_val2017.json` is `val2017`, `valid/x.json` is `valid`."""
    if root.is_file():
        return {stages.WHOLE: root} if root.suffix.lower() == ".json" else {}
    places = folders.find(root, lambda folder: bool(_coco_files(folder)))
    names = {path: _split_name(path, root) for place in places for path in _coco_files(place)}
    uses = Counter(names.values())
    return {name if uses[name] == 1 else path.relative_to(root).as_posix(): path for path, name in names.items()}


class COCOFiles:
    """The annotation files under a root, each parsed at most once."""

    def __init__(self, root: Path, shapes: bool) -> None:
        self.root, self.shapes = root, shapes
        self.paths = annotation_files(root)
        self._parsed: dict[Path, COCOFile] = {}

    def default_splits(self, stage: str) -> list[str]:
        if not self.paths:
            raise folders.not_found(self.root, "a COCO JSON file, such as annotations/instances_train2017.json")
        names = stages.splits_for(stage, self.paths)
        names = [name for name in names if name.endswith("2017")] or names  # the 2014 files hold the same images
        if len(names) > 1:
            cause = f"has several COCO files that could be for {stage}: {examples(names)}"
            raise DatasetError(self.root, cause, f"Name the ones to use, as in {stage}={names[0]!r}", "layout")
        return names

    def read(self, split: str, named_file: Path | None) -> COCOFile:
        path = named_file or self.paths[stages.choose(self.root, split, self.paths)]
        if path not in self._parsed:
            self._parsed[path] = read_coco(path, _ImageFinder(path, self.root), self.shapes)
        return self._parsed[path]


class _ImageFinder:
    """Turns a `file_name` into a path. The format leaves open what it is relative to, so usual places are tried."""

    def __init__(self, path: Path, root: Path) -> None:
        split = _split_name(path, root)
        bases = [path.parent] if path.parent == root else [path.parent, path.parent.parent, root]
        forms = "{0}", "{0}/{0}", "images/{0}", "{0}/images"
        own = [
            form.format(name)
            for name in (split, *stages.STAGE_NAMES.get(stages.stage_of(split) or "", ()))
            for form in forms
        ]
        inner = [*own, "images", "JPEGImages", "data", ""]
        places = dict.fromkeys(str(base / name) for base in bases for name in inner)
        self.places = [place for place in places if os.path.isdir(place)]
        self.found: dict[str, tuple[str, bool]] = {}

    def __call__(self, name: str) -> str:
        folder, _, base = name.rpartition("/")
        if folder not in self.found:
            options = [(place, whole) for whole in (True, False) for place in self.places]
            existing = (it for it in options if os.path.isfile(os.path.join(it[0], name if it[1] else base)))
            if (option := next(existing, None)) is None:
                return os.path.join(self.places[0], name)
            self.found[folder] = option
        place, whole = self.found[folder]
        return os.path.join(place, name if whole else base)


def _split_name(path: Path, root: Path) -> str:
    """From the file's name or, if that tells no stage, from a folder that it is in."""
    name = re.sub("^(instances|image_info)_", "", path.stem)
    above = path.parent.relative_to(root).parts if root in path.parents else ()
    return next(filter(stages.stage_of, [name, *reversed(above)]), name)


def _coco_files(folder: Path) -> list[Path]:
    if len(paths := folders.files(folder, (".json",))) > _MOST_FILES:
        return []
    return [path for path in map(Path, paths) if not _OTHER_TASKS.match(path.name) and _looks_like_coco(path)]


def _looks_like_coco(path: Path) -> bool:
    """By its ends, without parsing gigabytes. A file of predictions is a list."""
    ends = peek(path)
    return not ends.lstrip().startswith("[") and bool(_TELLTALE.search(ends))
