"""What each step of a pipeline is for, and which of them normalise."""

from collections.abc import Iterator
from typing import Any

import albumentations as A
import cv2
import numpy as np

from visionfeed.core.samples.normalization import Normalization, Numbers
from visionfeed.errors import BadArgument

Step = Any  # one transform, or a composition of them

_SHOWN_AS = {"min_max": ((0.0,), (1.0,)), "image": ((0.5,), (0.2,))}  # the mean and std of each image are lost


def leaves(step: Step) -> Iterator[Step]:
    """The transforms that a pipeline may apply, in order."""
    if isinstance(step, A.BaseCompose):
        for inner in step.transforms:
            yield from leaves(inner)
    elif step.p > 0:
        yield step


def family(leaf: Step) -> str:
    """Its module in the library, such as "geometric.flip" or "dropout.coarse_dropout"."""
    modules = (base.__module__ for base in type(leaf).__mro__)
    return next(name for name in modules if name.startswith("albumentations.")).split(".", 2)[-1]


def is_users_own(step: Step) -> bool:
    """Whether any of its code is not the library's, and so may do anything."""
    if isinstance(step, A.Lambda) or not type(step).__module__.startswith("albumentations."):
        return True
    return isinstance(step, A.BaseCompose) and any(map(is_users_own, step.transforms))


def erases(leaf: Step) -> bool:
    return family(leaf).startswith("dropout.") and isinstance(leaf, A.DualTransform)


def may_move(leaf: Step) -> bool:
    stays = erases(leaf) or type(leaf) in (A.NoOp, A.Morphological, A.OverlayElements)
    return isinstance(leaf, A.DualTransform) and not stays


def border_of(leaf: Step) -> int | None:
    """OpenCV's mode by which it fills what the image does not cover, if it can leave anything uncovered."""
    pads = may_move(leaf) and getattr(leaf, "pad_if_needed", True)
    return getattr(leaf, "border_mode", None) if pads else None


def reflects(leaf: Step) -> bool:
    return border_of(leaf) in (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101, cv2.BORDER_WRAP)


def scalers(pipeline: Step) -> list[Step]:
    """The steps that take the result out of the images' own units."""
    found: list[Step] = []
    for leaf in leaves(pipeline):
        if isinstance(leaf, A.FromFloat):
            found.clear()
        elif isinstance(leaf, A.Normalize | A.ToFloat):
            found.append(leaf)
    return found


def normalization_of(pipeline: Step) -> Normalization | None:
    found = scalers(pipeline)
    if not found:
        return None
    certain = list(_certain_leaves(pipeline))
    result = Normalization()
    for leaf in found:
        if leaf not in certain:
            name = type(leaf).__name__
            raise BadArgument(f"the pipeline applies {name} to only some images. Put it at the end, with p=1")
        if isinstance(leaf, A.ToFloat) and leaf.max_value is None:
            result = result._replace(of_full_range=True) if leaf is found[0] else result
        elif isinstance(leaf, A.ToFloat):
            result = result.then((0.0,), _numbers(leaf.max_value))
        elif leaf.normalization == "standard":
            result = result.then(_numbers(leaf.mean, leaf.max_pixel_value), _numbers(leaf.std, leaf.max_pixel_value))
        else:
            mean, std = _SHOWN_AS[leaf.normalization.removesuffix("_per_channel")]
            result = Normalization(mean, std, of_full_range=True, per_image=leaf.normalization)
    return result


def leave_finishing_to_the_loader(pipeline: Step) -> None:
    """Switch off the steps that the loader does as well, and faster: making tensors, and a last, fixed normalising."""
    for leaf in leaves(pipeline):
        if isinstance(leaf, A.ToTensorV2):
            leaf.p = 0
    normalization, found = normalization_of(pipeline), scalers(pipeline)
    if normalization and not normalization.per_image and list(leaves(pipeline))[-len(found) :] == found:
        for leaf in found:
            leaf.p = 0


def _certain_leaves(step: Step, is_outermost: bool = True) -> Iterator[Step]:
    if isinstance(step, A.Compose | A.Sequential) and (is_outermost or step.p >= 1):
        for inner in step.transforms:
            yield from _certain_leaves(inner, is_outermost=False)
    elif step.p >= 1:
        yield step


def _numbers(values: Any, unit: float = 1) -> Numbers:
    return tuple((np.ravel(values) * float(unit)).tolist())
