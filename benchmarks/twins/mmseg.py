"""MMSeg step by step on whole images."""

import cv2
import numpy as np

from benchmarks import plain


def resized_mask(mask, size):
    return cv2.resize(mask, size[::-1], interpolation=cv2.INTER_NEAREST)


def passes(mask, max_class_share):
    """Whether a crop is kept."""
    _, counts = np.unique(mask[mask != 255], return_counts=True)
    return len(counts) > 1 and counts.max() / counts.sum() < max_class_share


def recolored(image, colors):
    """In float32, clipped after each change."""
    image = (image + np.float32(colors.brightness)).clip(0, 255)
    if colors.contrast_first:
        image = (image * np.float32(colors.contrast)).clip(0, 255)
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    hsv[..., 1] = np.minimum(hsv[..., 1] * colors.saturation, 1)
    hsv[..., 0] = (hsv[..., 0] + colors.hue) % 360
    image = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    if not colors.contrast_first:
        image = image * np.float32(colors.contrast)
    return image.clip(0, 255).round().astype(np.uint8)


def mmseg(recipe, image, mask, plan):
    image = cv2.resize(image, plan.size[::-1], interpolation=cv2.INTER_LINEAR)
    mask = resized_mask(mask, plan.size)
    planes = [image, mask, plain.edges(mask, recipe.edge_width)] if recipe.edges else [image, mask]
    planes = [plain.crop(plane, plan.window, 0) for plane in planes]
    if plan.mirror:
        planes = [cv2.flip(plane, 1) for plane in planes]
    image, *maps = planes
    whole_crop = 0, 0, *np.broadcast_to(recipe.crop, 2)
    image = plain.crop(recolored(image, plan.colors), whole_crop, recipe.fill)
    return image, *(plain.crop(labels, whole_crop, 255) for labels in maps)
