"""From a plan of RAFTStereo's to its sample. Only the pixels of the crop are resampled and recoloured."""

from typing import NamedTuple

import cv2
import numpy as np

from visionfeed.core.samples.fields import Sample
from visionfeed.imaging.arrays import Array, Size, size_of
from visionfeed.imaging.camera import cropped_camera
from visionfeed.imaging.geometry import Window, bilinear_window, filled
from visionfeed.stereo.recipes.jitter import Jitter, sampled

_NEGLIGIBLE_WEIGHT = 1e-3  # of an unknown pixel in a blend


class Plan(NamedTuple):
    sparse: bool
    jitters: list[Jitter]  # none, one for both views, or one for each
    erased: list[Window]  # of the right view, before scaling
    size: Size  # of the whole views after scaling
    window: Window  # of the left view, after scaling
    right_shift: int = 0  # the rows by which the right view's window lies lower

    @property
    def right_window(self) -> Window:
        return self.window._replace(top=self.window.top + self.right_shift)


def render(sample: Sample, plan: Plan, max_disparity: float, may_have_gaps: bool = True) -> Sample:
    left, right = _views(sample["left"], sample["right"], plan)
    if plan.sparse:
        disparity = _sparse_disparity(sample["disparity"], plan)
    else:
        disparity = _dense_disparity(sample["disparity"], plan, may_have_gaps)
        disparity[disparity >= max_disparity] = 0
    camera = sample["camera"]
    if camera:
        camera = cropped_camera(camera.resized(size_of(sample["left"]), plan.size), plan.window)
    return {"left": left, "right": right, "disparity": disparity, "camera": camera}


def _views(whole_left: Array, whole_right: Array, plan: Plan) -> tuple[Array, Array]:
    left = bilinear_window(whole_left, plan.size, plan.window)
    right = bilinear_window(whole_right, plan.size, plan.right_window)
    right_pixels = sampled(whole_right)  # they stand for the whole view, whose mean the contrast and the eraser use
    if plan.jitters:
        left_jitter, right_jitter = plan.jitters[0], plan.jitters[-1]
        if len(plan.jitters) == 1:
            left_grey = right_grey = left_jitter.mean_grey(np.concatenate([sampled(whole_left), right_pixels]))
        else:
            left_grey, right_grey = left_jitter.mean_grey(sampled(whole_left)), right_jitter.mean_grey(right_pixels)
        left = left_jitter.apply(left, left_grey)
        right = right_jitter.apply(right, right_grey)
    if plan.erased:
        if plan.jitters:
            right_pixels = right_jitter.apply(right_pixels, right_grey)
        else:
            right = right.copy()
        fill = tuple(map(round, cv2.mean(right_pixels)[:3]))
        for rectangle in plan.erased:
            scaled = _scaled(rectangle, size_of(whole_right), plan.size)
            place = scaled.within(plan.right_window).clip(plan.window.size)
            right[place.slices] = filled(place.size, right, fill)
    return left, right


def _scaled(rectangle: Window, size: Size, new_size: Size) -> Window:
    down, across = new_size[0] / size[0], new_size[1] / size[1]
    top, left = round(rectangle.top * down), round(rectangle.left * across)
    bottom = round((rectangle.top + rectangle.height) * down)
    right = round((rectangle.left + rectangle.width) * across)
    return Window(top, left, bottom - top, right - left)


def _dense_disparity(disparity: Array, plan: Plan, may_have_gaps: bool) -> Array:
    """Bilinear. A blend with an unknown pixel would be too small, so it is unknown too."""
    across = plan.size[1] / disparity.shape[1]
    scaled: Array = bilinear_window(disparity, plan.size, plan.window) * np.float32(across)
    if may_have_gaps:
        unknown = bilinear_window((disparity == 0).astype(np.float32), plan.size, plan.window)
        scaled[unknown > _NEGLIGIBLE_WEIGHT] = 0
    return scaled


def _sparse_disparity(disparity: Array, plan: Plan) -> Array:
    """Each known point moves to the pixel that its centre falls in. Of several, the last one stays."""
    (height, width), window = disparity.shape, plan.window
    rows, new_rows = _landing(height, plan.size[0], window.top, window.height)
    columns, new_columns = _landing(width, plan.size[1], window.left, window.width)
    values = disparity[rows, columns]
    positions = new_rows[:, None] * window.width + new_columns
    is_known = values > 0
    moved = np.zeros(window.height * window.width, np.float32)
    moved[positions[is_known]] = values[is_known] * np.float32(plan.size[1] / width)
    return moved.reshape(window.size)


def _landing(length: int, new_length: int, start: int, count: int) -> tuple[slice, Array]:
    """Along one axis: the pixels whose centres fall into the crop after scaling, and where in it they fall."""
    positions = (2 * np.arange(length) + 1) * new_length // (2 * length) - start
    first, end = np.searchsorted(positions, [0, count])
    return slice(first, end), positions[first:end]
