"""The only float work: a compact batch becomes what the model takes."""

from collections.abc import Mapping
from itertools import cycle

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.core.loading.collate import Batch, holds_labels, pad_beyond
from visionfeed.core.loading.mask_runs import RUNS, drawn_frames, undrawn, with_drawn_masks
from visionfeed.core.samples.fields import SIZE, UNFINISHED, Kind
from visionfeed.core.samples.recipe import Recipe, fields_of
from visionfeed.imaging.arrays import Allocate, Array


def finish(batch: Mapping[str, Tensor], recipe: Recipe) -> Batch:
    """Finish on the batch's device, in torch alone, so that it can be traced. What is finished stays as it is."""
    finished = with_drawn_masks(batch)
    finished.pop(UNFINISHED, None)
    for key in _label_maps(batch, recipe):
        finished[key] = batch[key].long()
    for key in _images(batch, recipe):
        images = batch[key].float() if batch[key].dtype == torch.uint16 else batch[key]  # which few kernels take
        factors = torch.tensor(_gains_and_offsets(recipe))[..., None, None]
        gains, offsets = factors.to(images.device, non_blocking=images.is_cuda)
        finished[key] = torch.addcmul(offsets, images, gains)
        if SIZE in batch:
            finished[key].masked_fill_(_padding(images, batch[SIZE]), 0)
    return finished


def finish_into(batch: Mapping[str, Array], recipe: Recipe, allocate: Allocate) -> dict[str, Array]:
    """The same on the CPU, in one pass over memory, and without torch's threads, which would compete with workers.

    The result has only the fields that finishing applies to.
    """
    fields = fields_of(recipe)
    finished = {}
    for key in undrawn(batch):
        finished[key] = drawn_frames(batch[key].shape[:-1], batch[key + RUNS], allocate)
    for key, array in batch.items():
        if holds_labels(fields[key], array.dtype.kind == "f"):
            finished[key] = allocate(array.shape, np.int64)
            finished[key][...] = array
        elif fields[key] is Kind.IMAGE and (array.dtype.kind != "f" or UNFINISHED in batch):
            finished[key] = allocate(array.shape, np.float32)
            _normalize(array, finished[key], recipe)
            if SIZE in batch:
                _zero_padding(finished[key], batch[SIZE].tolist())
    return finished


def unnormalize(image: Tensor, recipe: Recipe) -> Tensor:
    """To RGB in 0..1, or to bands in the files' units."""
    mean = image.new_tensor(recipe.mean)[:, None, None]
    std = image.new_tensor(recipe.std)[:, None, None]
    restored = image * std + mean
    return restored if recipe._bands else restored.clamp(0, 1)


def _images(batch: Mapping[str, Tensor], recipe: Recipe) -> list[str]:
    """Those that are not finished yet."""
    keys = fields_of(recipe).keys_of(batch, Kind.IMAGE)
    return [key for key in keys if UNFINISHED in batch or not batch[key].is_floating_point()]


def _label_maps(batch: Mapping[str, Tensor], recipe: Recipe) -> list[str]:
    fields = fields_of(recipe)
    keys = fields.keys_of(batch, Kind.LABEL_MAP)
    return [key for key in keys if holds_labels(fields[key], batch[key].is_floating_point())]


def _gains_and_offsets(recipe: Recipe) -> tuple[list[float], list[float]]:
    """Each channel is normalised as pixel * gain + offset."""
    gains = [1 / (recipe._unit * std) for std in recipe.std]
    offsets = [-mean / std for mean, std in zip(recipe.mean, recipe.std, strict=True)]
    return gains, offsets


def _normalize(images: Array, normalized: Array, recipe: Recipe) -> None:
    """One call for each channel, since each has to win the GIL back.

    The padding is included: OpenCV rounds short rows differently, which would make a sample depend on its batch.
    """
    channels, rows, columns = images.shape[-3:]
    planes, places = (array.reshape(-1, channels, rows * columns).swapaxes(0, 1) for array in (images, normalized))
    gains, offsets = _gains_and_offsets(recipe)
    for plane, place, gain, offset in zip(planes, places, cycle(gains), cycle(offsets)):
        cv2.addWeighted(plane, gain, plane, 0, offset, place, cv2.CV_32F)


def _zero_padding(images: Array, sizes: list[list[int]]) -> None:
    padded_size = list(images.shape[-2:])
    for image, size in zip(images, sizes, strict=True):
        if size != padded_size:
            pad_beyond(image, (*image.shape[:-2], *size), 0)


def _padding(images: Tensor, sizes: Tensor) -> Tensor:
    """True beyond each image's size. It is a mask, since reading the sizes would wait for the device."""
    per_image = [-1] + [1] * (images.ndim - 1)
    rows = torch.arange(images.shape[-2], device=images.device)[:, None]
    columns = torch.arange(images.shape[-1], device=images.device)
    return (rows >= sizes[:, 0].reshape(per_image)) | (columns >= sizes[:, 1].reshape(per_image))
