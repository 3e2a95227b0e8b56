"""The two usual arrangements of a format: a label file for each image, or one file for many."""

import os
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from visionfeed.errors import DatasetError
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.files import pairing
from visionfeed.formats.files.names import folder_of, is_for_derived_images, loosely, relative_id, stem
from visionfeed.formats.files.resolving import ListedImages, follow, resolve
from visionfeed.formats.garbage_collection import collector_paused
from visionfeed.formats.instances import with_named_objects
from visionfeed.formats.reader import ImageOptions, LayoutMatch, Reader

FILES_PEEKED = 20  # in one folder, to tell a format
_PEEKED_BYTES = 4096


class LabelFiles(Reader[ImageOptions]):
    """What both share. Splits are folders, or else lists such as `train.txt`."""

    suffixes: ClassVar[tuple[str, ...]]
    signature: ClassVar[str]  # a regular expression that both ends of such a file fit, and no other file's
    rank: ClassVar[LayoutMatch] = LayoutMatch.GENERAL
    options_type = ImageOptions

    def is_label_file(self, path: str | Path) -> bool:
        return bool(re.search(self.signature, self.files.peek(path, _PEEKED_BYTES)))

    def _missing(self) -> DatasetError:
        return self.not_found(f"{type(self).__name__}'s {self.suffixes[0]} files")


class FilePerImage(LabelFiles):
    """Each image has a label file of its name, in any folder. An image without one is unlabelled."""

    @abstractmethod
    def read(self, path: str) -> Annotated:
        """The labels in one file, or a DatasetError that is raised. The id, the image and the file are filled in."""

    def match(self) -> LayoutMatch:
        return self.rank if any(self.first_files()) else LayoutMatch.NONE

    def first_files(self) -> Iterator[str]:
        """The label files among the first few files of each folder."""
        for folder in self.files.each_folder(self.files.root):
            yield from filter(self.is_label_file, self.files.in_folder(folder, self.suffixes)[:FILES_PEEKED])

    def splits(self) -> Collection[str]:
        return self.pairs.keys()

    def labelled_splits(self) -> Iterable[str]:
        return pairing.labelled_splits(self.pairs)

    def items(self, split: str) -> Iterator[Item]:
        for pair in self.pairs[split]:
            yield pair if isinstance(pair, DatasetError) else self.item(relative_id(pair[0], self.files.top), *pair)

    def every_item(self) -> Iterator[Annotated]:
        for path in self.label_files:
            if isinstance(item := self.read_ahead(path), Annotated):
                yield item

    def item(self, name: str, image: str, label_file: str | None) -> Annotated | DatasetError:
        if label_file is None:
            return Annotated(id=name, image=image, passed_over=folder_of(image) in self._annotated_folders)
        item = self._read_ahead.pop(label_file, None) or self._attempt(label_file)
        if isinstance(item, Annotated):
            item.id, item.image, item.file = name, image, label_file
        return item

    def read_ahead(self, path: str) -> Annotated | DatasetError:
        """The result is kept until its split is listed, so that the file is read only once."""
        if path not in self._read_ahead:
            self._read_ahead[path] = self._attempt(path)
        return self._read_ahead[path]

    @cached_property
    def pairs(self) -> pairing.Splits:
        return pairing.pair_by_split(self.files.root, self.photos(self.label_files), self.label_files)

    @cached_property
    def label_files(self) -> list[str]:
        """A file that is named after an image counts unseen, so that a damaged one is reported."""
        names = {name for image in self.images for name in (stem(image), os.path.basename(image))}
        paths = self.files.walk(self.files.root, self.suffixes)
        if found := [path for path in paths if stem(path) in names or self.is_label_file(path)]:
            return found
        raise self._missing()

    @cached_property
    def images(self) -> list[str]:
        root, named = self.files.root, self.options.images
        folder = follow(self.files, root, named or "")
        images = list(self.files.walk(folder)) if folder else []
        if named and not images:
            cause = f"has no images in {named!r}; it holds {self.files.describe(root)}"
            raise DatasetError(root, cause, "Correct images=...", "layout")
        return images

    def photos(self, label_files: Iterable[str]) -> list[str]:
        """The images without masks and previews. A folder's name is no sign of those if the label files' has it too."""
        shared = {part for folder in set(map(folder_of, label_files)) for part in Path(folder).parts}
        shared.update(Path(self.options.images or "").parts)
        folders = set(map(folder_of, self.images))
        derived = {folder for folder in folders if any(map(is_for_derived_images, set(Path(folder).parts) - shared))}
        return [image for image in self.images if folder_of(image) not in derived] if derived else self.images

    def _attempt(self, path: str) -> Annotated | DatasetError:
        try:
            return self.read(path)
        except DatasetError as error:
            return error

    @cached_property
    def _read_ahead(self) -> dict[str, Annotated | DatasetError]:
        return {}

    @cached_property
    def _annotated_folders(self) -> set[str]:
        pairs = (pair for pairs in self.pairs.values() for pair in pairs if isinstance(pair, tuple))
        return {folder_of(image) for image, label_file in pairs if label_file}


