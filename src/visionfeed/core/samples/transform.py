"""Running a user's own transform, repeatably."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format

from visionfeed.core.loading.collate import IMAGE_KEYS, LABEL_MAP_KEYS, Sample
from visionfeed.errors import require
from visionfeed.imaging.arrays import Array

Transform = Callable[[dict[str, Any]], Mapping[str, Any]]


def apply(transform: Transform, sample: Sample, rng: np.random.Generator) -> Sample:
    """Call the transform on `tv_tensors`, with the global generators seeded from `rng` and restored afterwards."""
    given = _to_tensors(sample)
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    python_seed, numpy_seed, torch_seed = rng.integers(2**32, size=3).tolist()
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    torch.default_generator.manual_seed(torch_seed)  # torch.manual_seed would reseed the GPUs too
    try:
        returned = transform(given)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
    if not isinstance(returned, Mapping) or not set(sample) <= set(returned):
        raise ValueError(f"a transform must return a dict with the keys that it was given: {', '.join(sample)}")
    return {key: _to_array(key, value) for key, value in returned.items()}


def _to_array(key: str, value: Any) -> Array:
    if key == "boxes" and isinstance(value, tv_tensors.BoundingBoxes):
        value = convert_bounding_box_format(value, new_format=tv_tensors.BoundingBoxFormat.XYXY)
    array = np.asarray(value)
    require(array.dtype.kind in "biuf", f"{key!r} from a transform", value, "a tensor, an array or a number")
    if key in IMAGE_KEYS:
        check_image(array, "a transform")
    return array


def check_image(image: Array, origin: str) -> None:
    """An image [3, H, W] from a user's own code."""
    if image.dtype != np.uint8 or image.ndim != 3 or len(image) != 3:
        raise ValueError(
            f"{origin} must return images as uint8 with 3 channels, not {image.dtype} {list(image.shape)};"
            " the loader normalises afterwards, with the recipe's mean and std"
        )


def _to_tensors(sample: Sample) -> dict[str, Any]:
    # Copies, since the arrays may be views of the read-only cache.
    tensors: dict[str, Any] = {key: torch.from_numpy(np.array(value, order="C")) for key, value in sample.items()}
    for key, tensor in tensors.items():
        if key in IMAGE_KEYS:
            tensors[key] = tv_tensors.Image(tensor)
        elif key in LABEL_MAP_KEYS:
            tensors[key] = tv_tensors.Mask(tensor)
        elif key == "boxes":
            tensors[key] = tv_tensors.BoundingBoxes(tensor, format="XYXY", canvas_size=sample["image"].shape[1:])
    return tensors
