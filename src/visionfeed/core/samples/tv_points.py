"""Keypoints and oriented boxes that torchvision's transforms move, in the form that a batch has them.

torchvision's own `KeyPoints` have no visibility and no left and right, and a flip moves them one pixel too far.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as F

from visionfeed.core.samples.fields import FLIP_ORDER, Fields, Kind, Sample
from visionfeed.core.samples.objects import mirrored_order, moved_objects
from visionfeed.errors import BadArgument
from visionfeed.imaging.affine import IDENTITY, Affine
from visionfeed.imaging.arrays import Size
from visionfeed.imaging.placement import Placement

_KEEPING_TYPE = Tensor.clone, Tensor.to, Tensor.detach, Tensor.__getitem__


class Points(tv_tensors.TVTensor):  # type: ignore[misc]
    """Keypoints [G, K, 3], or the corners [G, 4, 2] of oriented boxes."""

    canvas_size: Size
    flip_order: Sequence[int] | None

    @staticmethod
    def of(values: Any, canvas_size: Size, flip_order: Sequence[int] | None) -> "Points":
        points: Points = torch.as_tensor(values, dtype=torch.float32).as_subclass(Points)
        points.canvas_size, points.flip_order = canvas_size, flip_order
        return points

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A copy, or a choice of objects, is still moved by the transforms that follow."""
        result = super().__torch_function__(func, types, args, kwargs)
        if func in _KEEPING_TYPE and isinstance(args[0], Points) and result.shape[1:] == args[0].shape[1:]:
            return Points.of(result.as_subclass(Tensor), args[0].canvas_size, args[0].flip_order)
        return result

    def placed(self, placement: Placement) -> "Points":
        kind = Kind.KEYPOINTS if self.shape[-1] == 3 else Kind.ORIENTED_BOXES
        sample: Sample = {"points": np.asarray(self), FLIP_ORDER: self.flip_order}
        moved = moved_objects([(sample, placement)], Fields(points=kind))
        return Points.of(moved["points"], placement.size, self.flip_order)


def _flipped(points: Points, across: int, down: int) -> Points:
    mirrored_order(Kind.KEYPOINTS, points.flip_order)  # refuses an unknown one
    height, width = size = points.canvas_size
    matrix = Affine(across, 0, width * (across < 0), 0, down, height * (down < 0))
    return points.placed(Placement(matrix, size, size, None))


def _moved_by(function: Callable[..., Any], points: Points, *args: Any, **kwargs: Any) -> Points:
    """torchvision moves the positions. What has left the image is then cut off, as in a recipe."""
    if not hasattr(tv_tensors, "KeyPoints"):
        raise BadArgument("a transform that moves keypoints or oriented boxes needs torchvision 0.23 or later")
    values = points.as_subclass(Tensor).clone()
    positions = function(tv_tensors.KeyPoints(values[..., :2], canvas_size=points.canvas_size), *args, **kwargs)
    is_given = values.flatten(1).any(dim=1)
    values[is_given, :, :2] = positions.as_subclass(Tensor)[is_given]
    height, width = size = tuple(positions.canvas_size)
    window = None if function is F.resize else (0, 0, width, height)
    return Points.of(values, size, points.flip_order).placed(Placement(IDENTITY, size, size, window))


F.register_kernel(F.horizontal_flip, Points)(partial(_flipped, across=-1, down=1))
F.register_kernel(F.vertical_flip, Points)(partial(_flipped, across=1, down=-1))
for _function in (F.resize, F.pad, F.crop, F.center_crop, F.resized_crop, F.affine, F.rotate, F.perspective, F.elastic):
    F.register_kernel(_function, Points)(partial(_moved_by, _function))
