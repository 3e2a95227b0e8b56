"""Channel statistics and class weights, of a DataModule or of any loader."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from visionfeed.core.cores import worker_count
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.loading.coming import InOrder
from visionfeed.core.samples.carried import LABELLED, carried_fields
from visionfeed.core.samples.dataset import ImageSet
from visionfeed.core.samples.fields import PIXEL_KINDS, SIZE, USUAL_FIELDS, Kind, Sample
from visionfeed.core.samples.moments import Moments
from visionfeed.core.samples.recipe import Channels
from visionfeed.core.workers import parallel_map
from visionfeed.errors import DatasetError, require, warn
from visionfeed.imaging.arrays import IGNORE, Array
from visionfeed.imaging.bands import Bands

T = TypeVar("T")
Data = DataModule[Any] | Iterable[Any]


def mean_and_std(data: Data, limit: int | None = None) -> tuple[Channels, Channels]:
    """The mean and standard deviation (n - 1) of each channel over all pixels.

    uint8 counts as 0..1, but a DataModule's bands are in the files' units, and their gaps are left out.

    Args:
        data: A DataModule, for its whole training images without augmentation; or a loader of dicts, tuples or
            tensors, for the values that it yields, without the padding beyond a batch's `size`.
        limit: Read only this many samples: a DataModule's at random, a loader's from the start.
    """
    has_bands = isinstance(data, DataModule) and data._bands is not None
    return sum(measure(data, partial(Moments.of, has_bands=has_bands), limit), Moments()).mean_and_std()


def class_weights(data: Data, num_classes: int | None = None, limit: int | None = None) -> Tensor:
    """float32 [K]: n / (K * count), over the n labelled pixels, boxes or images; 0 for an absent class.

    In detection the background has no boxes to count: it is left out of K, and weighs 1.
    In multi-label data it is each class's negatives per positive, as `pos_weight` of a binary cross-entropy takes it.

    Args:
        data: As for `mean_and_std`. The labels come second in a tuple, and are a dict's `mask`, `label`, `labels` or
            `target`. In masks, 255 is ignored.
        num_classes: Default: the DataModule's or the dataset's `classes`, else the highest label and all below.
        limit: As for `mean_and_std`.
    """
    dataset = data.train_set if isinstance(data, DataModule) else getattr(data, "dataset", None)
    if isinstance(data, DataModule) and isinstance(dataset, _ListsLabels) and not dataset.multi_label:
        counts = ClassCounts(Counter(dataset.labels()[_chosen(len(data.train_set), limit)].tolist()))
    else:
        counts = sum(measure(data, ClassCounts.of, limit), ClassCounts())
    return torch.tensor(counts.weights(num_classes or len(getattr(dataset, "classes", ()))), dtype=torch.float32)


@dataclass(frozen=True)
class ClassCounts:
    """How many pixels, boxes or images each label has."""

    counts: Counter[int] = field(default_factory=Counter)
    unit: str = "images"
    ignored: int = 0  # pixels
    labelled: Counter[int] = field(default_factory=Counter)  # in multi-label data: the images that say yes or no

    @classmethod
    def of(cls, sample: Sample) -> "ClassCounts":
        if "mask" in sample:
            labels = np.ravel(sample["mask"])
            counts = np.bincount(labels[labels >= 0] if labels.min() < 0 else labels)  # PyTorch ignores -100
            present = [label for label in np.flatnonzero(counts).tolist() if label != IGNORE]
            pixels = Counter({label: int(counts[label]) for label in present})
            return cls(pixels, "pixels", ignored=len(labels) - pixels.total())
        if "labels" in sample:
            trained = (sample["labels"] > 0) & ~np.asarray(sample.get("difficult", False))
            return cls(Counter(sample["labels"][trained].tolist()), "boxes")
        if "target" in sample and "label" not in sample:
            labelled = np.flatnonzero(sample.get(LABELLED, np.ones(len(sample["target"]))))
            return cls(
                Counter(labelled[sample["target"][labelled] > 0.5].tolist()), labelled=Counter(labelled.tolist())
            )
        return cls(Counter([int(sample["label"])] if "label" in sample else []))

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        labelled = self.labelled + other.labelled
        return ClassCounts(self.counts + other.counts, other.unit, self.ignored + other.ignored, labelled)

    def share(self, label: int) -> float:
        return self.counts[label] / (self.labelled[label] or self.counts.total())

    @property
    def ignored_share(self) -> float:
        return self.ignored / (self.ignored + self.counts.total()) if self.ignored else 0.0

    @property
    def is_multi_label(self) -> bool:
        return bool(self.labelled)

    @property
    def first_object_label(self) -> int:
        """Among boxes, 0 is the background, which is not counted."""
        return int(self.unit == "boxes")

    def weights(self, num_classes: int) -> list[float]:
        require(bool(self.counts), "the number of class labels in the data", 0, "1 or more")
        num_classes, total = num_classes or max(self.counts) + 1, self.counts.total()
        require(max(self.counts) < num_classes, "the highest label", max(self.counts), f"below {num_classes}")
        counts = [self.counts[label] for label in range(self.first_object_label, num_classes)]
        if self.is_multi_label:  # a class of all images has no negatives to be weighed against
            return [
                max(self.labelled[label] - count, 1) / count if count else 0.0 for label, count in enumerate(counts)
            ]
        return [1.0] * self.first_object_label + [total / (len(counts) * count) if count else 0.0 for count in counts]


def measure(data: Data, of: Callable[[Sample], T], limit: int | None) -> Iterator[T]:
    """`of` each sample in turn, so that memory does not grow with the data."""
    require(limit is None or limit > 0, "limit", limit, "positive")
    if not isinstance(data, DataModule):
        yield from map(of, islice((sample for batch in data for sample in _samples(batch)), limit))
        return
    chosen = _chosen(len(data.train_set), limit)
    of_number = partial(_measure_original, with_gaps(data.train_set), chosen, of)
    job = InOrder(of_number, data.train_set, chosen.tolist(), uses_cache=False)
    for result in parallel_map(job, len(chosen), worker_count(data.num_workers), "Measuring"):
        if not isinstance(result, DatasetError):
            yield result
        elif data.on_error == "skip":
            warn([result.as_skipped()])
        else:
            raise result


def with_gaps(dataset: ImageSet[Any, Any]) -> ImageSet[Any, Any]:
    """The set with NaN where its bands have no data."""
    if isinstance(bands := dataset.read_as, Bands):
        dataset = copy.copy(dataset)
        dataset.read_as = replace(bands, mean=(), std=())
    return dataset


@runtime_checkable
class _ListsLabels(Protocol):
    multi_label: bool

    def labels(self) -> Array:
        """Each sample's label, without decoding anything."""


