"""The only float work: a compact uint8 batch becomes what the model takes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from visionfeed.core.loading.collate import IMAGE_KEYS, LABEL_MAP_KEYS, Batch
from visionfeed.core.samples.recipe import Recipe


def finish(batch: Mapping[str, Tensor], recipe: Recipe) -> Batch:
    """Finish on the batch's device. What is already finished stays as it is."""
    finished = dict(batch)
    for key, tensor in batch.items():
        if key in LABEL_MAP_KEYS:
            finished[key] = tensor.long()
        elif key in IMAGE_KEYS and tensor.dtype == torch.uint8:
            gain, offset = (
                torch.tensor(gains_and_offsets(recipe))
                .T[..., None, None]
                .to(tensor.device, non_blocking=tensor.is_cuda)
            )
            finished[key] = image = torch.addcmul(offset, tensor, gain)
            if "size" in batch:  # by masks, since reading the sizes would wait for the device
                heights, widths = batch["size"].T[..., None, None, None]
                rows, columns = (torch.arange(length, device=image.device) for length in image.shape[2:])
                image.masked_fill_((rows[:, None] >= heights) | (columns >= widths), 0)
    return finished


def unnormalize(image: Tensor, recipe: Recipe) -> Tensor:
    mean, std = (image.new_tensor(values)[:, None, None] for values in (recipe.mean, recipe.std))
    return (image * std + mean).clamp(0, 1)


def gains_and_offsets(recipe: Recipe) -> list[tuple[float, float]]:
    return [(1 / (255 * std), -mean / std) for mean, std in zip(recipe.mean, recipe.std, strict=True)]
