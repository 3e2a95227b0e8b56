"""YOLO labels, as Ultralytics, Roboflow, Darknet, CVAT, Label Studio and labelImg keep them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import multimode

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.classes import fold, union
from visionfeed.formats.files.names import relative_id
from visionfeed.formats.keypoints import Pairs, numbered
from visionfeed.formats.reader import LayoutMatch, Options, Reader
from visionfeed.formats.readers.yolo import descriptions, label_files
from visionfeed.formats.readers.yolo.descriptions import Names
from visionfeed.formats.readers.yolo.label_files import rows_in
from visionfeed.formats.readers.yolo.label_folders import LabelFinder, not_yet_labelled
from visionfeed.formats.tables.class_files import moved_names, read_class_names

_SAMPLE_FILES = 200  # which show what a dataset's long rows are
_SAMPLE_IMAGES = 2000  # among which those are looked for


@dataclass(frozen=True, kw_only=True)
class YOLOOptions(Options):
    """YOLO's arguments.

    Args:
        classes: The dataset's class names in the order wanted; or new names, by their number in the label files.
            Default: those that the dataset lists.
        labels: The name of the label folders, if it is not a usual one.
        keypoints: Whether long rows are boxes with keypoints, or else polygons. Default: as the files show.
    """

    labels: str | None = None
    keypoints: bool | None = None


class YOLO(Reader[YOLOOptions]):
    """Described by `data.yaml`, Darknet's `obj.data` or `classes.txt`. An image without a label file has no objects."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.KEYPOINTS | Labels.CORNERS
    options_type = YOLOOptions
    fills_boxes = False  # four points may be either

    def match(self) -> LayoutMatch:
        is_described = bool(descriptions.config_files(self.files))
        if Labels.SHAPES not in self.wanted and is_described:
            return LayoutMatch.UNUSABLE if label_files.name_their_classes(self.files) else LayoutMatch.GENERAL
        if self.files.root_is_file and not is_described:
            return LayoutMatch.NONE
        images = self.files.walk(self.files.top)
        finder = LabelFinder(self.files, self.files.top, None)
        if Labels.SHAPES not in self.wanted:
            return LayoutMatch.FALLBACK if finder.has_any(images) else LayoutMatch.NONE
        found = finder.find(list(islice(images, _SAMPLE_IMAGES)))
        lengths = {len(row.values) for row in rows_in(self.files, islice(found.values(), _SAMPLE_FILES))}
        if any(length >= 6 and length % 2 == 0 for length in lengths):
            return LayoutMatch.WORKING_FILES
        return LayoutMatch.UNUSABLE if 4 in lengths and is_described else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return self._config.split_paths.splits or self._folder_splits

    def classes(self) -> Sequence[str]:
        listed = list(self._names.values())  # which refuses `classes` that do not fit
        return union([self.options.classes or listed])

    def class_ids(self, split: str | None) -> Mapping[str, int | str]:
        return {name: number for number, name in self._names.items()}

    def keypoint_names(self) -> Sequence[str]:
        """Unless the description gives their number, most objects show it."""
        shape, names, _ = self._config.pose or ([], [], [])
        if not shape:
            objects = (it for item in islice(self.every_item(), _SAMPLE_IMAGES) for it in item.objects or ())
            shape = multimode(len(it.keypoints) // 3 for it in objects if it.keypoints) or [0]
        return names if len(set(names)) == len(names) == shape[0] else numbered(shape[0])

    def flip_pairs(self) -> Pairs | None:
        if not self._config.pose or not (order := self._config.pose.flip_order):
            return None
        names = self.keypoint_names()
        places = list(range(len(names)))
        if sorted(order) != places or [order[other] for other in order] != places:
            cause = f"has a flip_idx that does not swap its {len(names)} keypoints in pairs"
            raise DatasetError(self._config.path, cause, "Give each point the number of its mirror image, or its own")
        return [(names[one], names[other]) for one, other in enumerate(order) if one < other]

    def own_name(self, split: str) -> str:
        """A folder of images that the description omits may be named too."""
        is_folder = split.lower() not in stages.USUAL_NAMES and self.files.in_folder(self.files.top / split)
        return split if is_folder else super().own_name(split)

    def reads(self, file: Path) -> bool:
        """A list of paths stands for itself."""
        images = self._config.split_paths.images_in(file)
        return any(isinstance(image, DatasetError) or self.files.is_file(image) for image in images)

    def items(self, split: str) -> Iterator[Item]:
        listed = self._listed(split)
        images = [image for image in listed if isinstance(image, str)]
        yield from (error for error in listed if isinstance(error, DatasetError))
        found = self._finder.find(images)
        per_point = self._config.pose.shape[1:2] if self._config.pose else []
        labels = label_files.LabelReader(self.files, self._names, self._has_keypoints(found.values()), *per_point)
        unlabelled = not_yet_labelled(images, found) if found else set(images)
        top = str(self._config.folder)
        for image in images:
            item = Annotated(id=relative_id(image, top), image=image, relative=True)
            try:
                if image in found:
                    item.file = found[image]
                    item.objects = labels.read(item.file)
                elif image not in unlabelled:
                    item.objects = []
                yield item
            except DatasetError as error:
                yield error
        yield from self._finder.unused(images, found, strict=split not in self.splits_of("test"))
        yield from self._finder.orphans(found)

    def doubts(self) -> Iterator[DatasetError]:
        listed = (image for split in self.default_splits("train") for image in self._listed(split))
        images = [image for image in listed if isinstance(image, str)]
        first = list(self._finder.find(images[:_SAMPLE_FILES]).values())
        is_blank = self.files.is_blank
        if first and all(map(is_blank, first)) and all(map(is_blank, self._finder.find(images).values())):
            cause = "is empty, as are all label files for training. CVAT's YOLO 1.1 leaves out polygons and masks"
            remedy = f"Export them as COCO or CVAT for images. If there are none, write {self.source_line()}"
            yield DatasetError(first[0], cause, remedy)

    def _listed(self, split: str) -> Sequence[str | DatasetError]:
        paths = self._config.split_paths
        if named := self.files.named(split):
            return paths.images_in(named)
        if split not in self.splits():
            return list(self.files.walk(self.files.top / split))
        return list(paths.images(split)) if paths.splits else self._folder_splits[split]

    def _has_keypoints(self, paths: Iterable[str]) -> bool | None:
        """None if there is no sign of any."""
        if self.options.keypoints is not None:
            return self.options.keypoints
        if self._config.pose:
            return True
        rows = list(rows_in(self.files, islice(paths, _SAMPLE_FILES)))
        if any(label_files.has_visibility_flags(row.values) for row in rows):
            lengths = {len(row.values) for row in rows if len(row.values) > 4}
            return True if len(lengths) == 1 else None  # among polygons, each row speaks for itself
        if label_files.resemble_keypoints(rows):
            if Labels.KEYPOINTS in self.wanted:
                return True
            row = next(row for row in rows if len(row.values) > 4)
            cause = f"line {row.line}, like the other long rows, may be a box with its keypoints or a polygon"
            raise DatasetError(row.path, cause, "Write keypoints=True for boxes, or keypoints=False for polygons")
        return None

    @cached_property
    def _names(self) -> Names:
        """Given classes are matched to the listed ones by name. Where no name changes its number, they rename them."""
        listed, given = self._config.names, self.options.classes
        if not given and not listed:
            remedy = f"Write {self.source_line(classes=[...])}, or add classes.txt"
            cause = "has no data.yaml, obj.names or classes.txt to name its classes"
            raise DatasetError(self.files.root, cause, remedy, "layout")
        if not given:
            return listed
        spellings = list(listed.values())  # `K` and `k` may be two classes
        is_reordered = given != spellings and sorted(given) == sorted(spellings)
        if not is_reordered and not moved_names(given, listed):
            return dict(enumerate(given))
        known = set(map(fold, given))
        if missing := [name for name in spellings if fold(name) not in known]:
            cause = f"numbers its classes as {examples(spellings, 8)}; `classes` lacks {examples(missing)}"
            remedy = "Leave out `classes`. Choose among them with keep_classes=[...], or rename with class_map={...}"
            raise DatasetError(self._config.names_file or self._config.path, cause, remedy, "unknown class")
        return listed

    def _read_names(self, path: Path) -> Names:
        def highest_class() -> int:
            given = self.options.classes
            return len(given) - 1 if given else max(self._class_numbers(), default=0)

        return read_class_names(self.files, path, highest_class, uses_zero=lambda: 0 in self._class_numbers())

    def _class_numbers(self) -> Iterator[int]:
        top = self.files.top
        found = LabelFinder(self.files, top, self.options.labels).find(list(self.files.walk(top)))
        return (int(row.number) for row in rows_in(self.files, found.values()) if row.number.is_integer())

    @cached_property
    def _config(self) -> descriptions.Config:
        return descriptions.read_config(self.files, self._read_names)

    @cached_property
    def _finder(self) -> LabelFinder:
        finder = LabelFinder(self.files, self._config.folder, self.options.labels)
        finder.require_named_folder()
        return finder

    @cached_property
    def _folder_splits(self) -> dict[str, list[str]]:
        splits = stages.group_by_split(self._config.folder, self.files.walk(self._config.folder))
        if not splits:
            raise self.not_found("images with YOLO label files of the same names")
        return splits
