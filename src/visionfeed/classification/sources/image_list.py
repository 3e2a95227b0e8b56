"""Lists and tables of images and their labels."""

import re
from dataclasses import dataclass

from visionfeed.classification.projection import ClassificationFormat
from visionfeed.classification.record import ClassificationRecord
from visionfeed.classification.sources.class_folders import ClassFolders
from visionfeed.core.listing.table_source import TableSource
from visionfeed.errors import DatasetError, require
from visionfeed.formats import stages
from visionfeed.formats.files import Files
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.readers.tables.labels import LabelTables

_STORAGE_WORDS = {"images", "imgs", "jpg", "jpeg", "png", "data", "part", "batch"}


@dataclass(frozen=True, kw_only=True)
class ImageList(TableSource[ClassificationRecord], ClassificationFormat, reader=LabelTables):
    """A list, table or DataFrame with an image and its label (a number or a name) on each row, such as `train.txt`.

    `columns` takes `image`, `label`, `split` and `group`. For one-hot columns, `label` is a list of them.
    `labels` in its place makes the data multi-label: it names a column of tags, or a list of many-hot columns.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        has_both = {"label", "labels"} <= set(self.columns or ())
        require(not has_both, "columns", self.columns, "given either label or labels")

    @classmethod
    def _match(cls, files: Files) -> LayoutMatch:
        """A training list of paths and labels comes before class folders, and any other table after them."""
        match = super()._match(files)
        if match != LayoutMatch.FALLBACK:
            return match
        return LayoutMatch.NONE if _has_class_folders(files) else LayoutMatch.GENERAL


def _has_class_folders(files: Files) -> bool:
    """Folders such as `train_images` or `part_1` only store the images."""
    if not ClassFolders._match(files):
        return False
    try:
        names = ClassFolders(files.root)._seeing(files).class_names()
    except DatasetError:
        return False
    subjects = {_subject(name) for name in names if not stages.folder_stage(name)}
    return len(subjects - {""}) > 1


def _subject(folder: str) -> str:
    """What a folder's name says besides how its images are stored: `cat` for `cat_images`, and nothing for `part_1`."""
    words = re.findall(r"[^\W\d_]+", folder.lower())
    if _STORAGE_WORDS.isdisjoint(words):
        return folder
    return " ".join(word for word in words if word not in _STORAGE_WORDS and not stages.stage_of(word))
