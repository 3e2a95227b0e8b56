"""PASCAL VOC (Everingham et al.), and VOC XML as labelImg, CVAT and Roboflow save it."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from visionfeed.errors import DatasetError
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.arrangements import FilePerImage
from visionfeed.formats.classes import fold, union
from visionfeed.formats.files import Files, pairing
from visionfeed.formats.files.names import by_stem, relative_id, stem
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.readers.voc import lists, object_masks
from visionfeed.formats.readers.voc.annotation import read_voc
from visionfeed.formats.readers.voc.official import USUAL_SPLITS, VOC_CLASSES

_FILES_TO_TELL_VOC = 200


class VOC(FilePerImage):
    """`VOCdevkit/`, with splits such as `2007/trainval`; or any folders of images and XML files of the same names."""

    holds = Labels.BOXES | Labels.CORNERS
    suffixes = (".xml",)
    signature = r"<annotation[\s>]"

    def match(self) -> LayoutMatch:
        return LayoutMatch.NAMED if self._year_lists else super().match()

    def read(self, path: str) -> Annotated:
        return read_voc(self.files, path)

    def item(self, name: str, image: str, label_file: str | None) -> Annotated | DatasetError:
        item = super().item(name, image, label_file)
        mask = self._object_masks and self._object_masks.get(_year_and_stem(image))
        if mask and isinstance(item, Annotated) and item.objects:
            try:
                object_masks.add_masks(item.objects, mask)
            except DatasetError as error:
                return error
        return item

    def listed_classes(self) -> Sequence[str]:
        labelmap = self.files.nearest("labelmap.txt")
        if labelmap and (names := lists.labelmap_names(self.files, labelmap)):
            return union([[name for name in names if fold(name) != "background"]])
        return VOC_CLASSES if self._year_lists and self._has_only_voc_classes() else ()

    def splits(self) -> Collection[str]:
        return lists.without_class_lists(self._year_lists) or self._loose_lists or super().splits()

    def labelled_splits(self) -> Iterable[str]:
        return () if self._year_lists or self._loose_lists else super().labelled_splits()

    def default_splits(self, stage: str) -> Sequence[str]:
        is_usual = "train" in self.chosen or not self._year_lists.keys().isdisjoint(USUAL_SPLITS["train"])
        if self._year_lists and is_usual:
            return [split for split in USUAL_SPLITS[stage] if split in self._year_lists]
        return super().default_splits(stage)

    def own_name(self, split: str) -> str:
        if not self._year_lists:
            return super().own_name(split)
        names = [split, f"{min(self._years)}/{split}"] if len(self._years) == 1 else [split]
        for name in names:
            if name in self._year_lists:
                return name
        raise stages.no_split(self.files.root, split, self.splits())

    def reads(self, file: Path) -> bool:
        """A list may name any image, and not only those of the dataset's own lists."""
        return bool(self._year_lists or self._loose_lists)

    def items(self, split: str) -> Iterator[Item]:
        listed = self.files.named(split) or self._year_lists.get(split) or self._loose_lists.get(split)
        if listed is None:
            yield from super().items(split)
        elif self._year_lists:
            yield from self._in_years(listed)
        else:
            for pair in lists.listed_pairs(self.files, self.pairs, listed):
                yield pair if isinstance(pair, DatasetError) else self.item(self._id(pair[0]), *pair)

    @cached_property
    def label_files(self) -> list[str]:
        if not self._year_lists:
            return super().label_files
        folders = [folder / "Annotations" for folders in self._years.values() for folder in folders]
        return [path for folder in folders for path in self.files.walk(folder, self.suffixes)]

    def _id(self, image: str) -> str:
        return stem(image) if self._loose_lists else relative_id(image, self.files.root)

    def _in_years(self, list_file: Path) -> Iterator[Item]:
        """2007 and 2012 share no names, but users' own data in those folders may. So an image stays in its year."""
        own = [folders for folders in self._years.values() if not set(folders).isdisjoint(list_file.parents)]
        years = own or list(self._years.values())
        found = {name: pair for folders in years for name, pair in self._pairs_in(folders)}
        may_lack_labels = "test" in list_file.stem
        for name in lists.read_ids(self.files, list_file):
            image, xml = found.get(name) or (f"{years[0][0]}/{self._image_folder}/{name}.jpg", None)
            if xml is None and may_lack_labels:
                yield Annotated(id=name, image=image)
            else:  # reading an absent file reports it
                yield self.item(name, image, xml or f"{Path(image).parents[1]}/Annotations/{name}.xml")

    def _pairs_in(self, folders: list[Path]) -> Iterator[tuple[str, pairing.Pair]]:
        """By their names, in the folders of one year."""
        images = by_stem(path for folder in folders for path in self.files.in_folder(folder / self._image_folder))
        xmls = by_stem(path for folder in folders for path in self.files.in_folder(folder / "Annotations", (".xml",)))
        for name, xml in xmls.items():
            yield name, (images.pop(name, "") or os.path.join(folders[0], self._image_folder, f"{name}.jpg"), xml)
        yield from ((name, (image, None)) for name, image in images.items())

    def _has_only_voc_classes(self) -> bool:
        """Many people keep data of their own in a folder called VOC2007."""
        some = map(self.read_ahead, self.label_files[:: len(self.label_files) // _FILES_TO_TELL_VOC + 1])
        names = {name for item in some if isinstance(item, Annotated) for name in item.names(Labels.BOXES)}
        return set(map(fold, names)) <= set(VOC_CLASSES)

    @property
    def _image_folder(self) -> str:
        return self.options.images or "JPEGImages"

    @cached_property
    def _years(self) -> dict[str, list[Path]]:
        return lists.year_folders(self.files)

    @cached_property
    def _year_lists(self) -> dict[str, Path]:
        return self._lists(lists.image_sets)

    @cached_property
    def _loose_lists(self) -> dict[str, Path]:
        return self._lists(lists.loose_image_sets)

    def _lists(self, of_kind: Callable[[Files, str], dict[str, Path]]) -> dict[str, Path]:
        """Only some of VOC's images have masks, and they have lists of their own."""
        of_masks = of_kind(self.files, "Segmentation") if self._object_masks else {}
        return of_masks or of_kind(self.files, "Main")

    @cached_property
    def _object_masks(self) -> dict[tuple[str, str], str]:
        if Labels.SHAPES not in self.wanted:
            return {}
        places = [folder for folders in self._years.values() for folder in folders]
        folders = [place / object_masks.FOLDER for place in places or self.files.holding(object_masks.FOLDER)]
        return {_year_and_stem(path): path for folder in folders for path in self.files.in_folder(folder)}


def _year_and_stem(path: str) -> tuple[str, str]:
    """The name of the folder that has both `JPEGImages` and `SegmentationObject`, and the file's."""
    return Path(path).parents[1].name, stem(path)
