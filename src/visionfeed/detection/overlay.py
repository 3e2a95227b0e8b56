"""Predicted objects, drawn on their photo."""

from collections.abc import Mapping, Sequence

import numpy as np

from visionfeed.drawing.grid import class_colors, shortened
from visionfeed.drawing.photo import Photo
from visionfeed.drawing.tinting import tinted
from visionfeed.imaging.arrays import Array


def draw(image: Array, prediction: Mapping[str, Array], classes: Sequence[str], min_score: float) -> Array:
    boxes = prediction["boxes"]
    labels = prediction["labels"].astype(int)
    scores = prediction["scores"]
    colors = class_colors(range(len(classes)), len(classes))
    weakest_first = np.argsort(scores)  # so that the best box is on top
    drawn = [box for box in weakest_first if scores[box] >= min_score and np.isfinite(boxes[box]).all()]

    if "masks" in prediction:
        image = tinted(image, (prediction["masks"][box] for box in drawn), (colors[labels[box]] for box in drawn))
    photo = Photo(image)
    for box in drawn:
        if "oriented_boxes" in prediction:
            photo.polygon(prediction["oriented_boxes"][box], colors[labels[box]])
        else:
            photo.box(boxes[box], colors[labels[box]])
        if "keypoints" in prediction:
            points = prediction["keypoints"][box]
            photo.dots(points[(points[:, 2:] > 0).all(axis=1), :2], colors[labels[box]])
    for box in drawn:  # after all outlines, none of which may cross a name
        name = shortened(classes[labels[box]], 20)
        photo.name_box(boxes[box], f"{name} {scores[box]:.2f}", colors[labels[box]])
    if not drawn:
        photo.caption([f"No box scores {min_score:g}; the best has {scores.max(initial=0):.2f}"])
    return photo.pixels()