class FileOfImages(LabelFiles):
    """One file, or one for each split or task, lists images with their labels."""

    any_region: ClassVar[str] = "(?!)"  # if it holds classes too: a regular expression that a file with objects fits

    @abstractmethod
    def read(self, path: Path) -> Iterable[tuple[str | None, Item]]:
        """Each image after its split, which is None unless the file names one.

        `image` is the path as it is listed. It is resolved, and the id and the file are filled in.
        """

    def match(self) -> LayoutMatch:
        """Beside objects, the labels of whole images are mostly remarks, and no classes."""
        has_objects = (re.search(self.any_region, self.files.peek(path)) for path in self.label_files)
        are_remarks = Labels.CLASSES in self.wanted and any(has_objects)
        return self.rank if self.label_files and not are_remarks else LayoutMatch.NONE

    def splits(self) -> Collection[str]:
        return self._items.keys()

    def labelled_splits(self) -> Iterable[str]:
        return self.splits()

    def items(self, split: str) -> Iterable[Item]:
        return self._items[split]

    @cached_property
    def label_files(self) -> list[Path]:
        """The nearest ones."""
        if self.files.root_is_file:
            return [self.files.root] if self.is_label_file(self.files.root) else []
        return self.files.gather(self._label_files_in)

    def images_called(self, name: str) -> list[str]:
        """The photos in any folder that have this file name, for a tool that forgets where they came from."""
        return self._images_by_name.get(_plain_name(name), [])

    @cached_property
    def _images_by_name(self) -> dict[str, list[str]]:
        top = follow(self.files, self.files.top, self.options.images or "") or self.files.top
        images = defaultdict(list)
        for path in self.files.walk(top):
            if not any(map(is_for_derived_images, folder_of(path).removeprefix(str(top)).split(os.sep))):
                images[_plain_name(path)].append(path)
        return images

    def _label_files_in(self, folder: Path) -> list[str]:
        """Among a file for each image, only one with the usual name is noticed."""
        paths = self.files.in_folder(folder, self.suffixes)
        usual = [os.path.join(folder, f"annotations{suffix}") for suffix in self.suffixes]
        has_any = any(map(self.is_label_file, [*paths[:FILES_PEEKED], *filter(self.files.is_file, usual)]))
        return list(filter(self.is_label_file, paths)) if has_any else []

    @cached_property
    @collector_paused()
    def _items(self) -> dict[str, list[Item]]:
        if not self.label_files:
            raise self._missing()
        parts: dict[tuple[Path, str], list[Item]] = defaultdict(list)
        for file in self.label_files:
            of_file = self.split_in_path(file)
            for split, item in self.read(file):
                parts[file, split or of_file].append(item)
        listings = []
        for (file, split), items in parts.items():
            names = [item.image for item in items if isinstance(item, Annotated)]
            listings.append(ListedImages(file, split, names, images=self.options.images))

        splits: dict[str, list[Item]] = defaultdict(list)
        first_files: dict[str, dict[str, Path]] = defaultdict(dict)  # by split: the file that has listed each image
        for listing, items in zip(listings, parts.values(), strict=True):
            images = iter(resolve(self.files, listing, partial(_all_but, listing, listings)))
            for item in items:
                split = listing.split
                if isinstance(item, Annotated):
                    image = next(images)
                    if split == stages.WHOLE and isinstance(image, str):
                        split = stages.split_within(self.files.top, folder_of(image))
                    item = self._placed(item, image, listing.file, first_files[split])
                splits[split].append(item)
        if len(splits) > 1 and not any(isinstance(item, Annotated) for item in splits.get(stages.WHOLE, ())):
            unplaced = splits.pop(stages.WHOLE, [])  # problems without an image to tell their split
            splits["train" if "train" in splits else next(iter(splits))] += unplaced
        return with_named_objects(splits)

    def _placed(self, item: Annotated, image: str | DatasetError, file: Path, first_files: dict[str, Path]) -> Item:
        if isinstance(image, DatasetError):
            return image
        if image in first_files:
            cause = f"lists {image}, which {first_files[image]} has listed already"
            return DatasetError(file, cause, "Give one such file as the root, or export all images into one")
        first_files[image] = file
        item.id, item.image, item.file = relative_id(image, self.files.top), image, str(file)
        return item

    def split_in_path(self, file: Path) -> str:
        """As in `train/annotations.xml` or `annotations_val.xml`."""
        return stages.stage_of(file.stem) or stages.split_of(self.files.top, str(file.parent))


def _plain_name(path: str) -> str:
    """A file's name as a web application would store it, without spaces and brackets."""
    return re.sub(r"[^-\w.]", "", loosely(os.path.basename(path)).replace(" ", "_"))


def _all_but(listing: ListedImages, listings: list[ListedImages]) -> list[ListedImages]:
    return [other for other in listings if other is not listing]
