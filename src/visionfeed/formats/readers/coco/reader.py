"""COCO (Lin et al., 2014), and COCO JSON as CVAT, Roboflow and Label Studio save it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Item, Labels
from visionfeed.formats.cached import cached_method
from visionfeed.formats.classes import union
from visionfeed.formats.files.resolving import ListedImages, resolve
from visionfeed.formats.reader import ImageOptions, LayoutMatch, Reader
from visionfeed.formats.readers.coco import official
from visionfeed.formats.readers.coco.file import COCOFile, read_coco
from visionfeed.formats.readers.coco.official import MINIVAL, REST_OF_VAL

_OTHER_TASKS = re.compile("captions|panoptic|stuff")
_KEYPOINT_FILE = "person_keypoints"
_SIGNATURE = re.compile(r'"images"\s*:\s*\[|"category_id"\s*:')
_MOST_FILES = 50  # a folder with more has one for each image


class COCO(Reader[ImageOptions]):
    """A split is a JSON file, its short name (`val2017`, `valid`) or a list of images. Each file is parsed once."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.KEYPOINTS | Labels.CORNERS
    options_type = ImageOptions
    fills_boxes = False
    takes_any_file = True

    def match(self) -> LayoutMatch:
        return LayoutMatch.GENERAL if self._paths else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return official.without_repeats(self._paths)

    def default_splits(self, stage: str) -> Sequence[str]:
        if not self._paths:
            raise self.not_found("a COCO JSON file, such as annotations/instances_train2017.json")
        if stage == "val" and self._trains_on_rest_of_val():  # val2014 would hold training images
            return [MINIVAL] if MINIVAL in self._paths else []
        known = [name for name in self._paths if name != MINIVAL or len(self._paths) == 1]
        names = official.without_repeats(stages.splits_for(stage, known))
        if len(names) > 1:
            cause = f"has several COCO files that could be for {stage}: {examples(names)}"
            raise DatasetError(self.files.root, cause, f"Name the ones to use, as in {stage}={names[0]!r}", "layout")
        return names

    def own_name(self, split: str) -> str:
        name = split if split in self._paths else official.FULL_NAMES.get(split, split)
        return stages.choose(self.files.root, name, self._paths)

    def reads(self, file: Path) -> bool:
        return ".json" in file.name.lower() and not self.files.peek(file).lstrip().startswith("[")

    def listed_classes(self) -> Sequence[str]:
        return union(self._file(path).categories.values() for path in self._in_use())

    def keypoint_names(self) -> Sequence[str]:
        return list(dict.fromkeys(name for path in self._in_use() for name in self._file(path).keypoint_names))

    def class_ids(self, split: str | None) -> Mapping[str, int | str]:
        paths = [*self._in_use(), *(self._paths_of(split) if split else ())]  # the later file wins
        return {name: own for path in paths for own, name in self._file(path).categories.items()}

    def items(self, split: str) -> Iterator[Item]:
        (path,) = self._paths_of(split)
        file = self._file(path)
        yield from file.errors
        images = resolve(self.files, self._listing(path), partial(self._other_listings, path))
        for item, image in zip(file.images, images, strict=True):
            yield image if isinstance(image, DatasetError) else replace(item, image=image)

    def _paths_of(self, split: str) -> list[Path]:
        """The files that a split is read from: its own or, for a list, all of them."""
        if self.is_list(split):
            return [self._paths[name] for name in self.splits()]
        return [self.files.named(split) or self._paths[self.own_name(split)]]

    def _in_use(self) -> list[Path]:
        return list(dict.fromkeys(path for split in self.splits_in_use() for path in self._paths_of(split)))

    def _trains_on_rest_of_val(self) -> bool:
        return REST_OF_VAL in self._paths and any("valminusminival" in split for split in self.splits_of("train"))

    @cached_method
    def _file(self, path: Path) -> COCOFile:
        return read_coco(self.files, path, self.wanted)

    def _listing(self, path: Path) -> ListedImages:
        names = [item.image for item in self._file(path).images]
        return ListedImages(path, official.image_folder(self._split_name(path)), names, images=self.options.images)

    def _other_listings(self, own: Path) -> Iterator[ListedImages]:
        with suppress(DatasetError):  # reported when that stage is needed
            yield from (self._listing(path) for path in self._in_use() if path != own)

    def _split_name(self, path: Path) -> str:
        """From the file's name or, if that tells no stage, from a folder that it is in."""
        name = re.sub(f"^(instances|image_info|{_KEYPOINT_FILE})_", "", path.stem)
        if name in (MINIVAL, REST_OF_VAL):
            return name
        above = path.parent.relative_to(self.files.root).parts if self.files.root in path.parents else ()
        return next(filter(stages.stage_of, [name, *reversed(above)]), name)

    def _files_in(self, folder: Path) -> list[Path]:
        """Keypoint files repeat some objects of the others, so either kind is read only if the other is not."""
        paths = self.files.in_folder(folder, (".json",))
        if len(paths) > _MOST_FILES:
            return []
        found = [path for path in map(Path, paths) if not _OTHER_TASKS.match(path.name) and self._is_coco(path)]
        with_keypoints = [path for path in found if path.name.startswith(_KEYPOINT_FILE)]
        unlabelled = [path for path in found if path.name.startswith("image_info")]
        others = [path for path in found if path not in with_keypoints]
        if with_keypoints and (Labels.KEYPOINTS in self.wanted or others == unlabelled):
            return with_keypoints + unlabelled
        return others

    def _is_coco(self, path: Path) -> bool:
        """By its ends, without parsing gigabytes. A file of predictions is a list."""
        ends = self.files.peek(path)
        return not ends.lstrip().startswith("[") and bool(_SIGNATURE.search(ends))

    @cached_property
    def _paths(self) -> dict[str, Path]:
        """The files by split: `instances_val2017.json` is `val2017`, and `valid/x.json` is `valid`."""
        root = self.files.root
        if self.files.root_is_file:
            return {stages.WHOLE: root} if root.suffix.lower() == ".json" else {}
        names = {path: self._split_name(path) for path in self.files.gather(self._files_in)}
        uses = Counter(names.values())
        return {name if uses[name] == 1 else path.relative_to(root).as_posix(): path for path, name in names.items()}