def _chosen(count: int, limit: int | None) -> Array:
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def _measure_original(dataset: ImageSet[Any, Any], chosen: Array, of: Callable[[Sample], T], number: int) -> T:
    record = dataset.records[int(chosen[number])]
    return of(dataset._original(record) | carried_fields(record, len(dataset.classes)))


def _samples(batch: Any) -> Iterator[Sample]:
    if isinstance(batch, Tensor | np.ndarray):
        batch = {"image": batch}
    elif not isinstance(batch, Mapping):
        images, *rest = batch
        batch = {"image": images}
        if rest and isinstance(rest[0], Tensor | np.ndarray):
            batch["label"] = rest[0]
    label_key = next((key for key in ("mask", "label", "labels", "target") if key in batch), "")
    has_objects = label_key == "labels" and any(str(key).endswith(("boxes", "masks")) for key in batch)
    keys = [*USUAL_FIELDS.keys_of(batch, Kind.IMAGE), label_key, "difficult", LABELLED, SIZE]
    used = {key: batch[key] for key in keys if key in batch}
    for values in zip(*used.values(), strict=True):
        sample = {key: _to_array(value) for key, value in zip(used, values, strict=True)}
        if label_key and not has_objects:
            labels = sample.pop(label_key)
            is_multi_hot = labels.size > 1 or (labels.ndim == 1 and label_key == "target")
            sample["mask" if labels.ndim > 1 else "target" if is_multi_hot else "label"] = labels
        height, width = sample.get(SIZE, (None, None))
        for key in USUAL_FIELDS.keys_of(sample, *PIXEL_KINDS):
            sample[key] = sample[key][..., :height, :width]
        yield sample


def _to_array(value: Any) -> Array:
    tensor = torch.as_tensor(value).detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
