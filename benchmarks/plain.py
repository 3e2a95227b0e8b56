"""Each recipe step by step on whole images, as published: the tests' reference and the benchmark's baseline.

Given the plan that a recipe drew, these share no code with its fast path.
"""

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_area, box_convert


def edges(mask, width=7):
    mask = np.where(mask == 255, 0, mask).astype(np.uint8)
    edge = cv2.dilate(cv2.Canny(mask, 5, 5, apertureSize=7), np.ones((width, width), np.uint8))
    return (edge == 255).astype(np.uint8)


def crop(array, window, fill):
    """A window that may overhang the array."""
    top, left, height, width = window
    above, before = max(-top, 0), max(-left, 0)
    below, after = max(top + height - array.shape[0], 0), max(left + width - array.shape[1], 0)
    if above or before or below or after:
        array = cv2.copyMakeBorder(array, above, below, before, after, cv2.BORDER_CONSTANT, value=fill)
    return array[top + above : top + above + height, left + before : left + before + width]


def pillow_resize(array, size, method=Image.Resampling.BILINEAR):
    return np.array(Image.fromarray(array).resize(size[::-1], method))


def dfn(recipe, image, mask, plan):
    if plan.mirror:
        image, mask = cv2.flip(image, 1), cv2.flip(mask, 1)
    image = cv2.resize(image, plan.size[::-1], interpolation=cv2.INTER_LINEAR)
    mask = cv2.resize(mask, plan.size[::-1], interpolation=cv2.INTER_NEAREST)
    labels = [mask, edges(mask, recipe.edge_width)] if recipe.edges else [mask]
    return crop(image, plan.window, recipe.fill), *(crop(plane, plan.window, 255) for plane in labels)


def deeplab(recipe, image, mask, plan):
    image, mask = pillow_resize(image, plan.size), pillow_resize(mask, plan.size, Image.Resampling.NEAREST)
    planes = [(image, recipe.fill), (mask, 255)] + [(edges(mask, recipe.edge_width), 255) for _ in range(recipe.edges)]
    if plan.degrees:
        planes = [(rotate(plane, plan.degrees, fill), fill) for plane, fill in planes]
    planes = [crop(plane, plan.window, fill) for plane, fill in planes]
    return tuple(plane[:, ::-1] if plan.mirror else plane for plane in planes)


def rotate(array, degrees, fill):
    """Anticlockwise, on a canvas that is large enough."""
    from scipy.ndimage import map_coordinates

    (height, width), turn = array.shape[:2], np.exp(1j * np.radians(degrees))
    corners = np.array([width + 1j * height, width - 1j * height]) / turn
    rows, columns = np.indices((int(np.ceil(abs(corners.imag).max())), int(np.ceil(abs(corners.real).max()))))
    source = (columns - columns.mean() + 1j * (rows - rows.mean())) * turn + (width - 1 + 1j * (height - 1)) / 2
    at = [source.imag, source.real]
    if array.ndim == 2:
        return map_coordinates(array, at, order=0, mode="grid-constant", cval=fill)
    return np.dstack(
        [map_coordinates(array[..., c], at, order=1, mode="grid-constant", cval=fill[c]) for c in range(3)]
    )


def ssd(recipe, image, boxes, plan, side=300):
    top, left, height, width = plan.window
    canvas, shown = crop(image, plan.window, recipe.fill), crop(np.ones(image.shape[:2], np.uint8), plan.window, 0)
    boxes = boxes[plan.kept] - [left, top, left, top]
    boxes = np.hstack([np.maximum(boxes[:, :2], 0), np.minimum(boxes[:, 2:], [width, height])])
    image = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_LINEAR)
    rows, columns = (((np.arange(side) + 0.5) * length / side).astype(int) for length in (height, width))
    image = np.where(shown[rows][:, columns, None], ssd_colors(image, plan.colors), image)
    if plan.mirror:
        image, boxes = (
            image[:, ::-1],
            np.column_stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]]),
        )
    return image, boxes / [width, height, width, height] * side


def ssd_colors(image, colors):
    """In float32, as published, but clipped."""
    image = image.astype(np.float32) + colors.brightness
    image = (image * (colors.contrast if colors.contrast_first else 1)).clip(0, 255).astype(np.float32)
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    hsv[..., 1] = np.minimum(hsv[..., 1] * colors.saturation, 1)
    hsv[..., 0] = (hsv[..., 0] + colors.hue) % 360
    image = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * (1 if colors.contrast_first else colors.contrast)
    return image.clip(0, 255).round().astype(np.uint8)[..., colors.channels]


def match(boxes, labels, priors):
    """Tensors of corners in 0..1 and labels, to each prior's label and offsets."""
    if not len(boxes):
        return torch.zeros(len(priors), dtype=torch.long), torch.zeros_like(priors)
    corners = box_convert(priors, "cxcywh", "xyxy")[:, None]
    sides = (torch.min(corners[..., 2:], boxes[:, 2:]) - torch.max(corners[..., :2], boxes[:, :2])).clamp(min=0)
    shared = sides[..., 0] * sides[..., 1]
    ious = shared / (box_area(corners[:, 0])[:, None] + box_area(boxes) - shared + 1e-5)
    best, owner = ious.max(dim=1)
    for box, prior in enumerate(ious.argmax(dim=0)):
        best[prior], owner[prior] = 2, box
    matched = box_convert(boxes[owner], "xyxy", "cxcywh")
    centers, sizes = (
        (matched[:, :2] - priors[:, :2]) / priors[:, 2:] / 0.1,
        (matched[:, 2:] / priors[:, 2:]).log() / 0.2,
    )
    return labels[owner] * (best >= 0.5), torch.cat([centers, sizes], dim=1) * (best >= 0.5)[:, None]


def monodepth(recipe, left, right, plan):
    """Both views in 0..1."""
    left, right = (pillow_resize(view, recipe.size) / np.float32(255) for view in (left, right))
    if plan.mirror:
        left, right = right[:, ::-1], left[:, ::-1]
    if plan.gains is not None:
        left, right = ((view**plan.gamma * plan.gains.astype(np.float32)).clip(0, 1) for view in (left, right))
    return left, right


def fine_grained(image, plan, side=240):
    image = crop(pillow_resize(image, (side, side)), plan.window, 0)
    return image[:, ::-1] if plan.mirror else image
