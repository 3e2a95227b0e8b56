"""The annotation files of a COCO dataset, by split."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import folders, stages
from visionfeed.formats.coco import official
from visionfeed.formats.coco.file import COCOFile, COCOImage, read_coco
from visionfeed.formats.coco.official import MINIVAL, REST_OF_VAL
from visionfeed.formats.finding.image_places import Listing, find_images
from visionfeed.formats.finding.locations import Location, uncontested
from visionfeed.formats.text import peek

_OTHER_TASKS = re.compile("captions|person_keypoints|panoptic|stuff")
_TELLTALE = re.compile(r'"images"\s*:\s*\[|"category_id"\s*:')
_MOST_FILES = 50  # a folder with more has one for each image


class _Source(Protocol):
    """What the files need to know of the source that reads them."""

    @property
    def folder(self) -> Path: ...

    @property
    def images(self) -> str | None: ...

    def splits(self, stage: str) -> list[str]: ...

    def list_file(self, split: str) -> Path | None: ...


def annotation_files(root: Path) -> dict[str, Path]:
    """The COCO files of a dataset by split: `instances_val2017.json` is `val2017`, `valid/x.json` is `valid`."""
    if root.is_file():
        return {stages.WHOLE: root} if root.suffix.lower() == ".json" else {}
    names = {path: _split_name(path, root) for path in folders.gather(root, _coco_files)}
    uses = Counter(names.values())
    return {name if uses[name] == 1 else path.relative_to(root).as_posix(): path for path, name in names.items()}


class COCOFiles:
    """The annotation files under a source's root, each parsed at most once. Outlines are kept only if `shapes`."""

    def __init__(self, source: _Source, shapes: bool) -> None:
        self._source = source
        self._root = source.folder
        self._shapes = shapes
        self._paths = annotation_files(self._root)
        self._parsed: dict[Path, COCOFile] = {}

    def default_splits(self, stage: str) -> list[str]:
        if not self._paths:
            raise folders.not_found(self._root, "a COCO JSON file, such as annotations/instances_train2017.json")
        if stage == "val" and self._trains_on_rest_of_val():  # val2014 would hold training images
            return [MINIVAL] if MINIVAL in self._paths else []
        known = [name for name in self._paths if name != MINIVAL or len(self._paths) == 1]
        names = official.without_repeats(stages.splits_for(stage, known))
        if len(names) > 1:
            cause = f"has several COCO files that could be for {stage}: {examples(names)}"
            raise DatasetError(self._root, cause, f"Name the ones to use, as in {stage}={names[0]!r}", "layout")
        return names

    def is_list(self, split: str) -> bool:
        """Whether a split is a list of images, which chooses among those of the COCO files."""
        named = self._source.list_file(split)
        if named is None:
            return ":" in split and self._source.list_file(split.rpartition(":")[0]) is not None
        return ".json" not in named.name.lower() or peek(named).lstrip().startswith("[")

    def parts(self, split: str) -> list[str]:
        """The splits whose files a split is read from: itself or, for a list, all of them."""
        if not self.is_list(split):
            return [split]
        return official.without_repeats(self._paths)

    def in_use(self) -> list[str]:
        """The splits whose files some stage reads."""
        splits = (split for stage in stages.STAGE_NAMES for split in self._source.splits(stage))
        return list(dict.fromkeys(part for split in splits for part in self.parts(split)))

    def read(self, split: str) -> COCOFile:
        path = self._path(split)
        if path not in self._parsed:
            self._parsed[path] = read_coco(path, self._shapes)
        return self._parsed[path]

    def images(self, split: str) -> Iterator[tuple[COCOImage, str] | DatasetError]:
        """Each image of a split, with its path on disk."""

        def of_other_splits() -> Iterator[Location]:
            for other in self._others(split):
                with suppress(DatasetError):  # reported when that split is listed
                    yield from self._locations(other)

        paths = uncontested(self._locations(split), self._path(split), of_other_splits)
        for image, path in zip(self.read(split).images, paths, strict=True):
            yield path if isinstance(path, DatasetError) else (image, path)

    def _trains_on_rest_of_val(self) -> bool:
        return REST_OF_VAL in self._paths and any("valminusminival" in it for it in self._source.splits("train"))

    def _path(self, split: str) -> Path:
        if named := self._source.list_file(split):
            return named
        if split not in self._paths:
            split = official.FULL_NAMES.get(split, split)
        return self._paths[stages.choose(self._root, split, self._paths)]

    def _locations(self, split: str) -> list[Location]:
        def other_listings() -> list[Listing]:
            return [self._listing(other) for other in self._others(split)]

        return find_images(self._listing(split), self._root, self._source.images, other_listings)

    def _listing(self, split: str) -> Listing:
        path = self._path(split)
        name = _split_name(path, self._root)
        file_names = [image.file_name for image in self.read(split).images]
        return Listing(path, name, file_names, official.image_folder(name))

    def _others(self, split: str) -> list[str]:
        try:
            return [other for other in self.in_use() if self._path(other) != self._path(split)]
        except DatasetError:  # reported when that stage is needed
            return []


def _split_name(path: Path, root: Path) -> str:
    """From the file's name or, if that tells no stage, from a folder that it is in."""
    name = re.sub("^(instances|image_info)_", "", path.stem)
    if name in (MINIVAL, REST_OF_VAL):
        return name
    above = path.parent.relative_to(root).parts if root in path.parents else ()
    return next(filter(stages.stage_of, [name, *reversed(above)]), name)


def _coco_files(folder: Path) -> list[Path]:
    paths = [Path(path) for path in folders.files(folder, (".json",))]
    if len(paths) > _MOST_FILES:
        return []
    return [path for path in paths if not _OTHER_TASKS.match(path.name) and _looks_like_coco(path)]


def _looks_like_coco(path: Path) -> bool:
    """By its ends, without parsing gigabytes. A file of predictions is a list."""
    ends = peek(path)
    return not ends.lstrip().startswith("[") and bool(_TELLTALE.search(ends))
