"""Batches of only wide or only tall images, which need less padding."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from visionfeed import storage
from visionfeed.core.cores import worker_count
from visionfeed.core.samples.dataset import AnySet
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.decode import read_size


def tall_images(dataset: AnySet, workers: int | None) -> Array:
    """A flag for each sample. Headers are read only where the labels give no size."""
    sizes = [getattr(record, "size", None) for record in dataset.records]
    unknown = [index for index, size in enumerate(sizes) if size is None]
    for index, size in zip(unknown, sizes_in_headers(dataset, unknown, workers), strict=True):
        sizes[index] = size
    return np.array([size is not None and size[0] > size[1] for size in sizes])


def sizes_in_headers(dataset: AnySet, indices: Sequence[int], workers: int | None) -> list[Size | None]:
    """None for a bad file, which the loader reports in its turn."""
    storage.gather((dataset.records[index].files[0] for index in indices), only_headers=True)
    headers = parallel_map(partial(_size, dataset, indices), len(indices), worker_count(workers), "Reading sizes")
    return [None if isinstance(size, DatasetError) else size for size in headers]


def _size(dataset: AnySet, indices: Sequence[int], number: int) -> Size:
    return read_size(dataset.records[indices[number]].files[0])


def grouped(samples: Array, is_tall: Array, rng: np.random.Generator) -> Array:
    """An epoch's samples [steps, batch size], dealt again so that each batch has one orientation.

    The samples that are left over of both make one batch. It goes to either, with a chance in proportion to what that
    has left, and is filled up with repeats. So each sample is still seen once on average. An orientation that cannot
    fill a single batch shares that one instead.
    """
    batch_size = samples.shape[1]
    tall, wide = samples[is_tall[samples]], samples[~is_tall[samples]]
    tall_steps, rest = divmod(len(tall), batch_size)
    if min(len(tall), len(wide)) >= batch_size:
        tall_steps += rng.random() < rest / batch_size
        tall = np.resize(tall, tall_steps * batch_size)
        wide = np.resize(wide, samples.size - len(tall))
    return rng.permutation(np.concatenate([tall, wide]).reshape(samples.shape))
