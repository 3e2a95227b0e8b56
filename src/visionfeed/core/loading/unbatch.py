"""Samples for a picture."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from visionfeed.core.loading.batch_maker import batch_arrays
from visionfeed.core.loading.collate import Batch, Collate
from visionfeed.core.loading.finish import unnormalize
from visionfeed.core.loading.mask_runs import with_drawn_masks
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.samples.fields import MAP_KINDS, SIZE, Kind, Sample
from visionfeed.core.samples.recipe import Recipe, fields_of
from visionfeed.core.samples.step import BatchIndices, Step
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array
from visionfeed.imaging.bands import for_the_eye


def random_batch(dataset: AnySet, count: int, seed: int) -> Batch:
    """A compact batch that depends on the seed alone. A small training set repeats, with other augmentation."""
    require(count > 0, "count", count, "positive")
    require(seed >= 0, "seed", seed, "0 or more")
    order = np.random.default_rng(seed).permutation(len(dataset))
    indices = np.resize(order, count) if dataset.training else np.sort(order[:count])
    step = Step(indices.tolist(), slots=range(len(indices)), seed=seed)
    arrays = batch_arrays(dataset, Collate(dataset._fields), BatchIndices(step), skipped=[])
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def unbatch(batch: Mapping[str, Tensor], recipe: Recipe) -> list[Sample]:
    """A finished or compact batch as arrays without the batch's padding. Images are RGB uint8 [H, W, 3]."""
    fields = fields_of(recipe)
    batch = with_drawn_masks(batch)
    arrays = {key: _to_array(tensor, fields[key], recipe) for key, tensor in batch.items() if _is_per_sample(tensor)}
    samples = [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]
    for sample in samples:
        height, width = sample.get(SIZE, (None, None))
        for key in fields.keys_of(sample, Kind.MASKS) if SIZE in sample else ():
            stride = math.ceil(max(fields.first_image(sample).shape[-3:-1]) / max(sample[key].shape[1:]))
            sample[key] = sample[key][:, : math.ceil(height / stride), : math.ceil(width / stride)]
        for key in fields.keys_of(sample, Kind.IMAGE):
            sample[key] = sample[key][..., :height, :width, :]
            if recipe._bands:
                sample[key] = for_the_eye(sample[key])
        for key in fields.keys_of(sample, *MAP_KINDS):
            sample[key] = sample[key][..., :height, :width]
    return samples


def _to_array(tensor: Tensor, kind: Kind, recipe: Recipe) -> Array:
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point():
        tensor = tensor.float()  # NumPy has no bfloat16
    if kind is not Kind.IMAGE:
        return tensor.numpy()
    if recipe._bands:
        tensor = tensor.float()  # each band is stretched anyway, so finished and compact ones look the same
    elif tensor.is_floating_point():
        tensor = (unnormalize(tensor, recipe) * 255).round().byte()
    return tensor.movedim(-3, -1).numpy()


def _is_per_sample(value: object) -> bool:
    """A caller may have added keys of its own."""
    return isinstance(value, Tensor) and value.ndim > 0
