"""YOLO's plan carried out step by step: on a real canvas, one box at a time, and through HSV."""

import math

import cv2
import numpy as np

CORNERS = "top left", "top right", "bottom left", "bottom right"


def yolo(plan, groups):
    """`groups` has four (image, boxes, labels) for the scene, and four more if the plan mixes."""
    image, boxes, labels = scene(plan.scene, groups[0])
    if plan.mixed_in:
        other_image, other_boxes, other_labels = scene(plan.mixed_in, groups[1])
        image = (plan.weight * image + (1 - plan.weight) * other_image).astype(np.uint8)
        boxes = np.concatenate([boxes, other_boxes])
        labels = labels + other_labels
    if plan.colors:
        image = through_hsv(image, plan.colors)
    return image, boxes, labels


def scene(plan, tiles):
    side = plan.side
    canvas, boxes, labels = mosaic(tiles, side, plan.junction) if plan.junction else letterbox(*tiles[0], side)

    # OpenCV measures from the first pixel's centre, and boxes from its corner.
    onto_output = np.reshape(plan.matrix, (2, 3)).astype(float)
    matrix = onto_output.copy()
    matrix[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5
    image = cv2.warpAffine(canvas, matrix, (side, side), borderValue=(114, 114, 114))

    moved, kept = [], []
    for box, label in zip(boxes, labels, strict=True):
        x1, y1, x2, y2 = np.clip(box, 0, len(canvas))
        area_before = (x2 - x1) * (y2 - y1) * plan.scale**2
        xs, ys = np.clip(onto_output @ [[x1, x2, x1, x2], [y1, y1, y2, y2], [1, 1, 1, 1]], 0, side)
        width, height = np.ptp(xs), np.ptp(ys)
        if min(x2 - x1, y2 - y1) < 0.02 or width <= 2 or height <= 2:
            continue
        was_thin = max(box[2:] - box[:2]) >= 100 * min(box[2:] - box[:2])
        if width * height / area_before > 0.1 and (was_thin or max(width / height, height / width) < 100):
            moved.append([min(xs), min(ys), max(xs), max(ys)])
            kept.append(label)
    return image, np.reshape(moved, (-1, 4)), kept


def fitted(image, boxes, side):
    height, width = image.shape[:2]
    new_width = math.ceil(width * side / max(height, width))
    new_height = math.ceil(height * side / max(height, width))
    factors = np.tile([new_width / width, new_height / height], 2)
    return cv2.resize(image, (new_width, new_height)), boxes * factors


def letterbox(image, boxes, labels, side):
    image, boxes = fitted(image, boxes, side)
    height, width = image.shape[:2]
    top, left = (side - height) // 2, (side - width) // 2
    canvas = np.full((side, side, 3), 114, np.uint8)
    canvas[top : top + height, left : left + width] = image
    return canvas, boxes + np.tile([left, top], 2), list(labels)


def mosaic(tiles, side, junction):
    """Pasted on a sheet with a margin of one side all round, from which the canvas is then cut."""
    sheet = np.full((4 * side, 4 * side, 3), 114, np.uint8)
    row, column = junction
    all_boxes, all_labels = [], []
    for corner, (image, boxes, labels) in zip(CORNERS, tiles, strict=True):
        image, boxes = fitted(image, boxes, side)
        height, width = image.shape[:2]
        top = row - height if "top" in corner else row
        left = column - width if "left" in corner else column
        sheet[side + top : side + top + height, side + left : side + left + width] = image
        all_boxes.extend(boxes + np.tile([left, top], 2))
        all_labels.extend(labels)
    return sheet[side:-side, side:-side], all_boxes, all_labels


def through_hsv(image, colors):
    hue, saturation, value = cv2.split(cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2HSV))
    hue = (hue + colors.hue) % 360
    saturation = (saturation * colors.saturation).clip(0, 1)
    value = (value * colors.brightness).clip(0, 1)
    changed = cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2RGB)
    return np.rint(changed * 255).astype(np.uint8)
