"""The evaluation batch of a few images that belong to no dataset. All that a call makes ends with it."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from visionfeed import storage
from visionfeed.core.lightning.loaders import collate_for
from visionfeed.core.lightning.pixel_values import PixelValues
from visionfeed.core.listing.index import Index
from visionfeed.core.loading.batch_maker import batch_arrays
from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.delivery import Recycler, deliver
from visionfeed.core.samples.bands import holds_bands
from visionfeed.core.samples.bit_depth import has_16_bit_images
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.step import BatchIndices, Step
from visionfeed.core.samples.tiles import with_tile
from visionfeed.errors import BadArgument, DatasetError, require
from visionfeed.formats.entries import BadEntry
from visionfeed.formats.rows import values
from visionfeed.imaging.bands import Bands
from visionfeed.storage import memory

Views = dict[str, object]  # one sample's pictures, by their names in messages

_calls = itertools.count()
_transforming = threading.Lock()  # a transform is seeded through the global generators
_measuring = threading.Lock()


def preprocess(dm: PixelValues[Any], images: Iterable[Any]) -> Batch:
    samples = _samples(images, dm.task_description.views)
    given = _GivenPictures()
    try:
        dataset = _set_of(dm, samples, given)
        positions = range(len(dataset))
        with _transforming if dataset.transform else nullcontext():
            indices = BatchIndices(Step(indices=positions, slots=positions))
            arrays = batch_arrays(dataset, collate_for(dm, dataset), indices, skipped=[])
    except DatasetError as error:
        raise DatasetError(error.path.removeprefix(given.folder), error.cause, error.remedy, error.kind) from None
    return deliver(arrays, dataset.recipe, dm.compact, torch.device(dm.device or "cpu"), Recycler())


class _GivenPictures(memory.Memory):
    """The storage of one call's pictures. It is mounted for as long as it lives."""

    def __init__(self) -> None:
        root = os.path.join(memory.ROOT, f"call-{next(_calls)}")
        self.folder = os.path.join(root, "")
        self._contents: dict[str, memory.Content] = {}
        storage.mount(root, self)

    def path_of(self, name: str, value: object, convert: Callable[[object], values.Picture]) -> str:
        try:
            picture = convert(value)
        except BadEntry as error:
            cause, remedy = error.args
            raise DatasetError(name, cause, remedy, "bad item") from None
        if isinstance(picture, str):
            return _located(picture)
        self._contents[self.folder + name] = picture
        return self.folder + name

    def content(self, path: str) -> memory.Content:
        return self._contents[path]

    def is_file(self, path: str) -> bool:
        return path in self._contents


def _samples(images: Iterable[Any], keys: tuple[str, ...]) -> list[Views]:
    is_list = isinstance(images, Iterable) and not isinstance(images, str | bytes | bytearray | Mapping)
    if not is_list or getattr(images, "ndim", 4) < 4:
        raise BadArgument(f"images is one {type(images).__name__}. Write [image], or list(images) for a stack of them")
    samples = [_views(image, f"images[{position}]", keys) for position, image in enumerate(images)]
    require(bool(samples), "images", samples, "a list of at least one image")
    if len(set(map(len, samples))) > 1:
        raise BadArgument("only some of the images are pairs. Give all of them both views, or none")
    return samples


def _views(image: Any, name: str, keys: tuple[str, ...]) -> Views:
    if isinstance(image, Mapping) and keys[0] in image:
        return {f"{name}[{key!r}]": image[key] for key in keys if key in image}
    if not isinstance(image, tuple | list):
        return {name: image}
    if not 0 < len(image) <= len(keys):
        raise BadArgument(f"{name} has {len(image)} parts. Give only its {' and '.join(keys)}")
    return {f"{name}[{position}]": view for position, view in enumerate(image)}


def _set_of(dm: PixelValues[Any], samples: list[Views], given: _GivenPictures) -> AnySet:
    task = dm.task_description

    def records(as_photos: bool, bands: Bands | None = None) -> Index[Any]:
        convert = partial(_picture, as_photo=as_photos, bands=bands)
        paths = ([given.path_of(name, value, convert) for name, value in views.items()] for views in samples)
        return Index([task.record_type(position, *files) for position, files in enumerate(paths)])

    with _measuring:
        if _is_unmeasured(dm):
            _measure_if_needed(dm, records)
        bands = None if _is_unmeasured(dm) else dm._bands
    are_photos = bands.layout.dtype == "uint8" if bands else dm.pixel_range is None
    dataset: AnySet = task.set_type(
        name="images",
        records=records(are_photos, bands),
        classes=(),
        recipe=with_tile(dm._fitted(dm.recipe, bands), getattr(dm, "tile", None)),
        training=False,
        transform=dm.eval_transform,
        read_as=bands or dm.pixel_range or dm._bit_depth,
        maps_back=task.predictions_have_places,
    )
    return dataset


def _is_unmeasured(dm: PixelValues[Any]) -> bool:
    """Whether only the training images can tell the bands and the bit depth."""
    return dm.pixel_range is None and dm._stored_bands is None and "train_set" not in vars(dm)


def _measure_if_needed(dm: PixelValues[Any], records: Callable[[bool], Index[Any]]) -> None:
    """8-bit photos need no dataset. Floats may be photos or measurements, which the dataset tells if it is there."""

    def are_ordinary(as_photos: bool) -> bool:
        listed = records(as_photos)
        return not (getattr(dm, "bands", None) or holds_bands(listed) or has_16_bit_images(listed))

    if not are_ordinary(as_photos=False):
        with suppress(DatasetError) if are_ordinary(as_photos=True) else nullcontext():
            _ = dm.train_set


def _picture(value: object, as_photo: bool, bands: Bands | None) -> values.Picture:
    """A photo may come in any form that a dataset's may. Measurements keep their values, and alpha may be a band."""
    if bands and isinstance(value, Image.Image) and value.mode in ("LA", "RGBA") and bands.layout.bands != 3:
        value = np.asarray(value)
    picture = values.picture(value, "photo" if as_photo or isinstance(value, Image.Image) else "map")
    if picture is None:
        raise BadEntry("is None", "Check that the image was read, which cv2.imread does not")
    if not bands and isinstance(picture, np.ndarray) and picture.shape[2:] == (4,) and picture.dtype == np.uint8:
        return _picture(Image.fromarray(picture), as_photo, bands) if as_photo else picture  # RGBA
    if as_photo and isinstance(picture, np.ndarray) and (scale := values.scale_to_bytes([picture])):
        return values.as_bytes(picture, scale)
    return picture


def _located(given: str) -> str:
    """A server's callers must not make it fetch from anywhere."""
    path = os.fspath(storage.absolute(given))
    if not storage.is_file(path):
        cause = "is not in the DataModule's datasets" if storage.is_url(path) else "is not a file"
        raise DatasetError(path, cause, "Give each image's own path on this machine, or its bytes", "unreadable image")
    return path
