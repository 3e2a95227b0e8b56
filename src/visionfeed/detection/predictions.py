"""Predicted objects: their checks, and their way back to the pixels of the file."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from visionfeed.core.predictions import Prediction, Predictions, per_image, require_labels, require_shape, wrong_keys
from visionfeed.core.samples.fields import ORIGINAL_SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.core.samples.objects import FLIPPED_CORNERS
from visionfeed.core.samples.pixel_map import WHOLE_SAMPLE, PixelMap, pixel_maps
from visionfeed.errors import BadArgument
from visionfeed.imaging.arrays import Size

_PIXELS_AT_ONCE = 1 << 24  # of masks that are resampled, in float32
_LARGEST_STRIDE = 32


def to_original(predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
    """Each image's `boxes` are clipped to the file's image. Its points are not, and its `masks` become bool."""
    originals = _with_checked_labels(predictions, batch, num_classes)
    for prediction, pixel_map in zip(originals, pixel_maps(batch), strict=True):
        prediction["boxes"] = pixel_map.boxes_to_original(prediction["boxes"])
        for key in prediction.keys() & {"keypoints", "oriented_boxes"}:
            prediction[key] = pixel_map.points_to_original(prediction[key])
        if "masks" in prediction:
            height, width = batch["image"].shape[-2:]
            prediction["masks"] = masks_to_original(prediction["masks"], pixel_map, (height, width))
    return originals


def unmirrored(
    originals: list[Prediction], batch: Mapping[str, Tensor], flip_order: list[int] | None
) -> list[Prediction]:
    """Where evaluation has flipped an image, left and right points change back, and corners go round as before."""
    orders = {"keypoints": flip_order or [], "oriented_boxes": FLIPPED_CORNERS}
    for original, pixel_map in zip(originals, pixel_maps(batch), strict=True):
        for key in orders.keys() & original.keys() if pixel_map.is_mirrored else ():
            if original[key].shape[1] == len(orders[key]):
                original[key] = original[key][:, orders[key]]
    return originals


def checked(predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
    copies = _with_checked_labels(predictions, batch, num_classes)
    for position, prediction in enumerate(copies):
        if "masks" in prediction:
            shape = len(prediction["boxes"]), *on_host(batch[ORIGINAL_SIZE])[position].tolist()
            masks = prediction["masks"] = prediction["masks"] if shape[0] else prediction["masks"].reshape(shape)
            require_shape(prediction, "masks", [shape], "the size of the file, to which dm.to_original brings them")
            prediction["masks"] = masks if masks.dtype == torch.bool else _as_probabilities(masks) > 0.5
    return copies


def _with_checked_labels(predictions: Predictions, batch: Mapping[str, Tensor], num_classes: int) -> list[Prediction]:
    copies = with_checked_objects(predictions, batch)
    labels = [prediction["labels"] for prediction in copies]
    require_labels(labels, "labels", range(1, num_classes), "0 is the background")
    return copies


def with_checked_objects(predictions: Predictions, batch: Mapping[str, Tensor]) -> list[Prediction]:
    copies = per_image(predictions, batch)
    for prediction in copies:
        if not prediction.keys() >= {"labels", "scores"} or not prediction.keys() & {"boxes", "oriented_boxes"}:
            raise wrong_keys(prediction, "'boxes', 'labels' and 'scores'")
        objects = prediction["boxes" if "boxes" in prediction else "oriented_boxes"]
        count = len(objects) if getattr(objects, "ndim", 1) else 1
        _check_shapes(prediction, count)
        if "boxes" not in prediction:
            corners = prediction["oriented_boxes"]
            prediction["boxes"] = torch.cat([corners.amin(dim=1), corners.amax(dim=1)], dim=1)
        _require_rows(prediction, "boxes", count, [(4,)], "x1, y1, x2, y2 of each box")
        require_shape(prediction, "labels", [(count,)], "one for each box")
        require_shape(prediction, "scores", [(count,)], "one for each box")
    return copies


def _check_shapes(prediction: Prediction, count: int) -> None:
    if "oriented_boxes" in prediction:
        _require_rows(prediction, "oriented_boxes", count, [(4, 2)], "x and y of each box's four corners")
    if "keypoints" in prediction:
        points = _last_sizes(prediction["keypoints"])[0]
        rows = [(points, 3), (points, 2)]
        _require_rows(prediction, "keypoints", count, rows, "each point's x, y and perhaps a score")
    if "masks" in prediction:
        size = _last_sizes(prediction["masks"])
        _require_rows(prediction, "masks", count, [size, (1, *size)], "one for each box")
        prediction["masks"] = prediction["masks"].flatten(0, -3)


def _last_sizes(value: object) -> tuple[int, ...]:
    return (0, 0, *getattr(value, "shape", ()))[-2:]


def _require_rows(prediction: Prediction, key: str, count: int, rows: Sequence[Sequence[int]], meaning: str) -> None:
    """Where nothing was found, any empty tensor will do."""
    value = prediction[key]
    if isinstance(value, Tensor) and not value.numel() and value.shape[1:] not in rows:
        prediction[key] = value.reshape(0, *rows[0])
    require_shape(prediction, key, [(count, *row) for row in rows], meaning)


def blank_masks(count: int, size: Size, device: torch.device) -> Tensor:
    """NumPy's zeros take memory only where they are written, so a scene's small objects cost little on the CPU."""
    if device.type == "cpu":
        return torch.from_numpy(np.zeros((count, *size), bool))
    return torch.zeros(count, *size, dtype=torch.bool, device=device)


def masks_to_original(masks: Tensor, pixel_map: PixelMap, padded_size: Size) -> Tensor:
    """They are resampled before they are cut at 0.5. What a crop has hidden is in no mask."""
    is_unmoved = pixel_map.original_box == WHOLE_SAMPLE and pixel_map.size == pixel_map.original_size
    if is_unmoved and masks.dtype == torch.bool and masks.shape[1:] == pixel_map.size:
        return masks
    originals = blank_masks(len(masks), pixel_map.original_size, masks.device)
    if not len(masks):
        return originals
    height, width = pixel_map.size
    stride = _stride(tuple(masks.shape[1:]), padded_size, pixel_map.size)
    whole_sample = torch.tensor([[0, 0, width, height]], device="cpu")
    left, top, right, bottom = pixel_map.boxes_to_original(whole_sample)[0].round().long().tolist()
    at_once = max(1, _PIXELS_AT_ONCE // max(math.prod(padded_size), math.prod(pixel_map.original_size)))
    for part, original in zip(masks.split(at_once), originals.split(at_once), strict=True):
        shades = _as_probabilities(part)
        if stride > 1:
            shades = F.interpolate(shades[None], scale_factor=stride, mode="bilinear")[0]
            shades = F.pad(shades, (0, stride, 0, stride), mode="replicate")  # if its size was rounded down
        inside = pixel_map.maps_to_original(shades[:, :height, :width]) > 0.5
        original[:, top:bottom, left:right].masked_fill_(inside[:, top:bottom, left:right], True)
    return originals


def _stride(given: tuple[int, ...], padded_size: Size, size: Size) -> int:
    for stride in range(1, _LARGEST_STRIDE + 1):
        for height, width in (padded_size, size):
            if given in ((height // stride, width // stride), (-(-height // stride), -(-width // stride))):
                return stride
    raise BadArgument(
        f"a prediction's 'masks' must each have the size {list(padded_size)} of the batch, or {list(size)} of the image"
        f" in it, or such a size divided by a stride, not {list(given)}. Paste masks that cover only their boxes first"
    )


def _as_probabilities(masks: Tensor) -> Tensor:
    if not masks.is_floating_point():
        return masks.bool().float()
    if ((masks < -0.01) | (masks > 1.01)).any():
        raise BadArgument("a prediction's 'masks' must be bool, or probabilities in 0..1. Give logits to a sigmoid")
    return masks.float()
