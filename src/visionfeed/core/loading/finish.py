"""The only float work: a compact uint8 batch becomes what the model takes."""

from collections.abc import Callable, Mapping
from itertools import cycle

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.core.loading.collate import Batch, holds_labels
from visionfeed.core.samples.fields import SIZE, Kind
from visionfeed.core.samples.recipe import Recipe, fields_of

Empty = Callable[[Tensor, torch.dtype], Tensor]  # gives a tensor of the same shape and device, and of this type


def _new_empty(like: Tensor, dtype: torch.dtype) -> Tensor:
    return like.new_empty(like.shape, dtype=dtype)


def finish(batch: Mapping[str, Tensor], recipe: Recipe, empty: Empty = _new_empty) -> Batch:
    """Finish on the batch's device. What is already finished stays as it is."""
    fields = fields_of(recipe)
    finished = dict(batch)
    for key in fields.keys_of(batch, Kind.IMAGE, Kind.LABEL_MAP):
        tensor = batch[key]
        if holds_labels(fields[key], tensor.is_floating_point()) and tensor.dtype != torch.int64:
            finished[key] = copy_into(empty(tensor, torch.int64), tensor)
        elif fields[key] is Kind.IMAGE and tensor.dtype == torch.uint8:
            finished[key] = empty(tensor, torch.float32)
            _normalize(tensor, finished[key], recipe)
            if SIZE in batch:
                _zero_padding(finished[key], batch[SIZE])
    return finished


def unnormalize(image: Tensor, recipe: Recipe) -> Tensor:
    mean = image.new_tensor(recipe.mean)[:, None, None]
    std = image.new_tensor(recipe.std)[:, None, None]
    return (image * std + mean).clamp(0, 1)


def copy_into(target: Tensor, source: Tensor) -> Tensor:
    """On the CPU by NumPy, since torch's threads would compete with the workers."""
    if not source.is_cpu:
        return target.copy_(source)
    np.copyto(target.numpy(), source.numpy())
    return target


def _normalize(images: Tensor, result: Tensor, recipe: Recipe) -> None:
    """Each channel of [..., 3, H, W] times a gain, plus an offset."""
    gains = [1 / (255 * std) for std in recipe.std]
    offsets = [-mean / std for mean, std in zip(recipe.mean, recipe.std, strict=True)]
    if not images.is_cpu:
        factors = torch.tensor([gains, offsets])[..., None, None].to(images.device, non_blocking=images.is_cuda)
        torch.addcmul(factors[1], images, factors[0], out=result)
        return
    # OpenCV makes one pass over memory, where torch makes two.
    planes = images.numpy().reshape(-1, *images.shape[-2:])
    results = result.numpy().reshape(planes.shape)
    for plane, normalized, gain, offset in zip(planes, results, cycle(gains), cycle(offsets)):
        cv2.addWeighted(plane, gain, plane, 0, offset, normalized, cv2.CV_32F)


def _zero_padding(images: Tensor, sizes: Tensor) -> None:
    if images.is_cpu:
        for image, (height, width) in zip(images.numpy(), sizes.tolist(), strict=True):
            if (height, width) != image.shape[-2:]:
                image[..., height:, :] = 0
                image[..., width:] = 0
        return
    # By masks, since reading the sizes would wait for the device.
    per_image = [len(images)] + [1] * (images.ndim - 1)
    rows = torch.arange(images.shape[-2], device=images.device)[:, None]
    columns = torch.arange(images.shape[-1], device=images.device)
    images.masked_fill_((rows >= sizes[:, 0].reshape(per_image)) | (columns >= sizes[:, 1].reshape(per_image)), 0)
