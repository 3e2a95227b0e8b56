"""Formats that are not read: how to tell each one, and what to do about it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from visionfeed import storage
from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import ANY_SUFFIX, stem
from visionfeed.formats.text import peek
from visionfeed.storage.archive import SUFFIXES as ARCHIVE_SUFFIXES

_MOST_FOLDERS = 200
_FILES_OPENED = 5  # for one format in one folder
_MASK_ENDING = re.compile(r"[_-](mask|label|gt|seg|ann)\w*$", re.IGNORECASE)

HAS_IMAGES = r'bytes|"_type": ?"(Image|Array[23]D)"|\Aversion https://git-lfs'  # in a parquet file's footer
_NO_IMAGES = rf"(?s)\A(?!.*?(?:{HAS_IMAGES}))"

_TO_COCO = "Export the annotations as COCO JSON, or write a source for them"
_TO_IMAGES = "Save the pictures as PNG or JPEG files"
_TO_DATASET = f"{_TO_IMAGES}, or give the DataModule a dataset that reads them, such as torchvision's"
_TO_MASKS = "Save each mask as a PNG file in masks/, under the name of its image"


class Format(NamedTuple):
    description: str
    remedy: str
    file_name: str  # a regular expression for the end of the name
    content: str = ""  # a regular expression that is searched at both ends of the file
    named_as_image: bool = False  # whether an image must have the same stem


ANNOTATIONS = (
    Format("a project of VIA 3", _TO_COCO, r"\.json", r'"vid"\s*:'),
    Format("Label Studio's JSON-MIN", "Export the project as JSON", r"\.json", r'"annotation_id"\s*:'),
    Format("COCO's panoptic JSON", _TO_MASKS, r"\.json", r'"segments_info"\s*:'),
    Format("Supervisely JSON", _TO_COCO, r"\.json", r'"exterior"\s*:'),
    Format("Scalabel JSON, as BDD100K has it", _TO_COCO, r"\.json", r'"(box2d|poly2d)"\s*:'),
    Format("VoTT JSON", _TO_COCO, r"\.(json|vott)", r'"boundingBox"\s*:\s*\{'),
    Format("a SageMaker manifest", _TO_COCO, r"\.(manifest|jsonl?)", r'"source-ref"\s*:'),
    Format("GeoJSON or a shapefile", _TO_MASKS, r"\.(geojson|shp)"),
    Format(
        "a table of run-length encoded (RLE) masks",
        _TO_MASKS,
        r"\.[ct]sv",
        r"(?i)\A.*(encoded_?pixels|(?<![a-z])rle(?![a-z]))|[,;\t]\"?(\d+ \d+ ){2,}\d+ \d+",
    ),
    Format("a mask or annotation in MATLAB's .mat format", _TO_MASKS, r"\.mat", named_as_image=True),
    Format("a mask or annotation as a NumPy array", _TO_MASKS, r"\.np[yz]", named_as_image=True),
)
PICTURES = (
    Format("a HEIC picture", _TO_IMAGES, r"\.hei[cf]"),
    Format("a DICOM image", _TO_IMAGES, r"\.(dcm|dicom)"),
    Format("a camera's raw picture", _TO_IMAGES, r"\.(dng|cr[23]|nef|arw|raf|orf|rw2)"),
    Format("a JPEG XL picture", _TO_IMAGES, r"\.jxl"),
)
ARCHIVES = (
    Format("a 7z, RAR or Zstandard archive", "Unpack it, and give the folder", r"\.(7z|rar|zst)"),
    Format("a part of a split zip archive", "Unpack it, and give the folder", r"\.(z01|zip\.001)"),
)
UNNAMED = (
    Format(
        "an archive inside the folder",
        "Unpack it, or give its path as the dataset or as the source's `images`",
        f"({'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})",
    ),
)
TABLES = (
    Format("an Arrow table", "Give the DataModule what datasets.load_from_disk makes of it", r"\.(arrow|feather)"),
    Format("a Parquet table without images", "Name it as train=pandas.read_parquet(...)", r"\.parquet", _NO_IMAGES),
    Format("a TFRecord file", _TO_IMAGES, r"\.(tfrec|tfrecords?|record)(-\d+-of-\d+)?"),
)
VOLUMES = (
    Format("a NIfTI volume", "Save its slices as PNG files", r"\.nii(\.gz)?"),
    Format("a NRRD or MetaImage volume", "Save its slices as PNG files", r"\.(nrrd|mh[ad])"),
)
CONTAINERS = (
    Format("a whole-slide image", "Save its tiles as PNG or JPEG files", r"\.(svs|ndpi|mrxs)"),
    Format("a video", "Save its frames as images: ffmpeg -i VIDEO %06d.png", r"\.(mp4|avi|mov|mkv|webm|mpe?g|m4v)"),
    Format("an LMDB or RecordIO database", _TO_DATASET, r"\.(l?mdb|rec)"),
    Format("a file of MNIST's or CIFAR's packed images", _TO_DATASET, r"(idx3-ubyte(\.gz)?|data_batch_1(\.bin)?)"),
    Format("an HDF5 file", _TO_DATASET, r"\.(h5|hdf5?)"),
    Format("a NumPy array", _TO_IMAGES, r"\.np[yz]"),
)


def refuse_unsupported_root(root: StrPath) -> None:
    """Raises if a dataset's path is a file of a format that is not read."""
    path = str(storage.absolute(root))
    if storage.is_file(path):
        for error in _errors(ANNOTATIONS + ARCHIVES + TABLES + VOLUMES + CONTAINERS, [[path]], set()):
            raise error


def find_unsupported(root: Path) -> DatasetError | None:
    """What most likely keeps a folder from being read. Beside images, a video or a model's weights explain nothing."""
    files = Files(root)
    folders = list(islice(files.nearest_first(), _MOST_FOLDERS))
    image_names = {stem(image) for folder in folders for image in files.in_folder(folder)}
    beside_images = ANNOTATIONS + PICTURES + TABLES + VOLUMES + ARCHIVES + UNNAMED
    alone = PICTURES + TABLES + VOLUMES + CONTAINERS + ARCHIVES + UNNAMED + ANNOTATIONS
    formats = beside_images if image_names else alone
    return next(_errors(formats, [files.in_folder(folder, ANY_SUFFIX) for folder in folders], image_names), None)


def explained(error: DatasetError) -> DatasetError:
    """An error about a folder, together with the unread format in it that is the likely reason."""
    unread = find_unsupported(Path(error.path))
    if unread is None:
        return error
    cause = f"{error.cause}; {os.path.relpath(unread.path, error.path)} {unread.cause}"
    return DatasetError(error.path, cause, f"{unread.remedy}. Otherwise: {error.remedy}", error.kind)


def _errors(formats: Iterable[Format], folders: list[Sequence[str]], image_names: set[str]) -> Iterator[DatasetError]:
    """`folders` has the paths in each folder."""
    for kind in formats:
        ending = re.compile(rf"{kind.file_name}$", re.IGNORECASE)
        for paths in folders:
            for path in islice(filter(ending.search, paths), _FILES_OPENED):
                has_image = _MASK_ENDING.sub("", stem(path)) in image_names
                if (has_image or not kind.named_as_image) and re.search(kind.content, peek(path)):
                    yield DatasetError(path, f"is {kind.description}, which is not read", kind.remedy, "layout")
