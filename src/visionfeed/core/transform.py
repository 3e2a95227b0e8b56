"""Running a user's own transform, repeatably."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from visionfeed.core.collate import IMAGE_KEYS, LABEL_MAP_KEYS, Sample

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
    result = {key: np.asarray(value) for key, value in returned.items()}
    for key in IMAGE_KEYS:
        if key in result and (result[key].dtype != np.uint8 or result[key].ndim != 3 or len(result[key]) != 3):
            raise ValueError(
                f"a transform must return {key!r} as uint8 [3, H, W], not {result[key].dtype}"
                f" {list(result[key].shape)}; the loader normalises afterwards, with the recipe's mean and std"
            )
    return result


def _to_tensors(sample: Sample) -> dict[str, Any]:
    from torchvision import tv_tensors  # takes over a second to import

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
