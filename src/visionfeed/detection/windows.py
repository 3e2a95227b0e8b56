"""Running a detector over an image in overlapping windows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.fields import INDEX
from visionfeed.core.samples.pixel_map import PixelMap
from visionfeed.detection.predictions import blank_masks, masks_to_original, with_checked_objects
from visionfeed.detection.seams import Sightings, objects_among
from visionfeed.errors import require
from visionfeed.imaging.affine import box_of
from visionfeed.imaging.arrays import Array, Size
from visionfeed.imaging.geometry import Window
from visionfeed.imaging.windows import as_sides, covering, cut

Detector = Callable[[Tensor], Predictions]

_PLACES = "boxes", "oriented_boxes", "keypoints"


class _Patch(NamedTuple):
    """A mask without the emptiness around it, of which a scene's windows would hold gigabytes."""

    place: Window  # in the image
    inside: Tensor


@torch.no_grad()
def sliding_window(
    detector: Detector, images: Tensor, size: int | Sequence[int], overlap: float = 0.2, batch_size: int = 8
) -> list[Prediction]:
    """Each image's objects, best first and in its own pixels. One that several windows see comes back once.

    Args:
        detector: From windows [N, C, h, w] to a dict for each, with `boxes`, `labels` and `scores` after its own
            non-maximum suppression. It may add `oriented_boxes`, `masks`, `keypoints` and other rows for each box.
        images: Finished images [B, C, H, W]. One that is smaller than a window is centred in it, on zeros.
        size: The window's side, or its height and width.
        overlap: The fraction of a window that the next one shares. An object that no window holds is pieced together.
        batch_size: The most windows that the detector gets at once.
    """
    require(images.ndim == 4, "the shape of images", list(images.shape), "[B, C, H, W]")
    require(0 <= overlap < 1, "overlap", overlap, "at least 0 and below 1")
    require(batch_size >= 1, "batch_size", batch_size, "at least 1")
    sides = as_sides("size", size)
    down, across = (max(int(side * (1 - overlap)), 1) for side in sides)
    windows = covering((images.shape[2], images.shape[3]), sides, (down, across))
    return [_objects_of(image, detector, windows, batch_size) for image in images]


def _objects_of(image: Tensor, detector: Detector, windows: list[Window], batch_size: int) -> Prediction:
    size = image.shape[1], image.shape[2]
    parts = []
    patches: list[_Patch] = []
    has_masks = False
    for window, prediction in zip(windows, _predictions(image, detector, windows, batch_size), strict=True):
        parts.append(_in_image(prediction, window, size))
        if "masks" in prediction:
            has_masks = True
            patches += _patches(parts[-1].pop("masks"), window, size)
    filled = [part for part in parts if len(part["boxes"])] or parts[:1]  # an empty one may lack keys or their shapes
    found = {key: torch.cat([part[key] for part in filled]) for key in filled[0]}

    sightings = Sightings(
        windows=np.arange(len(parts)).repeat([len(part["boxes"]) for part in parts]),
        boxes=_as_array(found["boxes"]),
        labels=_as_array(found["labels"]),
        scores=_as_array(found["scores"]),
        corners=_as_array(found["oriented_boxes"]) if "oriented_boxes" in found else None,
    )
    objects = objects_among(sightings, np.array([box_of(window) for window in windows]), size)
    result = {key: rows[[seen.pieces[0] for seen in objects]] for key, rows in found.items()}
    result["scores"] = found["scores"][[seen.surest for seen in objects]]
    for number, (pieces, _) in enumerate(objects):
        if len(pieces) > 1:
            for key, whole in _pieced_together({key: rows[pieces] for key, rows in found.items()}).items():
                result[key][number] = whole
    if has_masks:
        result["masks"] = blank_masks(len(objects), size, result["boxes"].device)
        for mask, (pieces, _) in zip(result["masks"], objects, strict=True):
            for piece in pieces:
                mask[patches[piece].place.slices] |= patches[piece].inside
    return result


def _predictions(image: Tensor, detector: Detector, windows: list[Window], batch_size: int) -> Iterator[Prediction]:
    for start in range(0, len(windows), batch_size):
        batch = torch.stack([cut(image, window) for window in windows[start : start + batch_size]])
        yield from with_checked_objects(detector(batch), {INDEX: batch})


def _in_image(prediction: Prediction, window: Window, size: Size) -> Prediction:
    """The rows of a window's prediction in the image's pixels, without the objects that lie wholly outside it."""
    count = len(prediction["boxes"])
    rows = {key: it for key, it in prediction.items() if isinstance(it, Tensor) and it.shape[:1] == (count,)}
    rows |= {key: rows[key].float().clone() for key in _PLACES if key in rows}  # half precision ends at 2048
    corner = rows["boxes"].new_tensor([window.left, window.top])
    rows["boxes"] = (rows["boxes"] + corner.repeat(2)).clamp(min=0).minimum(corner.new_tensor(size[::-1] * 2))
    if "oriented_boxes" in rows:
        rows["oriented_boxes"] += corner
    if "keypoints" in rows:
        rows["keypoints"][..., :2] += corner * rows["keypoints"].any(dim=-1, keepdim=True)  # zeros mean no point
    has_area = (rows["boxes"][:, 2:] > rows["boxes"][:, :2]).all(dim=1)
    return {key: it[has_area.to(it.device)] for key, it in rows.items()}


def _patches(masks: Tensor, window: Window, size: Size) -> Iterator[_Patch]:
    seen = window.clip(size)
    rows, columns = seen.within(window).slices
    masks = masks_to_original(masks, PixelMap(window.size, window.size), window.size)[:, rows, columns]
    for mask, on_host in zip(masks, masks.cpu().numpy(), strict=True):
        left, top, width, height = cv2.boundingRect(on_host.view(np.uint8))
        inside = mask[top : top + height, left : left + width].clone()
        yield _Patch(Window(seen.top + top, seen.left + left, height, width), inside)


def _pieced_together(pieces: Prediction) -> Prediction:
    """What changes in the first piece's rows."""
    boxes = pieces["boxes"]
    whole = {"boxes": torch.cat([boxes[:, :2].amin(dim=0), boxes[:, 2:].amax(dim=0)])}
    if "oriented_boxes" in pieces:
        corners = pieces["oriented_boxes"].flatten(0, 1).cpu().numpy()
        whole["oriented_boxes"] = boxes.new_tensor(cv2.boxPoints(cv2.minAreaRect(corners)))
    if "keypoints" in pieces and pieces["keypoints"].shape[2] == 3:  # each point from the window that is surest of it
        surest = pieces["keypoints"][..., 2:].argmax(dim=0, keepdim=True)
        whole["keypoints"] = pieces["keypoints"].take_along_dim(surest, dim=0)[0]
    return whole


def _as_array(values: Tensor) -> Array:
    return values.cpu().double().numpy()
