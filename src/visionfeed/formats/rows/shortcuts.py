"""What a torchvision-style dataset tells of its items without decoding them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset

from visionfeed.formats.rows.values import plain

_LABELS = "_labels", "targets", "labels"
_PAIRS = "samples", "_samples"  # of a file and its label
_FILES = "_image_files", "_images"
_TRANSFORMS = "transform", "target_transform", "transforms"
_LABELS_TRIED = 16


def is_in_memory(data: object) -> bool:
    """Whether taking an item costs nothing."""
    return type(data) in (list, tuple, TensorDataset) or isinstance(data, np.ndarray | torch.Tensor)


def labelled_files(data: Any) -> list[tuple[str, Any]] | None:
    """Each item's file and label. Only torchvision's own classes are known to give their files as they are."""
    if type(data) is Subset:
        whole = labelled_files(data.dataset)
        return whole and [whole[index] for index in plain(data.indices)]
    if type(data) is ConcatDataset:
        parts = list(map(labelled_files, data.datasets))
        return None if None in parts else [item for part in parts for item in part or ()]
    modules = (getattr(code, "__module__", "") for code in (type(data), getattr(data, "loader", type(data))))
    is_plain = all(module.startswith("torchvision.") for module in modules)
    if not is_plain or any(getattr(data, name, None) is not None for name in _TRANSFORMS):
        return None
    files, labels = _attribute(data, _FILES) or [file for file, _ in _pairs(data)], _labels(data)
    if not (files and labels and all(isinstance(file, str | os.PathLike) for file in files)):
        return None
    return list(zip(map(os.fspath, files), labels, strict=True))


def listed_classes(data: Any, label_of: Callable[[Any], object]) -> list[list[str]]:
    """The `classes` of each dataset inside, unless it changes its labels. `label_of` finds that of an item."""
    if isinstance(data, Subset):
        return listed_classes(data.dataset, label_of)
    if isinstance(data, ConcatDataset):
        return [classes for part in data.datasets for classes in listed_classes(part, label_of)]
    names = plain(getattr(data, "classes", None))
    if not isinstance(names, list) or _changes_labels(data, label_of):
        return []
    synonyms = [[name] if isinstance(name, str) else name for name in names]  # as ImageNet has them
    is_text = all(isinstance(words, list) and all(isinstance(word, str) for word in words) for words in synonyms)
    return [list(map(", ".join, synonyms))] if names and is_text else []


def _changes_labels(data: Any, label_of: Callable[[Any], object]) -> bool:
    """Whether items have other numbers than the dataset's `targets`, which its `classes` belong to."""
    if getattr(data, "target_transform", None) is not None:
        return True
    listed = _labels(data) or []
    for index in range(0, len(listed), len(listed) // _LABELS_TRIED + 1):
        with suppress(Exception):  # reported if the item is used
            label = label_of(data[index])
            if isinstance(label, int) and isinstance(listed[index], int) and label != listed[index]:
                return True
    return False


def _attribute(data: Any, names: Sequence[str]) -> Any:
    """The first that has something for each item."""
    found: list[Any] = [getattr(data, name, None) for name in names]
    arrays = (it for it in found if isinstance(it, list | tuple) or len(getattr(it, "shape", ())))
    return next((array for array in arrays if len(array) == len(data)), None)


def _labels(data: Any) -> list[Any] | None:
    labels = [label for _, label in _pairs(data)] or _attribute(data, _LABELS)  # ImageFolder goes by its pairs
    return plain(labels) if len(getattr(labels, "shape", ())) <= 1 else None


def _pairs(data: Any) -> Sequence[tuple[Any, Any]]:
    pairs = _attribute(data, _PAIRS)
    are_pairs = isinstance(pairs, list) and all(type(pair) is tuple and len(pair) == 2 for pair in pairs)
    return pairs if are_pairs and all(isinstance(label, Integral) for _, label in pairs) else ()
