"""What a torchvision-style dataset tells of its items without decoding them. `Items` checks it against some."""

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset
from xxhash import xxh3_64_intdigest

from visionfeed.formats.rows.values import plain
from visionfeed.storage.memory import digest_of

_LABELS = "_labels", "targets", "labels"
_PAIRS = "samples", "_samples"  # of a file and its label
_FILES = "_image_files", "_images"
_TRANSFORMS = "transform", "target_transform", "transforms"


class Known(NamedTuple):
    """Of one item."""

    signature: int  # the same for the same item, through any Subset
    label: Any = None
    file: str | None = None


def is_in_memory(data: object) -> bool:
    """Whether taking an item costs nothing."""
    return type(data) in (list, tuple, TensorDataset) or isinstance(data, np.ndarray | torch.Tensor)


def known_items(data: Any, digest_at: Callable[[Any, int], int]) -> list[Known] | None:
    """None if it is better to look at each item. `digest_at` decodes an item of a dataset, and hashes its image."""
    if type(data) is Subset:
        whole = known_items(data.dataset, digest_at)
        return whole and [whole[index] for index in plain(data.indices)]
    if type(data) is ConcatDataset:
        parts = [known_items(part, digest_at) for part in data.datasets]
        return None if None in parts else [item for part in parts for item in part or ()]
    if is_in_memory(data) or not len(data):
        return None
    labels, files = _labels(data), _files(data)
    nothing = [None] * len(data)
    return list(map(Known, _signatures(data, labels, digest_at), labels or nothing, files or nothing))


def listed_classes(data: Any) -> list[list[str]]:
    """The `classes` of each dataset inside. Those of a dataset that changes its targets say nothing."""
    if isinstance(data, Subset):
        return listed_classes(data.dataset)
    if isinstance(data, ConcatDataset):
        return [classes for part in data.datasets for classes in listed_classes(part)]
    names = plain(getattr(data, "classes", None))
    if not isinstance(names, list) or getattr(data, "target_transform", None) is not None:
        return []
    synonyms = [[name] if isinstance(name, str) else name for name in names]  # as ImageNet has them
    is_text = all(isinstance(words, list) and all(isinstance(word, str) for word in words) for words in synonyms)
    return [list(map(", ".join, synonyms))] if names and is_text else []


def _attribute(data: Any, names: Sequence[str]) -> Any:
    """The first that has something for each item."""
    found: list[Any] = [getattr(data, name, None) for name in names]
    arrays = (it for it in found if isinstance(it, list | tuple) or len(getattr(it, "shape", ())))
    return next((array for array in arrays if len(array) == len(data)), None)


def _labels(data: Any) -> list[Any] | None:
    if getattr(data, "target_transform", None) is not None:
        return None
    labels = [label for _, label in _pairs(data)] or _attribute(data, _LABELS)  # ImageFolder goes by its pairs
    return plain(labels) if len(getattr(labels, "shape", ())) <= 2 else None


def _pairs(data: Any) -> Sequence[tuple[Any, Any]]:
    pairs = _attribute(data, _PAIRS)
    are_pairs = isinstance(pairs, list) and all(type(pair) is tuple and len(pair) == 2 for pair in pairs)
    return pairs if are_pairs and all(isinstance(label, Integral) for _, label in pairs) else ()


def _files(data: Any) -> list[str] | None:
    """Only torchvision's own classes are known to give their files as they are."""
    modules = (getattr(code, "__module__", "") for code in (type(data), getattr(data, "loader", type(data))))
    is_plain = all(module.startswith("torchvision.") for module in modules)
    if not is_plain or any(getattr(data, name, None) is not None for name in _TRANSFORMS):
        return None
    files = _attribute(data, _FILES) or [file for file, _ in _pairs(data)]
    return list(map(os.fspath, files)) if all(isinstance(file, str | os.PathLike) for file in files) else None


def _signatures(data: Any, labels: list[Any] | None, digest_at: Callable[[Any, int], int]) -> list[int]:
    """Without the pixels, an item goes by its position in a dataset that begins and ends as this one does."""
    pixels = _attribute(data, ["data"])
    if isinstance(pixels, np.ndarray | torch.Tensor) and pixels.ndim >= 3:
        return list(map(digest_of, np.asarray(pixels)))
    ends = digest_at(data, 0), digest_at(data, len(data) - 1)
    dataset = xxh3_64_intdigest(ascii((len(data), ends, labels)).encode())
    return [xxh3_64_intdigest(b"%d" % index, dataset) for index in range(len(data))]
