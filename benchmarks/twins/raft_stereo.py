"""RAFTStereo, step by step on whole images, in the published order: colour, eraser, scale, crop."""

import cv2
import numpy as np

from benchmarks.twins.jitter import jittered


def render(left, right, disparity, plan, max_disparity):
    if len(plan.jitters) == 1:
        left, right = np.split(jittered(np.concatenate([left, right]), plan.jitters[0]), 2)
    elif plan.jitters:
        left, right = map(jittered, (left, right), plan.jitters)

    mean_color = np.rint(right.mean(axis=(0, 1)))
    right = right.copy()
    for rectangle in plan.erased:
        right[rectangle.slices] = mean_color

    left, right = (cv2.resize(view, plan.size[::-1]) for view in (left, right))
    if plan.sparse:
        disparity = _scaled_points(disparity, plan.size)
    else:
        disparity = cv2.resize(disparity, plan.size[::-1]) * np.float32(plan.size[1] / disparity.shape[1])
        disparity[disparity >= max_disparity] = 0

    top, first_column, height, width = plan.window
    columns = slice(first_column, first_column + width)
    rows = slice(top, top + height)
    right_rows = slice(top + plan.right_shift, top + plan.right_shift + height)
    return left[rows, columns], right[right_rows, columns], disparity[rows, columns]


def _scaled_points(disparity, size):
    height, width = disparity.shape
    rows, columns = np.nonzero(disparity)
    new_rows = np.floor((rows + 0.5) * size[0] / height).astype(int)
    new_columns = np.floor((columns + 0.5) * size[1] / width).astype(int)
    scaled = np.zeros(size, np.float32)
    scaled[new_rows, new_columns] = disparity[rows, columns] * np.float32(size[1] / width)
    return scaled
